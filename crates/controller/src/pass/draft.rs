//! The one place that writes to an Application: a narrow patch of what changed, if nobody else changed it first.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use manifest::Write;
use model::{Application, ApplicationStatus, Operation, ResultCode, Stored, StringMap, names};
use serde_json::{Value, json};
use store::Store;

use crate::pass::releases::Releases;

/// etcd refuses an object over 1.5 MiB, and the spec and metadata need room too.
const MAX_STATUS_BYTES: usize = 1_100_000;
const MAX_MESSAGE: usize = 4000;

pub(crate) struct Draft {
    pub stored: Arc<Application>,
    pub status: Status,
    pub operation: Option<Operation>,
    pub releases: Releases,
    pub annotations: StringMap,
    pub finalizers: Vec<String>,
}

/// Copied at its first change, as thousands of passes may be waiting for their turn before that.
pub(crate) struct Status {
    of: Arc<Application>,
    edited: Option<Box<ApplicationStatus>>,
}

impl Deref for Status {
    type Target = ApplicationStatus;

    fn deref(&self) -> &ApplicationStatus {
        self.edited.as_deref().unwrap_or(&self.of.status)
    }
}

impl DerefMut for Status {
    fn deref_mut(&mut self) -> &mut ApplicationStatus {
        self.edited.get_or_insert_with(|| self.of.status.clone().into())
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Unsaved {
    /// The store has the newer object by now, or knows that it is gone.
    #[error("the application changed meanwhile")]
    Overtaken,
    #[error("cannot write the application: {0}")]
    Refused(cluster::Error),
}

impl Draft {
    pub fn new(stored: Arc<Application>) -> Self {
        Self {
            status: Status { of: stored.clone(), edited: None },
            operation: stored.operation.clone(),
            releases: Releases::of(&stored),
            annotations: stored.metadata.annotations.clone(),
            finalizers: stored.metadata.finalizers.clone(),
            stored,
        }
    }

    /// The JSON patch that would be sent, less its precondition.
    pub fn changes(&mut self) -> Vec<Value> {
        let (old, mut patch) = (&self.stored, Vec::new());
        self.annotations.insert(names::RELEASES.into(), self.releases.annotation());
        if *self.status != old.status {
            bound(&mut self.status);
            replace_members(&mut patch, "/status", json!(old.status), json!(*self.status));
        }
        if self.annotations != old.metadata.annotations {
            replace_members(
                &mut patch,
                "/metadata/annotations",
                json!(old.metadata.annotations),
                json!(self.annotations),
            );
        }
        if self.operation != old.operation {
            patch.push(set("/operation", self.operation.as_ref().map(|operation| json!(operation))));
        }
        if self.finalizers != old.metadata.finalizers {
            patch.push(set("/metadata/finalizers", Some(json!(self.finalizers))));
        }
        patch
    }

    pub async fn save(&mut self, store: &Store) -> Result<(), Unsaved> {
        let mut patch = self.changes();
        if patch.is_empty() {
            return Ok(());
        }
        let (id, version) = (self.stored.id(), &self.stored.metadata.resource_version);
        patch.push(set("/metadata/resourceVersion", Some(json!(version))));
        match store.write::<Application>(&id, &Write::JsonPatch(patch.into())).await {
            Ok(stored) => {
                self.stored = stored;
                Ok(())
            }
            // A patch of a newer object may fail on a path before it fails on the version.
            Err(error) => match store.fetch::<Application>(&id).await {
                Ok(now) if now.as_ref().is_none_or(|now| now.metadata.resource_version != *version) => {
                    Err(Unsaved::Overtaken)
                }
                _ => Err(Unsaved::Refused(error)),
            },
        }
    }
}

fn set(path: &str, value: Option<Value>) -> Value {
    match value {
        Some(value) => json!({ "op": "add", "path": path, "value": value }),
        None => json!({ "op": "remove", "path": path }),
    }
}

/// A JSON patch and not a merge patch, which would take the nulls in Helm values for deletions.
fn replace_members(patch: &mut Vec<Value>, path: &str, old: Value, new: Value) {
    match (old, new) {
        (Value::Object(mut old), Value::Object(new)) if !old.is_empty() => {
            let member = |name: &str| format!("{path}/{}", name.replace('~', "~0").replace('/', "~1"));
            for (name, value) in new {
                if old.remove(&name).as_ref() != Some(&value) {
                    patch.push(set(&member(&name), Some(value)));
                }
            }
            patch.extend(old.keys().map(|name| set(&member(name), None)));
        }
        (_, new) => patch.push(set(path, Some(new))),
    }
}

/// Cuts messages before outcomes, and the outcomes that a resumed sync can find again before any other.
fn bound(status: &mut ApplicationStatus) {
    let messages = status.conditions.iter_mut().map(|condition| &mut condition.message);
    messages
        .chain(status.operation_state.as_mut().map(|state| &mut state.message))
        .for_each(|message| cut(message, MAX_MESSAGE));
    let cuts: [fn(&mut Vec<model::ResourceResult>); 4] = [
        |results| results.iter_mut().for_each(|result| cut(&mut result.message, MAX_MESSAGE)),
        |results| {
            results
                .iter_mut()
                .for_each(|result| cut(&mut result.message, if result.hook_phase.is_failure() { 200 } else { 0 }))
        },
        |results| {
            results.retain(|result| {
                result.status != ResultCode::Synced
                    || result.hook_phase.is_failure()
                    || result.hook_type != Default::default()
            })
        },
        |results| results.truncate(500),
    ];
    for cut in cuts {
        let Some(result) = status.operation_state.as_mut().and_then(|state| state.sync_result.as_mut()) else { return };
        cut(&mut result.resources);
        if result.resources.len() < 100 || serde_json::to_vec(status).is_ok_and(|json| json.len() <= MAX_STATUS_BYTES) {
            return;
        }
    }
}

fn cut(message: &mut String, length: usize) {
    message.truncate(message.floor_char_boundary(length));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_changed_is_sent() {
        let app = json!({
            "metadata": { "annotations": { names::REFRESH: "normal", names::RELEASES: r#"{"format":1}"# } },
            "status": { "reconciledAt": "2026-01-01T00:00:00Z", "sourceType": "Helm" },
        });
        let mut draft = Draft::new(Arc::new(serde_json::from_value(app).unwrap()));
        assert_eq!(draft.changes(), [] as [Value; 0]);
        draft.annotations.remove(names::REFRESH);
        draft.status.health.status = model::HealthStatus::Healthy;
        let expected = [
            json!({ "op": "add", "path": "/status/health", "value": { "status": "Healthy" } }),
            json!({ "op": "remove", "path": "/metadata/annotations/argocd.argoproj.io~1refresh" }),
        ];
        assert_eq!(draft.changes(), expected);
    }

    #[test]
    fn a_huge_sync_keeps_its_failures_and_hooks() {
        let result = |status, phase, hook| json!({ "name": "n".repeat(60), "status": status, "hookPhase": phase, "hookType": hook, "message": "m" });
        let mut results = vec![result("Synced", "Succeeded", ""); 9000];
        results.extend([result("SyncFailed", "Failed", ""), result("Synced", "Succeeded", "PreSync")]);
        let mut status =
            serde_json::from_value(json!({ "operationState": { "syncResult": { "resources": results } } })).unwrap();
        bound(&mut status);
        let kept = status.operation_state.unwrap().sync_result.unwrap().resources;
        assert_eq!(kept.iter().map(|result| result.message.as_str()).collect::<Vec<_>>(), ["m", ""]);
    }
}
