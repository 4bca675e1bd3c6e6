//! `plumb.cd/depends-on`: an automated release waits for other applications to be Synced and Healthy.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use model::settings::comma_list;
use model::{Application, HealthStatus, Id, Stored, SyncStatus, glob, names};
use serde_json::json;
use store::Store;

use crate::desired::Target;
use crate::schedule::apps::Ask;
use crate::schedule::lane::Urgency;
use crate::schedule::worker::Worker;

pub(crate) fn dependencies(app: &Application) -> impl Iterator<Item = Id> {
    let listed = comma_list(app.metadata.annotation(names::DEPENDS_ON).unwrap_or_default());
    listed.map(|name| Id::parse(name, &app.metadata.namespace))
}

/// An application of another project looks missing, unless it lets `project` depend on it.
fn visible(store: &Store, id: &Id, project: &str) -> Option<Arc<Application>> {
    store.get::<Application>(id).filter(|app| {
        let mut invited = comma_list(app.metadata.annotation(names::DEPENDENTS).unwrap_or_default());
        app.spec.project_name() == project || invited.any(|pattern| glob::matches(pattern, project))
    })
}

/// The names along a way from `from` back to `start`.
fn cycle(store: &Store, start: &Application, from: &Application, seen: &mut BTreeSet<Id>) -> Option<Vec<String>> {
    dependencies(from).find_map(|id| {
        let mut rest = if id == start.id() {
            vec![id.name]
        } else {
            let next = visible(store, &id, start.spec.project_name()).filter(|_| seen.insert(id))?;
            cycle(store, start, &next, seen)?
        };
        rest.insert(0, from.metadata.name.clone());
        Some(rest)
    })
}

/// Whether a stored status says Synced and Healthy, with no sync or refresh pending.
pub(crate) fn is_green(app: &Application) -> bool {
    let idle = app.operation.is_none() && app.metadata.annotation(names::REFRESH).is_none();
    // A release whose hook failed is rolled back to objects that may all be Synced.
    let held = app.status.conditions.iter().any(|condition| condition.kind == names::condition::ROLLED_BACK);
    idle && !held && app.status.sync.status == SyncStatus::Synced && app.status.health.status == HealthStatus::Healthy
}

/// A dependency's green status counts only if it has looked at its repository since the release was first seen.
pub(crate) struct WaitingRelease {
    output: String,
    seen: Instant,
    /// The dependencies on other replicas that were asked to look.
    refreshed: BTreeSet<Id>,
}

impl Worker {
    pub(crate) async fn dependency_in_the_way(&mut self, app: &Application, target: &Target) -> Option<String> {
        let store = self.controller.store.clone();
        if let Some(names) = cycle(&store, app, app, &mut BTreeSet::new()) {
            return Some(format!("its dependencies form a cycle: {}", names.join(" → ")));
        }
        let output = target.desired.fingerprint.output.clone();
        let known = self.release_seen.take().filter(|known| known.output == output);
        let mut release = known.unwrap_or(WaitingRelease { output, seen: target.looked, refreshed: BTreeSet::new() });
        let mut obstacles = Vec::new();
        for id in dependencies(app).collect::<Vec<_>>() {
            match visible(&store, &id, app.spec.project_name()) {
                Some(dependency) if self.is_ready(&dependency, &mut release).await => {}
                Some(_) => obstacles.push(format!("{} to be Synced and Healthy", id.name)),
                None => obstacles.push(format!("{}, which does not exist or is not visible to this project", id.name)),
            }
        }
        self.release_seen = Some(release).filter(|_| !obstacles.is_empty());
        (!obstacles.is_empty()).then(|| format!("it needs {}", obstacles.join(", and ")))
    }

    async fn is_ready(&self, dependency: &Application, release: &mut WaitingRelease) -> bool {
        let id = dependency.id();
        if !self.controller.owns(dependency) {
            if release.refreshed.contains(&id) {
                return is_green(dependency);
            }
            let refresh = json!({ "metadata": { "annotations": { names::REFRESH: "normal" } } });
            release
                .refreshed
                .extend(self.controller.store.patch::<Application>(&id, refresh).await.is_ok().then_some(id));
            return false;
        }
        let cell = self.controller.apps.cell(&id);
        let mut published = cell.published.lock();
        if published.settled >= Some(release.seen) {
            return true;
        }
        if !published.dependents.contains(&self.id) {
            published.dependents.push(self.id.clone());
        }
        if published.reported < Some(release.seen) {
            cell.ask(Ask::look(release.seen, Urgency::Changed), None);
        }
        false
    }
}
