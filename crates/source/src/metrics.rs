//! What is asked of each Git server and registry, with Argo CD's labels and buckets.

use std::time::Instant;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;

use crate::remote::Remote;

const BUCKETS: [f64; 8] = [0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 10.0, 20.0];

type Labels = Vec<(&'static str, String)>;

#[derive(Default)]
pub struct Metrics {
    pub git: Requests,
    pub oci: Requests,
    failures: [Family<Labels, Counter>; 7],
}

/// By `repo` and `request_type`.
pub struct Requests {
    pub count: Family<Labels, Counter>,
    pub seconds: Family<Labels, Histogram, fn() -> Histogram>,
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

impl Default for Requests {
    fn default() -> Self {
        Self { count: Family::default(), seconds: Family::new_with_constructor(|| Histogram::new(BUCKETS)) }
    }
}

impl Metrics {
    /// By `repo`.
    pub fn failures(&self, asked: Asked) -> &Family<Labels, Counter> {
        &self.failures[asked as usize]
    }

    pub(crate) async fn observe<T, E>(
        &self,
        remote: &Remote,
        asked: Asked,
        request: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let (started, result) = (Instant::now(), request.await);
        let (requests, request_type) = match asked {
            Asked::Refs => (&self.git, "ls-remote"),
            Asked::Fetch => (&self.git, "fetch"),
            Asked::Ping => (&self.oci, "test-repo"),
            Asked::Tags => (&self.oci, "get-tags"),
            Asked::Digest => (&self.oci, "resolve-revision"),
            Asked::Manifest => (&self.oci, "digest-metadata"),
            Asked::Blob => (&self.oci, "extract"),
        };
        let mut labels = vec![("repo", remote.to_string())];
        self.failures(asked).get_or_create(&labels).inc_by(result.is_err().into());
        labels.push(("request_type", request_type.into()));
        requests.count.get_or_create(&labels).inc();
        requests.seconds.get_or_create(&labels).observe(started.elapsed().as_secs_f64());
        result
    }
}
