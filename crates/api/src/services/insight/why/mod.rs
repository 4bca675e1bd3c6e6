//! Why an application is not Synced and Healthy, in sentences, each with the command that resolves it.
//!
//! `answer` gathers the [`Facts`]. The rest does no I/O.

mod objects;
mod obstacles;

use engine::project::Trigger;
use model::insight::{Finding, FindingKind, NextStep, ObjectDiff, StepKind, Why};
use model::{Application, HealthStatus, ResourceTree, Stored, SyncStatus, Time};

use super::diff;
use crate::Result;
use crate::call::{Call, Checked, Wanted};
use crate::services::applications::operations::windows;

const MAX_LISTED: usize = 20;

#[derive(Default)]
struct Facts {
    /// With its objects' health.
    app: Application,
    /// Plumb's own namespace.
    home: String,
    differences: Vec<ObjectDiff>,
    tree: ResourceTree,
    /// What keeps an automated and a manual sync from starting.
    windows: [Option<String>; 2],
    /// The name of its cluster, if Plumb leaves that alone.
    skipped_cluster: Option<String>,
    now: Time,
}

pub async fn answer(call: Call, wanted: Wanted) -> Result<Why> {
    let app: Checked<Application> = call.get(&wanted)?;
    let mut facts =
        Facts { app: Application::clone(&app), home: call.namespace().into(), now: Time::now(), ..Facts::default() };
    if app.status.health.status != HealthStatus::Healthy || app.operation.is_some() {
        facts.tree = app.controller().tree(&app.object).await;
        app.controller().add_resource_health(&mut facts.app);
    }
    if app.status.sync.status == SyncStatus::OutOfSync {
        match diff::current(&app).await {
            Ok(diff) => facts.differences = diff.resources,
            Err(error) => facts
                .app
                .status
                .conditions
                .push(model::Condition::new(model::names::condition::COMPARISON, error.message)),
        }
    }
    // Whatever makes windows unreadable has a condition of its own.
    if let Ok(windows) = windows(&app.granted, &app, facts.now) {
        facts.windows = [Trigger::Automated, Trigger::Manual].map(|trigger| windows.blocks(trigger));
    }
    let cluster = app.granted.store().cluster(&app.spec.destination).ok();
    facts.skipped_cluster = cluster.filter(|cluster| cluster.is_skipped()).map(|cluster| cluster.name.clone());
    Ok(facts.explain())
}

impl Facts {
    fn explain(&self) -> Why {
        let (name, status) = (self.name(&self.app.id()), &self.app.status);
        let (sync, health) = (status.sync.status, status.health.status);
        let mut findings = self.obstacles();
        findings.extend(listed(self.unhealthy(), FindingKind::Unhealthy, "objects are not healthy"));
        findings.extend(listed(self.different(), FindingKind::Difference, "objects differ"));
        findings.sort_by_key(|finding| finding.kind);
        let summary = match sync {
            _ if self.app.metadata.is_deleting() => format!("{name} is being deleted."),
            SyncStatus::Unset => format!("{name} has not been compared yet."),
            SyncStatus::Unknown => format!("{name} cannot be compared with its sources."),
            _ => format!("{name} is {sync} and {health}."),
        };
        Why { name, sync, health, summary, findings }
    }

    fn name(&self, id: &model::Id) -> String {
        if id.namespace == self.home { id.name.clone() } else { id.to_string() }
    }

    /// `plumb app VERB NAME FLAGS`, for this application.
    fn step(&self, kind: StepKind, flags: &[&str]) -> NextStep {
        step(kind, self.name(&self.app.id()), flags)
    }
}

fn step(kind: StepKind, application: String, flags: &[&str]) -> NextStep {
    let (label, verb, own): (_, _, &[&str]) = match kind {
        StepKind::Sync => ("Sync", "sync", &[]),
        StepKind::Prune => ("Sync and prune", "sync", &["--prune"]),
        StepKind::Resume => ("Resume auto-sync", "resume", &[]),
        StepKind::Confirm => ("Confirm the deletion", "confirm-deletion", &[]),
        StepKind::Terminate => ("Stop the sync", "terminate-op", &[]),
        StepKind::Rollback => ("Roll back", "rollback", &[]),
        StepKind::Refresh => ("Refresh", "get", &["--hard-refresh"]),
        StepKind::Diff => ("See the differences", "diff", &[]),
        StepKind::Logs => ("Read the logs", "logs", &[]),
        StepKind::Why => ("Ask why", "why", &[]),
        StepKind::Windows => ("See the sync windows", "get", &[]),
        StepKind::Edit => ("Edit the application", "set", &[]),
    };
    let command = command(&[&["app", verb, &application], own, flags].concat());
    NextStep { kind, label: label.into(), command, application, object: None }
}

fn command(words: &[&str]) -> String {
    format!("plumb {}", shlex::try_join(words.iter().copied()).unwrap_or_default())
}

fn finding(kind: FindingKind, text: impl AsRef<str>, next: impl IntoIterator<Item = NextStep>) -> Finding {
    let mut chars = text.as_ref().trim_end().trim_end_matches(['.', ':']).chars();
    let message = chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).chain(['.']).collect();
    Finding { kind, message, next: next.into_iter().collect(), ..Finding::default() }
}

fn listed(mut findings: Vec<Finding>, kind: FindingKind, rest: &str) -> Vec<Finding> {
    if findings.len() > MAX_LISTED {
        let more = findings.split_off(MAX_LISTED).len();
        findings.push(finding(kind, format!("{more} more {rest}"), []));
    }
    findings
}

#[cfg(test)]
mod tests {
    use model::names;
    use serde_json::{Value, json};

    use super::*;

    /// Each finding's kind and commands, for an OutOfSync application with this merged into it.
    fn told(patch: Value, windows: [Option<&str>; 2]) -> Vec<String> {
        let mut app = json!({ "metadata": { "name": "shop", "namespace": "argocd" }, "status": { "sync": { "status": "OutOfSync" } } });
        json_patch::merge(&mut app, &patch);
        let (app, windows) = (serde_json::from_value(app).unwrap(), windows.map(|window| window.map(String::from)));
        let differences = vec![ObjectDiff { action: model::insight::Action::Create, ..ObjectDiff::default() }];
        let why = Facts { app, home: "argocd".into(), windows, differences, ..Facts::default() }.explain();
        let line = |it: &Finding| {
            format!("{:?}: {}", it.kind, it.next.iter().map(|step| &*step.command).collect::<Vec<_>>().join("; "))
        };
        why.findings.iter().filter(|it| it.kind != FindingKind::Difference).map(line).collect()
    }

    #[test]
    fn each_obstacle_comes_with_the_command_that_removes_it() {
        let auto = json!({ "syncPolicy": { "automated": { "selfHeal": true } } });
        let status = |kind, message: &str| json!({ "conditions": [{ "type": kind, "message": message }] });
        let confirmation = engine::sync::Waiting::Confirmation(vec![manifest::Key::default()]).to_string();
        let needs = status(names::condition::WAITING, "auto-sync waits: it needs db to be Synced and Healthy");
        for (patch, expected) in [
            (json!({}), "Policy: plumb app sync shop"),
            (json!({ "metadata": { "namespace": "team" } }), "Policy: plumb app sync team/shop"),
            (
                json!({ "spec": auto, "metadata": { "annotations": { names::PAUSED: "fix" } } }),
                "Paused: plumb app resume shop",
            ),
            (
                json!({ "spec": auto, "metadata": { "annotations": { names::DEPENDS_ON: "cache, db" } }, "status": needs }),
                "Dependency: plumb app why db",
            ),
            (
                json!({ "spec": auto, "status": status(names::condition::ROLLED_BACK, "held") }),
                "Held: plumb app sync shop",
            ),
            (
                json!({ "operation": {}, "status": { "operationState": { "phase": "Running", "message": confirmation } } }),
                "Confirmation: plumb app confirm-deletion shop; plumb app terminate-op shop",
            ),
        ] {
            assert_eq!(told(patch, [None, None]), [expected]);
        }
        let closed = Some("closed");
        assert_eq!(
            told(json!({ "spec": auto }), [closed, None]),
            ["Window: plumb app sync shop; plumb proj windows list default"]
        );
        assert_eq!(told(json!({ "spec": auto }), [closed, closed]), ["Window: plumb proj windows list default"]);
    }
}
