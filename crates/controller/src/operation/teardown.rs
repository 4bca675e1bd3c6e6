//! Deleting an application: PreDelete hooks, the cascade, PostDelete hooks. Each ends by taking off its finalizer.

use std::sync::Arc;

use engine::options::{Consent, Propagation};
use engine::sync::{Extra, Plan, Progress, Stage, Waiting};
use futures::StreamExt;
use jiff::Timestamp;
use manifest::{Key, Write};
use model::names::{self, condition};
use model::{Condition, HookType, OperationPhase, OperationState, Time};
use serde_json::json;
use store::UnknownCluster;

use crate::compare::AT_ONCE;
use crate::delete::delete;
use crate::desired::Desired;
use crate::operation::driver::drive;
use crate::operation::execute::Executor;
use crate::operation::preflight::{self, Preflight};
use crate::pass::draft::{Draft, Unsaved};
use crate::pass::look::Found;
use crate::pass::releases::Teardown;
use crate::pass::{Notes, Pass};
use crate::schedule::worker::Worker;
use crate::scope::Scope;
use crate::{Controller, Problem};

const STAGES: [&str; 3] = [names::PRE_DELETE_FINALIZER, names::CASCADE_FINALIZER, names::POST_DELETE_FINALIZER];

/// Why a stage is not over.
enum Pending {
    Waiting(Waiting),
    Stuck(Problem),
    Unsaved(Unsaved),
}

impl From<Problem> for Pending {
    fn from(problem: Problem) -> Self {
        Self::Stuck(problem)
    }
}

/// An application has a hook's finalizer for as long as it has such hooks.
pub(crate) fn keep_finalizers(finalizers: &mut Vec<String>, desired: &Desired) {
    for (kind, finalizer) in
        [(HookType::PreDelete, names::PRE_DELETE_FINALIZER), (HookType::PostDelete, names::POST_DELETE_FINALIZER)]
    {
        if !desired.has_hooks(&[kind]) {
            finalizers.retain(|name| !name.starts_with(finalizer));
        } else if !finalizers.iter().any(|name| name == finalizer) {
            finalizers.push(finalizer.into());
        }
    }
}

impl Worker {
    pub(crate) async fn tear_down(&self, pass: &mut Pass, target: &Found) -> Result<(), Unsaved> {
        let Some(stage) =
            STAGES.into_iter().find(|stage| pass.draft.finalizers.iter().any(|name| name.starts_with(stage)))
        else {
            return Ok(());
        };
        let result = match stage {
            names::CASCADE_FINALIZER => cascade(pass).await,
            names::PRE_DELETE_FINALIZER => self.run_hooks(pass, target, HookType::PreDelete).await,
            _ => self.run_hooks(pass, target, HookType::PostDelete).await,
        };
        match result {
            Ok(()) => {
                pass.draft.finalizers.retain(|name| !name.starts_with(stage));
                pass.draft.releases.teardown = None;
            }
            Err(Pending::Waiting(waiting)) => {
                waiting.until().inspect(|until| pass.wake_at(*until));
                pass.notes.conditions.push(Condition::new(condition::WAITING, format!("the deletion is {waiting}")));
            }
            Err(Pending::Stuck(problem)) => {
                pass.retry_after(&problem);
                pass.notes.conditions.push(Condition::new(condition::DELETION, problem.message));
            }
            Err(Pending::Unsaved(error)) => return Err(error),
        }
        Ok(())
    }

    /// With its cluster no longer registered there is nothing that Plumb could ever delete, so the application may go.
    pub(crate) fn tear_down_blind(&self, draft: &mut Draft, notes: &mut Notes, problem: &Problem) {
        match self.controller.store.cluster(&draft.stored.spec.destination) {
            Err(UnknownCluster::Missing(_) | UnknownCluster::Unnamed) => {
                draft.finalizers.retain(|name| !STAGES.iter().any(|stage| name.starts_with(stage)));
            }
            _ => notes.conditions.push(Condition::new(condition::DELETION, &problem.message)),
        }
    }

    /// Hooks that failed are tried again when the rendered output changes.
    async fn run_hooks(&self, pass: &mut Pass, target: &Found, hooks: HookType) -> Result<(), Pending> {
        let target = target.as_ref().map_err(|problem| problem.clone().at(format!("cannot find the {hooks} hooks")))?;
        let (desired, output, writer) = (&target.desired, &target.desired.fingerprint.output, pass.writer()?);
        let stored = pass.draft.releases.teardown.take().filter(|stored| stored.hooks == hooks);
        let serial = stored.as_ref().map_or(0, |stored| stored.serial + 1);
        let teardown =
            stored.filter(|stored| !stored.state.phase.is_failure() || stored.output == *output).unwrap_or_else(|| {
                let started_at = pass.scope.app.metadata.deletion_timestamp.unwrap_or_default();
                let state = OperationState { phase: OperationPhase::Running, started_at, ..OperationState::default() };
                Teardown { hooks, serial, output: output.clone(), state }
            });
        let (started, scope) = (teardown.state.started_at, &pass.scope);
        let plan = Plan::of_hooks(&preflight::wanted(desired, started, teardown.serial), hooks, scope.options);
        let mut progress = Progress::resume(teardown.state.clone(), teardown.serial);
        pass.draft.releases.teardown = Some(teardown);
        if progress.stage() == Stage::Preflight {
            scope.read_hooks(&plan).await?;
            let check =
                Preflight { scope, desired, plan: &plan, judgements: &self.judgements, reader: scope.sync_reader()? };
            progress.checked(&plan, check.objections().await?, Timestamp::now());
        }
        let slot = |draft: &mut Draft, state: OperationState| {
            draft.releases.teardown.iter_mut().for_each(|teardown| teardown.state = state.clone())
        };
        let executor = Executor { scope, writer, desired, judgements: &self.judgements, started };
        let waiting = drive(&executor, (&mut progress, &plan), (&self.controller.store, &mut pass.draft, slot))
            .await
            .map_err(Pending::Unsaved)?;
        let state = progress.state();
        slot(&mut pass.draft, state.clone());
        match waiting {
            Some(waiting) => Err(Pending::Waiting(waiting)),
            None if state.phase == OperationPhase::Succeeded => Ok(()),
            None => Err(Problem::comparison(format!(
                "{hooks} hooks failed: {}. Fix or remove them in the source",
                state.message
            ))
            .into()),
        }
    }
}

impl Scope {
    /// What the cascade deletes.
    pub fn doomed(&self) -> Vec<Extra> {
        let mut doomed = self.owned(|key| !key.is_crd() && !self.is_self(key) && !self.runs_on(key));
        doomed
            .retain(|it| it.traits.options(self.options).delete != Consent::Never && !it.traits.kept && !it.has_owner);
        doomed
    }
}

/// Deletes the last wave that still has objects.
async fn cascade(pass: &Pass) -> Result<(), Pending> {
    let (scope, writer) = (&pass.scope, &pass.writer()?);
    scope.watch(&[]).await?;
    scope.live.swept().await;
    let consent = |extra: &Extra| extra.traits.options(scope.options).delete;
    let doomed = scope.doomed();
    let keys = |which: &dyn Fn(&Extra) -> bool| {
        doomed.iter().filter(|extra| which(extra)).map(|extra| extra.key.clone()).collect::<Vec<Key>>()
    };
    let unconfirmed = keys(&|extra| consent(extra) == Consent::Confirm);
    if !unconfirmed.is_empty()
        && !scope.deletion_approved_since(scope.app.metadata.deletion_timestamp.unwrap_or_else(Time::now))
    {
        return Err(Pending::Waiting(Waiting::Confirmation(unconfirmed)));
    }
    let Some(last) = doomed.iter().map(|extra| extra.traits.wave).max() else { return Ok(()) };
    let wave = keys(&|extra| extra.traits.wave == last);
    let in_background = pass.draft.finalizers.contains(&format!("{}/background", names::CASCADE_FINALIZER));
    let propagation = if in_background { Propagation::Background } else { Propagation::Foreground };
    let deletions = futures::stream::iter(wave.clone())
        .map(|key| async move { delete(scope, writer, &key, propagation).await.err().map(|error| (key, error)) });
    let failures: Vec<_> = deletions.buffer_unordered(AT_ONCE).collect().await;
    // A conflict means that the object changed, which wakes the application again.
    match failures.into_iter().flatten().find(|(_, error)| !error.is_conflict()) {
        Some((key, error)) => {
            Err(Problem { transient: true, ..Problem::from(error) }.at(format!("cannot delete {key}")).into())
        }
        None => Err(Pending::Waiting(Waiting::Deletion(wave))),
    }
}

impl Controller {
    /// An application that vanishes in mid-sync must not leave hooks that can never be deleted.
    pub(crate) fn release_hooks(&self, server: &str, keys: &[Arc<Key>]) {
        let Some(connection) = self.connected(server) else { return };
        let Some(catalog) = connection.live.last_catalog() else { return };
        for object in keys.iter().filter_map(|key| connection.live.entry(key)?.object()) {
            let position = object.finalizers().position(|name| name == names::HOOK_FINALIZER);
            if let Some((position, resource)) = position.zip(catalog.discovery.preferred(&object.group_kind()).cloned())
            {
                let (writer, path) = (connection.writer.clone(), format!("/metadata/finalizers/{position}"));
                let patch = json!([{ "op": "test", "path": path, "value": names::HOOK_FINALIZER }, { "op": "remove", "path": path }]);
                tokio::spawn(async move {
                    if let Err(error) =
                        writer.send(resource.at(object.namespace(), object.name()), &Write::JsonPatch(patch)).await
                    {
                        tracing::warn!(hook = %object.key(), %error, "cannot release the hook of a deleted application");
                    }
                });
            }
        }
    }
}
