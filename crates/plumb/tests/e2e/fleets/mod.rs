//! What Plumb adds for many applications together: dependencies, automatic rollback, and parents.

mod dependencies;
mod parents;
mod rollback;

use testkit::objects::Vary;
use testkit::{Case, Value, json};

use crate::policies::self_healing;

/// A self-healing application of one folder.
fn of_folder(case: &Case, folder: &str) -> Value {
    case.manifest(self_healing().with(json!({"source": {"path": folder}})))
}

fn unannotate(case: &Case, key: &str) {
    case.edit_app(json!({"metadata": {"annotations": {key: null}}}));
}

fn await_no_conditions(case: &Case) {
    case.until("no conditions", |app| app["status"]["conditions"].is_null());
}
