//! What Plumb starts or holds back by itself: auto-sync, dependencies, automatic rollback, and the pause at a takeover.

pub mod autosync;
pub mod children;
pub mod dependencies;
mod rollback;
pub mod takeover;
