//! Git repositories: a look at the remote's refs, a bare mirror for each, and its objects.

mod command;
mod commit;
mod lfs;
mod merge;
mod mirror;
mod objects;
mod refs;
mod signature;

use std::collections::HashMap;
use std::sync::Arc;

use manifest::Digest;
use parking_lot::Mutex;

pub use command::config_variables;
pub use commit::Commit;
pub use merge::{Head, Merge, Unpublished};
pub use mirror::{Mirror, forget_unused};
pub use objects::{Entry, Id, Tree};
pub use refs::resolve;

use crate::flight::Flights;

#[derive(Default)]
pub struct State {
    mirrors: Mutex<HashMap<Digest, Arc<Mirror>>>,
    looks: Flights<Arc<refs::Refs>>,
    full_fetches: Flights<()>,
    trees: Mutex<objects::TreeMemo>,
    keyrings: Flights<Arc<tempfile::TempDir>>,
    signatures: Flights<signature::Signature>,
}
