//! What the controller counts, under Argo CD's names and labels.

use std::collections::BTreeMap;
use std::time::Duration;

use model::{Application, Id, OperationPhase, OperationState, Stored};
use parking_lot::Mutex;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;

/// Argo CD's buckets for `argocd_app_reconcile`, in seconds.
const PASS_BUCKETS: [f64; 7] = [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0];

type Labels = [(&'static str, String); 2];

pub struct Metrics {
    syncs: Mutex<BTreeMap<Id, Vec<(OperationPhase, Syncs)>>>,
    /// Of the applications whose projects look for orphans.
    orphans: Mutex<BTreeMap<Id, usize>>,
    /// By `namespace` and `dest_server`.
    pub passes: Family<Labels, Histogram, fn() -> Histogram>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Syncs {
    pub count: u64,
    pub took: Duration,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            syncs: Mutex::default(),
            orphans: Mutex::default(),
            passes: Family::new_with_constructor(|| Histogram::new(PASS_BUCKETS)),
        }
    }
}

impl Metrics {
    /// An application's finished operations since Plumb started, by how they ended.
    pub fn syncs(&self, id: &Id) -> Vec<(OperationPhase, Syncs)> {
        self.syncs.lock().get(id).cloned().unwrap_or_default()
    }

    pub fn orphans(&self, id: &Id) -> Option<usize> {
        self.orphans.lock().get(id).copied()
    }

    pub(crate) fn set_orphans(&self, id: &Id, count: Option<usize>) {
        match count {
            Some(count) => self.orphans.lock().insert(id.clone(), count),
            None => self.orphans.lock().remove(id),
        };
    }

    pub(crate) fn count_sync(&self, app: &Application, state: &OperationState) {
        let mut syncs = self.syncs.lock();
        let phases = syncs.entry(app.id()).or_default();
        let position = phases.iter().position(|(phase, _)| *phase == state.phase).unwrap_or_else(|| {
            phases.push((state.phase, Syncs::default()));
            phases.len() - 1
        });
        let (_, syncs) = &mut phases[position];
        syncs.count += 1;
        syncs.took += state.finished_at.unwrap_or_default().since(state.started_at);
    }

    pub(crate) fn time_pass(&self, app: &Application, took: Duration) {
        let server = source::without_password(&app.spec.destination.server);
        let labels = [("namespace", app.metadata.namespace.clone()), ("dest_server", server)];
        self.passes.get_or_create(&labels).observe(took.as_secs_f64());
    }

    pub(crate) fn forget(&self, id: &Id) {
        self.syncs.lock().remove(id);
        self.set_orphans(id, None);
    }
}
