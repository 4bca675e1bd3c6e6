//! Applications that an application manages: which of them fail, and whose edits its auto-sync undoes.

use std::sync::Arc;

use engine::diff::{self, Reason};
use manifest::Key;
use model::names::condition;
use model::{Application, HealthStatus, Id, Stored, SyncStatus};
use store::{Event, Store};

use crate::compare::Comparison;
use crate::compare::judge::Subject;
use crate::pass::Pass;
use crate::schedule::worker::Worker;
use crate::scope::Scope;

fn is_child(scope: &Scope, key: &Key) -> bool {
    key.is(model::GROUP, Application::KIND) && scope.cluster.is_in_cluster()
}

fn child(store: &Store, scope: &Scope, key: &Key) -> Option<Arc<Application>> {
    is_child(scope, key).then(|| store.get(&Id::new(&key.namespace, &key.name)))?
}

pub(crate) fn failing_child(store: &Store, scope: &Scope, key: &Key) -> Option<String> {
    let child = child(store, scope, key).filter(|_| !scope.is_self(key))?;
    Some(format!("{} ({})", key.name, failing(&child)?))
}

/// How an application fails, in a word or two.
pub(crate) fn failing(app: &Application) -> Option<&str> {
    let status = &app.status;
    let sync_failed = status.sync.status != SyncStatus::Synced
        && status.operation_state.as_ref().is_some_and(|state| state.phase.is_failure());
    let error =
        status.conditions.iter().find(|condition| condition.is_error()).map(|condition| condition.kind.as_str());
    let has = |kind| status.conditions.iter().any(|condition| condition.kind == kind);
    (status.health.status == HealthStatus::Degraded)
        .then_some("Degraded")
        .or(error)
        .or(sync_failed.then_some("sync failed"))
        .or(has(condition::ROLLED_BACK).then_some("rolled back"))
        .or(has(condition::FAILING_CHILDREN).then_some("has failing children"))
}

/// The children that differ because someone changed them in the cluster, and not only because their source moved on.
pub(crate) async fn edited_children(scope: &Scope, comparison: &Comparison) -> Vec<Key> {
    let mut edited = Vec::new();
    for wanted in comparison.differing().filter(|wanted| is_child(scope, &wanted.key)) {
        let Ok(subject) = Subject::new(scope, wanted.object(), scope.options, &[]).await else { continue };
        let is_edit = |reason: &Reason| matches!(reason, Reason::Manager { .. } | Reason::Removed | Reason::Cluster);
        if diff::judge(&subject.pair(), None).differences.iter().any(|difference| is_edit(&difference.reason)) {
            edited.push(wanted.key.clone());
        }
    }
    edited
}

impl Worker {
    /// Tells each child that the sync changes back who does so, and how to stop that.
    pub(crate) fn warn_children(&self, pass: &Pass) {
        let store = &self.controller.store;
        let argument = |app: &Application| match &app.metadata {
            metadata if metadata.namespace == store.namespace() => metadata.name.clone(),
            _ => app.id().to_string(),
        };
        for app in pass.notes.undone.iter().filter_map(|key| child(store, &pass.scope, key)) {
            let (parent, child) = (argument(&pass.scope.app), argument(&app));
            let message = format!(
                "the application {parent} undoes a change to this one. Make the change in its source, or first run: \
                 plumb app pause {parent}. To stop only this one's auto-sync, run: plumb app pause {child}"
            );
            self.record(app, Event::warning("ChangeUndone", message));
        }
    }
}
