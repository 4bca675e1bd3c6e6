//! The parsers that other crates export, in one test binary. A private parser is fuzzed in its own crate.

mod patterns;
mod schedules;
mod webhooks;
mod yaml;
