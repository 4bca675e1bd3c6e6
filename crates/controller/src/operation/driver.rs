//! Drives the step function: performs what it asks, and stores its state when it must be stored.

use std::sync::Arc;

use engine::sync::{Action, Plan, Progress, Step, Waiting};
use futures::StreamExt;
use jiff::Timestamp;
use model::{Application, OperationState, Stored};
use store::Store;

use crate::compare::AT_ONCE;
use crate::operation::execute::Executor;
use crate::pass::draft::{Draft, Unsaved};

/// Where in an Application a state is stored.
pub(crate) type Slot = fn(&mut Draft, OperationState);

/// Steps until the attempt has ended, or must wait. The caller stores the final state.
pub(crate) async fn drive(
    executor: &Executor<'_>,
    (progress, plan): (&mut Progress, &Plan),
    (store, draft, slot): (&Store, &mut Draft, Slot),
) -> Result<Option<Waiting>, Unsaved> {
    loop {
        let actions = match progress.step(plan, executor) {
            Step::Act(actions) => actions,
            Step::Wait(waiting) => return Ok(Some(waiting)),
            Step::Ended => return Ok(None),
        };
        if actions.iter().any(|action| action.needs_saved_state(plan)) {
            slot(draft, progress.state().clone());
            draft.save(store).await?;
        } else if store
            .get::<Application>(&draft.stored.id())
            .is_none_or(|now| !Arc::ptr_eq(&now, &draft.stored) && now != draft.stored)
        {
            // Someone may have terminated the operation, or paused the application.
            return Err(Unsaved::Overtaken);
        }
        let marked: Vec<(Action, String)> =
            actions.into_iter().map(|action| (action, progress.hook_mark(&plan.tasks[action.task]))).collect();
        let perform = |(action, mark): (Action, String)| async move {
            (action, executor.perform(&plan.tasks[action.task], action.verb, &mark).await)
        };
        let mut outcomes = futures::stream::iter(marked).map(perform).buffered(AT_ONCE);
        while let Some((action, outcome)) = outcomes.next().await {
            progress.record(plan, action, outcome, Timestamp::now());
        }
    }
}
