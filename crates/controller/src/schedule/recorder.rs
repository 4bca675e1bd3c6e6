//! The queue of Kubernetes Events, which give way to syncs. The log has each at once.

use std::time::{Duration, Instant};

use store::Logged;
use tokio::sync::mpsc;

use crate::Controller;

const BACKLOG: usize = 8192;
/// How long an Event lets applications go first.
const PATIENCE: Duration = Duration::from_secs(30);
const RECHECK: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(crate) struct Events(mpsc::Sender<(Instant, Logged)>);

impl Events {
    /// Never waits: under overload an Event is lost, not a sync delayed.
    pub fn push(&self, event: Logged) {
        if let Err(mpsc::error::TrySendError::Full(_)) = self.0.try_send((Instant::now(), event)) {
            tracing::warn!("too many Events are waiting; the last one is only in this log");
        }
    }
}

impl Controller {
    /// The queue, and the task that empties it.
    pub(crate) fn recorder(&self) -> (Events, impl Future<Output = ()>) {
        let (sender, mut queued) = mpsc::channel::<(Instant, Logged)>(BACKLOG);
        let record = async move {
            while let Some((since, event)) = queued.recv().await {
                while since.elapsed() < PATIENCE && self.has_backlog() {
                    tokio::time::sleep(RECHECK).await;
                }
                self.store.keep(event).await;
            }
        };
        (Events(sender), record)
    }

    /// Whether any application waits for its turn to render or to sync.
    fn has_backlog(&self) -> bool {
        self.render_lanes.has_waiters() || self.connections.has_waiters()
    }
}
