//! `plumb.cd/rollback: on-failure`: a release that was never healthy goes back to the last one that was.

use model::names::{self, condition};
use model::{Condition, Force, HealthStatus, Initiator, Operation, SyncStrategy, Time};

use crate::automation::autosync::is_same_release;
use crate::desired::Target;
use crate::operation::revisions_of;
use crate::pass::Pass;
use crate::pass::releases::{self, Healthy, Held, rollback_operation};

const INITIATOR: &str = "automatic rollback";

impl Pass {
    /// Keeps the record of healthy and held releases, and returns the rollback that is due now, if any.
    pub(crate) fn automatic_rollback(&mut self, target: &Target) -> Option<Operation> {
        let (app, status, releases) = (self.scope.app.clone(), &self.draft.status, &mut self.draft.releases);
        match app.metadata.annotation(names::ROLLBACK) {
            Some("on-failure") => {}
            other => {
                (releases.healthy, releases.held) = (None, None);
                return self.refuse(
                    condition::SETTING,
                    format!("{}: {:?} is ignored; write on-failure", names::ROLLBACK, other?),
                );
            }
        }
        let (attempt, last) = (releases.attempt.clone()?, status.operation_state.as_ref()?);
        let deployed = attempt.result == releases::Result::Deployed;
        if let Some(entry) = status.history.last().filter(|_| deployed && status.health.status == HealthStatus::Healthy)
        {
            releases.healthy = Some(Healthy { id: entry.id, output: attempt.content.output.clone() });
        }
        // New output lifts the hold, and so does a person who syncs the held release anyway.
        let by = &last.operation.initiated_by;
        releases.held.take_if(|held| {
            !is_same_release(&target.desired, &held.content) || (!by.automated && held.content == attempt.content)
        });
        if releases.held.is_some() {
            return None;
        }
        let healthy = releases.healthy.as_ref().filter(|healthy| healthy.output != attempt.content.output)?;
        let failed =
            attempt.result == releases::Result::Failed || (deployed && status.health.status == HealthStatus::Degraded);
        // Whoever turned auto-sync off after an automated release wants nothing to move by itself.
        let turned_off = by.automated && by.username.is_empty() && app.spec.automated().is_none();
        let allowed = app.pause(Time::now()).is_none() && !turned_off;
        if !failed || !allowed || by.username == INITIATOR || !is_same_release(&target.desired, &attempt.content) {
            return None;
        }
        let mut operation = match rollback_operation(&self.draft.stored, healthy.id) {
            Ok(operation) => operation,
            Err(reason) => {
                return self
                    .refuse(condition::ROLLED_BACK, format!("the release failed and cannot be rolled back: {reason}"));
            }
        };
        releases.held = Some(Held { content: attempt.content, revision: revisions_of(last) });
        operation.initiated_by = Initiator { username: INITIATOR.into(), automated: true };
        operation.retry = engine::sync::automated_retry(&app);
        let sync = operation.sync.get_or_insert_default();
        // A set's rollout turns auto-sync off, and keeps to the rest of its policy.
        let policy = app.spec.sync_policy.as_ref().and_then(|policy| policy.automated.as_ref());
        sync.prune = policy.is_some_and(model::Automated::prunes);
        // The older release's migrations must not run against what the newer one's have done.
        sync.sync_strategy = Some(SyncStrategy { apply: Some(Force::default()), hook: None });
        Some(operation)
    }

    /// From the very write that starts a rollback, since a set's rollout and other applications go by this condition.
    pub(crate) fn report_held_release(&mut self) {
        let Some(held) = &self.draft.releases.held else { return };
        let last = self.draft.status.operation_state.as_ref();
        let outcome = match last.filter(|last| last.operation.initiated_by.username == INITIATOR) {
            Some(rollback) if rollback.phase.is_failure() => {
                format!(", and so did its rollback ({})", rollback.message)
            }
            Some(rollback) if !rollback.phase.is_finished() => " and is being rolled back".into(),
            _ => " and was rolled back".into(),
        };
        let message = format!(
            "the release of {} failed{outcome}; it is held until the rendered output changes. Its hooks were not undone",
            held.revision
        );
        self.notes.conditions.push(Condition::new(condition::ROLLED_BACK, message));
    }
}
