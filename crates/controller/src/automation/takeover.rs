//! Pauses the application with which Argo CD manages itself: syncing it would start Argo CD again, and so stop Plumb.

use manifest::Object;
use model::{Pause, Time, names};

use crate::desired::Desired;
use crate::pass::Pass;

const REASON: &str = "it deploys Argo CD's controllers, which cannot run beside Plumb; \
    remove them from its sources, or give them no replicas there, before you resume it";

/// Whether applying the object to Plumb's own cluster would start one of Argo CD's controllers in `home`.
pub fn starts_argo_cd(object: &Object, home: &str) -> bool {
    is_workload_in(&object.key(), home) && replicas::is_argo_cd_controller(object) && object.0["spec"]["replicas"] != 0
}

fn is_workload_in(key: &manifest::Key, namespace: &str) -> bool {
    key.namespace == namespace && (key.is("apps", "Deployment") || key.is("apps", "StatefulSet"))
}

impl Pass {
    /// Returns whether the application is that one.
    pub(crate) fn pause_if_it_starts_argo_cd(&mut self, desired: &Desired) -> bool {
        let (scope, now) = (&self.scope, Time::now());
        let mut workloads =
            desired.rendered().iter().filter(|wanted| is_workload_in(&wanted.key, &scope.home_namespace));
        let starts = scope.cluster.is_in_cluster()
            && workloads.any(|wanted| starts_argo_cd(&wanted.object(), &scope.home_namespace));
        if starts && scope.app.pause(now).is_none() {
            let pause = Pause { by: "Plumb".into(), reason: REASON.into(), since: Some(now), until: None };
            self.draft.annotations.insert(names::PAUSED.into(), serde_json::to_string(&pause).unwrap_or_default());
            // The next pass reports the pause.
            self.wake_at(now.timestamp());
        }
        starts
    }
}
