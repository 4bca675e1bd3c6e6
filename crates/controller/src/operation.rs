//! An operation's life: claiming it, pinning its content, running its attempts, and recording how it ended.

use std::sync::Arc;
use std::time::Instant;

use engine::project::Trigger;
use engine::sync::{Failure, Plan, Progress, Stage, Waiting};
use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use model::{
    HistoryEntry, Operation, OperationPhase, OperationState, Source, SyncOperation, SyncResult, Time, each_revision,
};
use source::Cache;
use store::Event;

use crate::Problem;
use crate::compare::AT_ONCE;
use crate::desired::{self, Target, at_revisions};
use crate::draft::{Draft, Unsaved};
use crate::driver::drive;
use crate::execute::Executor;
use crate::lane::Urgency;
use crate::look::Found;
use crate::pass::Pass;
use crate::preflight::{self, Preflight};
use crate::releases::{self, Attempt, Current};
use crate::scope::Scope;
use crate::worker::Worker;

/// The operation under way. All of it can be rebuilt from the Application.
pub(crate) struct Run {
    pub progress: Progress,
    serial: u64,
    pub target: Option<Arc<Target>>,
    plan: Option<Plan>,
    /// Plumb stops it for a reason that says nothing about its content.
    interrupted: bool,
    /// Another process began this attempt, and may have created hooks that it did not live to record.
    inherited: bool,
}

impl Run {
    /// Takes up the stored operation, unless `known` is that very one and further along.
    pub fn resume(known: Option<Self>, draft: &Draft) -> Option<Self> {
        let state = draft.status.operation_state.as_ref().filter(|state| !state.phase.is_finished())?;
        let serial = draft.releases.current.as_ref().map_or(0, |current| current.serial);
        let same = |known: &Self| known.serial == serial && known.progress.state().started_at == state.started_at;
        let mut run = known.filter(same).unwrap_or_else(|| Self::new(state.clone(), serial));
        if state.phase == OperationPhase::Terminating || draft.operation.is_none() {
            run.progress.terminate("Operation terminated".into());
        }
        Some(run)
    }

    fn new(state: OperationState, serial: u64) -> Self {
        let (inherited, progress) = (state.sync_result.is_some(), Progress::resume(state, serial));
        Self { progress, serial, target: None, plan: None, interrupted: false, inherited }
    }

    /// Starts an operation in the draft. It has started for real once that is saved.
    pub fn claim(draft: &mut Draft, operation: Operation, now: Time) -> Self {
        let serial = draft.releases.current.as_ref().map_or(0, |current| current.serial) + 1;
        draft.releases.current = Some(Current { serial, started: now, pins: Vec::new() });
        draft.operation = Some(operation.clone());
        let state =
            OperationState { operation, phase: OperationPhase::Running, started_at: now, ..OperationState::default() };
        draft.status.operation_state = Some(state.clone());
        Self::new(state, serial)
    }

    pub fn sync(&self) -> SyncOperation {
        self.progress.state().operation.sync.clone().unwrap_or_default()
    }

    /// An ApplicationSet's rollout and an automatic rollback are automated too, but say who they are.
    pub fn is_auto_sync(&self) -> bool {
        let by = &self.progress.state().operation.initiated_by;
        by.automated && by.username.is_empty()
    }

    pub fn interrupt(&mut self, reason: String) {
        self.interrupted |= self.progress.stage() != Stage::Terminating;
        self.progress.terminate(reason);
    }

    fn is_full(&self) -> bool {
        self.progress.state().operation.sync.as_ref().is_some_and(|sync| sync.resources.is_empty() && !sync.dry_run)
    }

    /// Fixes the content for this operation and its retries.
    pub fn pin(&mut self, scope: &Scope, draft: &mut Draft, target: Arc<Target>, sources: Vec<Source>) {
        let (sync, spec) = (self.sync(), &scope.app.spec);
        let plural = !sync.sources.is_empty() || (sync.source.is_none() && spec.has_source_list());
        let result = self.progress.result_mut();
        let (mut revisions, resources) = (target.revisions(), std::mem::take(&mut result.resources));
        *result = SyncResult {
            resources,
            managed_namespace_metadata: scope.namespace_metadata().cloned(),
            ..SyncResult::default()
        };
        if plural {
            (result.revisions, result.sources) = (revisions, sources);
        } else {
            (result.revision, result.source) = (revisions.pop().unwrap_or_default(), sources.into_iter().next());
        }
        draft.releases.current.get_or_insert_default().pins.clone_from(&target.pins);
        let (desired, attempt) = (&target.desired, &mut draft.releases.attempt);
        // Repeating what is deployed changes nothing that auto-sync needs to know, even if it fails.
        let repeats = |attempt: &Attempt| {
            attempt.result == releases::Result::Deployed && attempt.content.output == desired.fingerprint.output
        };
        if self.is_full() && !attempt.as_ref().is_some_and(repeats) {
            let unstable = desired.instability().is_some_and(|found| found.differs);
            *attempt = Some(Attempt { content: desired.fingerprint.clone(), result: releases::Result::Open, unstable });
        }
        self.target = Some(target);
    }

    pub fn fail(&mut self, problem: &Problem, now: Time) {
        let failure = Failure { phase: OperationPhase::Error, message: problem.message.clone(), retry_can_help: true };
        match self.progress.stage() {
            Stage::Terminating => self.progress.end_terminated(now),
            Stage::BackingOff { .. } | Stage::Finished => {}
            // A new attempt would run its hooks again, so an outage is waited out.
            stage if problem.transient && (stage == Stage::Running || self.inherited) => {
                self.progress.set_message(format!("waiting: {problem}"))
            }
            Stage::Preflight | Stage::Running => self.progress.fail(failure, now),
        }
    }

    /// Starts the next attempt once its time has come. Returns that time if it has not.
    pub fn end_back_off(&mut self, draft: &mut Draft, now: Time) -> Option<Time> {
        let Stage::BackingOff { until } = self.progress.stage() else { return None };
        if now < until {
            return Some(until);
        }
        self.progress.begin_retry();
        (self.plan, self.inherited) = (None, false);
        if self.progress.state().operation.retry.refresh {
            self.target = None;
            *self.progress.result_mut() = SyncResult::default();
            draft.releases.current.get_or_insert_default().pins.clear();
        }
        None
    }
}

/// The sources that an operation names, or else the spec's.
pub(crate) fn sources_of(sync: &SyncOperation, scope: &Scope) -> Vec<Source> {
    [&sync.sources, sync.source.as_slice()]
        .into_iter()
        .find(|sources| !sources.is_empty())
        .unwrap_or(scope.app.spec.all_sources())
        .to_vec()
}

impl Worker {
    /// Finds the operation's content: what was pinned, what it names, or else what `current` just resolved to.
    pub(crate) async fn prepare(&self, pass: &mut Pass, run: &mut Run, current: &Found) -> Result<(), Problem> {
        if run.target.is_some() || matches!(run.progress.stage(), Stage::Finished | Stage::BackingOff { .. }) {
            return Ok(());
        }
        let (scope, state, sync) = (&pass.scope, run.progress.state(), run.sync());
        if run.progress.stage() == Stage::Terminating && state.sync_result.is_none() {
            return Ok(());
        }
        if state.operation.sync.is_none() {
            return Err(Problem::invalid_spec("the operation asks for no sync"));
        }
        let result = state.sync_result.clone().unwrap_or_default();
        let recorded =
            if result.sources.is_empty() { Vec::from_iter(result.source.clone()) } else { result.sources.clone() };
        let sources = if recorded.is_empty() { sources_of(&sync, scope) } else { recorded };
        let refreshes = state.operation.retry.refresh && state.retry_count > 0;
        let named = if refreshes { &[] } else { each_revision(&sync.revision, &sync.revisions) };
        let begun = each_revision(&result.revision, &result.revisions);
        let wanted = at_revisions(&sources, if begun.is_empty() { named } else { begun });
        let pinned =
            pass.draft.releases.current.as_ref().map(|current| current.pins.clone()).filter(|pins| !pins.is_empty());
        let asked = releases::pins_of(&state.operation).filter(|_| !refreshes).transpose();
        let pins = pinned
            .or(asked
                .map_err(|error| Problem::invalid_spec(format!("the operation's content cannot be read: {error}")))?);
        let target = match pins {
            _ if !sync.manifests.is_empty() => Arc::new(desired::supplied(scope, &sync.manifests)?),
            None if wanted == scope.app.spec.all_sources() => current.clone()?,
            pins => {
                let looked = Instant::now();
                let pins = match pins {
                    Some(pins) => pins,
                    None => self.controller.resolve(scope, &wanted, looked).await?,
                };
                let known = current.as_ref().ok().map(|current| &current.desired);
                let desired =
                    self.controller.desired(scope, (&sources, &pins), known, (Cache::Use, Urgency::Asked)).await?;
                Arc::new(Target { sources: sources.clone(), pins, desired, looked })
            }
        };
        self.controller.steady(scope, &target, &pass.draft.releases).await?;
        run.pin(scope, &mut pass.draft, target, sources);
        Ok(())
    }

    /// Takes the operation as far as it can go now, and says what it waits for.
    pub(crate) async fn advance(&self, pass: &mut Pass, run: &mut Run) -> Result<Option<Waiting>, Unsaved> {
        let Some(target) = run
            .target
            .clone()
            .filter(|_| matches!(run.progress.stage(), Stage::Preflight | Stage::Running | Stage::Terminating))
        else {
            return Ok(None);
        };
        if run.progress.stage() == Stage::Preflight
            && let Some(window) = pass.window_in_the_way(if run.progress.state().operation.initiated_by.automated {
                Trigger::Automated
            } else {
                Trigger::Manual
            })
        {
            run.progress.set_message(format!("waiting: {window}"));
            return Ok(None);
        }
        let writer = match self.ready(pass, run, &target).await {
            Ok(writer) => writer,
            Err(problem) => {
                pass.retry_after(&problem);
                run.fail(&problem, Time::now());
                return Ok(None);
            }
        };
        let Some(plan) =
            run.plan.as_ref().filter(|_| !matches!(run.progress.stage(), Stage::Finished | Stage::BackingOff { .. }))
        else {
            return Ok(None);
        };
        if pass.unannounced {
            pass.draft.status.operation_state = Some(run.progress.state().clone());
            pass.draft.save(&self.controller.store).await?;
            self.announce_start(pass, run);
        }
        let started = run.progress.state().started_at;
        let executor =
            Executor { scope: &pass.scope, writer, desired: &target.desired, judgements: &self.judgements, started };
        let slot = |draft: &mut Draft, state| draft.status.operation_state = Some(state);
        drive(&executor, (&mut run.progress, plan), (&self.controller.store, &mut pass.draft, slot)).await
    }

    /// Makes the plan and runs the pre-flight check, where those are still to do.
    async fn ready(&self, pass: &Pass, run: &mut Run, target: &Target) -> Result<cluster::Writer, Problem> {
        let (scope, sync, state) = (&pass.scope, run.sync(), run.progress.state());
        let writer = pass.writer()?;
        scope.watch(target.desired.rendered()).await?;
        if sync.dry_run {
            let (state, _) = self.controller.rehearse(scope, target, state.clone()).await?;
            run.progress = Progress::resume(state, run.serial);
            return Ok(writer);
        }
        let plan = match run.plan.take() {
            Some(plan) => plan,
            None => {
                let mut extras = scope.extras(&target.desired).0;
                if sync.prune {
                    self.controller.hold_prunes(scope, target, &pass.draft.releases, &mut extras).await;
                }
                let plan = preflight::plan(scope, target, &sync, &extras, (state.started_at, run.serial)).await;
                scope.read_hooks(&plan).await?;
                plan
            }
        };
        if run.progress.stage() == Stage::Preflight {
            if !state.operation.initiated_by.automated {
                scope.read_afresh(&plan).await?;
            }
            let check = Preflight {
                scope,
                desired: &target.desired,
                plan: &plan,
                judgements: &self.judgements,
                reader: scope.sync_reader()?,
            };
            run.progress.checked(&plan, check.objections().await?, Timestamp::now());
        }
        run.plan = Some(plan);
        Ok(writer)
    }

    pub(crate) fn announce_start(&self, pass: &mut Pass, run: &Run) {
        if std::mem::take(&mut pass.unannounced) && !run.sync().dry_run {
            let state = run.progress.state();
            let by = &state.operation.initiated_by;
            let (how, partial) =
                (if by.automated { "automated " } else { "" }, if run.is_full() { "" } else { "partial " });
            let user = Some(by.username.clone()).filter(|name| !name.is_empty());
            let message = format!("Initiated {how}{partial}sync to '{}'", revisions_of(state));
            self.record(pass.draft.stored.clone(), Event { user, ..Event::normal("OperationStarted", message) });
            self.warn_children(pass);
        }
    }

    /// Counts a finished operation, once that is stored.
    pub(crate) fn announce_end(&self, draft: &Draft, run: &Run) {
        let state = run.progress.state();
        if run.sync().dry_run {
            return;
        }
        let lead =
            format!("{} operation to {}", if run.is_full() { "Sync" } else { "Partial sync" }, revisions_of(state));
        self.controller.metrics.count_sync(&draft.stored, state);
        self.record(
            draft.stored.clone(),
            match state.phase {
                OperationPhase::Succeeded => Event::normal("OperationCompleted", format!("{lead} succeeded")),
                _ => Event::warning("OperationCompleted", format!("{lead} failed: {}", state.message)),
            },
        );
    }
}

/// Puts the run's state in the draft and, if it has ended, all that follows from that, for one write.
pub(crate) fn write_down(draft: &mut Draft, run: &Run) {
    let state = run.progress.state();
    draft.status.operation_state = Some(state.clone());
    let Some(finished) = state.finished_at.filter(|_| state.phase.is_finished()) else { return };
    // An operation that someone put in its place meanwhile runs next.
    draft.operation.take_if(|operation| *operation == state.operation);
    draft.status.reconciled_at = Some(finished);
    let succeeded = state.phase == OperationPhase::Succeeded;
    if let Some(attempt) = draft.releases.attempt.as_mut().filter(|attempt| attempt.result == releases::Result::Open)
        && run.is_full()
        && !run.interrupted
    {
        attempt.result = if succeeded { releases::Result::Deployed } else { releases::Result::Failed };
    }
    let Some(result) = state.sync_result.clone().filter(|_| succeeded && run.is_full()) else { return };
    let (history, pins) = (&mut draft.status.history, &mut draft.releases.history);
    let id = history.last().map_or(0, |last| last.id + 1);
    let SyncResult { revision, revisions, source, sources, .. } = result;
    let (deploy_started_at, initiated_by) = (Some(state.started_at), state.operation.initiated_by.clone());
    history.push(HistoryEntry {
        id,
        deployed_at: finished,
        revision,
        revisions,
        source,
        sources,
        deploy_started_at,
        initiated_by,
    });
    history.drain(..history.len().saturating_sub(draft.stored.spec.history_limit()));
    pins.insert(id, draft.releases.current.as_ref().map(|current| current.pins.clone()).unwrap_or_default());
    pins.retain(|id, _| history.iter().any(|entry| entry.id == *id));
}

pub(crate) fn revisions_of(state: &OperationState) -> String {
    state
        .sync_result
        .as_ref()
        .map(|result| each_revision(&result.revision, &result.revisions).join(", "))
        .unwrap_or_default()
}

impl Scope {
    /// A person's sync must not skip an object on the word of a cache.
    async fn read_afresh(&self, plan: &Plan) -> Result<(), Problem> {
        self.read(plan, |task| !task.is_prune() && !task.options.apply_out_of_sync_only).await
    }

    /// A hook that carries no mark, as a CRD does not, is not kept whole until it is asked for.
    pub async fn read_hooks(&self, plan: &Plan) -> Result<(), Problem> {
        self.read(plan, |task| {
            task.hook().is_some() && self.live.entry(&task.key).is_some_and(|entry| entry.content().is_none())
        })
        .await
    }

    async fn read(&self, plan: &Plan, which: impl Fn(&engine::sync::Task) -> bool) -> Result<(), Problem> {
        let known = plan
            .tasks
            .iter()
            .filter(|task| which(task) && self.permits(&task.key).is_ok() && self.live.entry(&task.key).is_some());
        let reads: Vec<_> =
            known.filter_map(|task| Some((self.resource(&task.key, &task.version).ok()?, task.key.clone()))).collect();
        let read = |(resource, key): (Arc<cluster::Resource>, manifest::Key)| async move {
            self.live.fetch(&resource, &key).await.map(drop)
        };
        Ok(futures::stream::iter(reads).map(read).buffer_unordered(AT_ONCE).try_collect().await?)
    }
}
