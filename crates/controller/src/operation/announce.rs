//! The Events and counts of an operation's start and end.

use model::OperationPhase;
use store::Event;

use super::{Run, revisions_of};
use crate::pass::Pass;
use crate::pass::draft::Draft;
use crate::schedule::worker::Worker;

impl Worker {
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
