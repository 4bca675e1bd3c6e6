//! What is asked of each Git server and registry, with Argo CD's labels and buckets.

use std::time::Instant;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;

use crate::remote::Remote;

const BUCKETS: [f64; 8] = [0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 10.0, 20.0];

type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, Counter>;
type Histograms = Family<Labels, Histogram, fn() -> Histogram>;

pub struct Metrics {
    pub(crate) git: GitMetrics,
    /// By `repo` and `request_type`.
    pub oci_requests: Counters,
    pub oci_seconds: Histograms,
    oci_failures: [Counters; 5],
}

pub struct GitMetrics {
    /// By `repo` and `request_type`.
    pub requests: Counters,
    pub seconds: Histograms,
    /// By `repo`.
    pub failed_looks: Counters,
    pub failed_fetches: Counters,
}

#[derive(Clone, Copy)]
pub enum Asked {
    Refs,
    Fetch,
    /// The rest are asked of a registry.
    Ping,
    Tags,
    Digest,
    Manifest,
    Blob,
}

fn histograms() -> Histograms {
    Family::new_with_constructor(|| Histogram::new(BUCKETS))
}

impl Default for GitMetrics {
    fn default() -> Self {
        let (requests, failed_looks, failed_fetches) = Default::default();
        Self { requests, seconds: histograms(), failed_looks, failed_fetches }
    }
}

impl Default for Metrics {
    fn default() -> Self {
        let (git, oci_requests, oci_failures) = Default::default();
        Self { git, oci_requests, oci_seconds: histograms(), oci_failures }
    }
}

impl Metrics {
    /// By `repo`.
    pub fn failures(&self, asked: Asked) -> &Counters {
        match asked {
            Asked::Refs => &self.git.failed_looks,
            Asked::Fetch => &self.git.failed_fetches,
            _ => &self.oci_failures[asked as usize - Asked::Ping as usize],
        }
    }

    pub(crate) async fn observe<T, E>(
        &self,
        remote: &Remote,
        asked: Asked,
        request: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let (started, result) = (Instant::now(), request.await);
        let (git, oci) = ((&self.git.requests, &self.git.seconds), (&self.oci_requests, &self.oci_seconds));
        let ((requests, seconds), request_type) = match asked {
            Asked::Refs => (git, "ls-remote"),
            Asked::Fetch => (git, "fetch"),
            Asked::Ping => (oci, "test-repo"),
            Asked::Tags => (oci, "get-tags"),
            Asked::Digest => (oci, "resolve-revision"),
            Asked::Manifest => (oci, "digest-metadata"),
            Asked::Blob => (oci, "extract"),
        };
        let mut labels = vec![("repo", remote.to_string())];
        self.failures(asked).get_or_create(&labels).inc_by(result.is_err().into());
        labels.push(("request_type", request_type.into()));
        requests.get_or_create(&labels).inc();
        seconds.get_or_create(&labels).observe(started.elapsed().as_secs_f64());
        result
    }
}
