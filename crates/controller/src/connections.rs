//! One connection and live cache for each destination cluster, made when first needed.

use std::collections::HashMap;
use std::sync::Arc;

use cluster::live::{Catalog, Change, Live, Observer, Reach};
use cluster::{Credentials, Writer};
use manifest::{Digest, GroupKind, Object};
use model::cluster::Cluster;
use model::secret::Secret;
use model::{Health, ResourceNode};
use parking_lot::Mutex;
use replicas::Duty;
use source::Capabilities;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::schedule::apps::{Apps, Ask, topic};
use crate::schedule::lane::{Lane, Urgency};
use crate::{Config, Controller};

pub struct Connection {
    pub live: Arc<Live>,
    pub writer: Writer,
    pub(crate) lane: Arc<Lane>,
    /// Of the credentials and settings that it was made with.
    basis: Digest,
    /// With the digest of the catalog that they are from.
    capabilities: Mutex<(Digest, Arc<Capabilities>)>,
    _watches: DropGuard,
}

impl Connection {
    /// One copy serves all the cluster's applications.
    pub(crate) fn capabilities(&self, catalog: &Catalog) -> Arc<Capabilities> {
        let mut known = self.capabilities.lock();
        if known.0 != catalog.digest {
            let (kube_version, api_versions) = (catalog.discovery.git_version.clone(), catalog.api_versions.clone());
            *known = (catalog.digest, Arc::new(Capabilities { kube_version, api_versions }));
        }
        known.1.clone()
    }
}

pub(crate) struct Connections {
    pub home: Credentials,
    apps: Arc<Apps>,
    by_server: Mutex<HashMap<String, Arc<Connection>>>,
    stop: CancellationToken,
}

impl Connections {
    pub fn new(home: Credentials, apps: Arc<Apps>, stop: CancellationToken) -> Self {
        Self { home, apps, by_server: Mutex::default(), stop }
    }

    pub fn all(&self) -> Vec<(String, Arc<Connection>)> {
        self.by_server.lock().iter().map(|(server, connection)| (server.clone(), connection.clone())).collect()
    }

    pub fn has_waiters(&self) -> bool {
        self.by_server.lock().values().any(|connection| connection.lane.waiting() > 0)
    }
}

impl Controller {
    /// Sends no request yet.
    pub async fn connect(&self, cluster: &Cluster) -> Result<Arc<Connection>, cluster::Error> {
        let (config, connections) = (self.config(), &self.connections);
        let secret = self.store.named::<Secret>(&cluster.secret_name);
        let fields = ["config", "namespaces", "clusterResources"]
            .map(|key| secret.as_ref().and_then(|secret| secret.expose(key)));
        let basis = Digest::of(
            fields.iter().map(|field| field.unwrap_or_default().as_bytes()).chain([config.live_digest.as_ref()]),
        );
        let current = |known: Option<&Arc<Connection>>| known.filter(|known| known.basis == basis).cloned();
        if let Some(connection) = current(connections.by_server.lock().get(&cluster.server)) {
            return Ok(connection);
        }
        let (replicas, duty) = (self.replicas.get().cloned(), Duty::Cluster(cluster.server.clone()));
        let writer = Writer::new(connections.home.for_destination(cluster).await?).unless(move || {
            let holds = replicas.as_ref().is_some_and(|replicas| replicas.holds(&duty));
            (!holds).then(|| format!("this replica does not hold the Lease for {duty} at the moment"))
        });
        let mut by_server = connections.by_server.lock();
        Ok(current(by_server.get(&cluster.server)).unwrap_or_else(|| {
            let reach = Reach { namespaces: cluster.namespaces.clone(), cluster_scoped: cluster.cluster_resources };
            let observer = Watchman { server: cluster.server.clone(), config, apps: connections.apps.clone() };
            let stop = connections.stop.child_token();
            let live = Live::start(writer.reader().clone(), reach, observer, stop.clone());
            let (lane, capabilities) = Default::default();
            let connection =
                Arc::new(Connection { live, writer, lane, basis, capabilities, _watches: stop.drop_guard() });
            by_server.insert(cluster.server.clone(), connection.clone());
            connection
        }))
    }

    /// The connection to a cluster, if any application has needed one.
    pub fn connected(&self, server: &str) -> Option<Arc<Connection>> {
        self.connections.by_server.lock().get(server).cloned()
    }

    /// Drops a cluster's live cache, so that everything is listed again.
    pub fn reconnect(&self, server: &str) {
        self.connections.by_server.lock().remove(server);
        self.apps.wake_all(Ask::default());
    }

    /// A cluster that comes back from another replica is listed afresh: a cache that lags would not show its hooks.
    pub(crate) fn drop_unused_connections(&self) {
        let mut registered = self.store.clusters().to_vec();
        if let Some(replicas) = self.replicas.get() {
            registered.retain(|cluster| replicas.held_elsewhere(&Duty::Cluster(cluster.server.clone())).is_none());
        }
        self.connections
            .by_server
            .lock()
            .retain(|server, _| registered.iter().any(|cluster| cluster.server == *server));
    }
}

struct Watchman {
    server: String,
    config: Arc<Config>,
    apps: Arc<Apps>,
}

impl Observer for Watchman {
    fn owner<'a>(&self, object: &'a Object) -> Option<&'a str> {
        self.config.tracking.owner(object)
    }

    fn node(&self, object: &Object) -> ResourceNode {
        self.config.node(object)
    }

    fn health(&self, object: &Object) -> Option<Health> {
        let health = &self.config.health;
        // A user's script may run to its time limit, which must not stall the other tasks of this thread.
        if health.is_scripted(&object.group_kind()) {
            tokio::task::block_in_place(|| health.assess(object))
        } else {
            health.assess(object)
        }
    }

    fn excludes(&self, kind: &GroupKind) -> bool {
        self.config.filter.excludes(kind, &self.server)
    }

    fn changed(&self, change: &Change) {
        self.apps.live_changed(&self.server, change);
    }

    fn served_kinds_changed(&self) {
        self.apps.wake_interested(&self.server, &topic::kinds(), Ask::compare(Urgency::Changed));
    }

    fn watch_changed(&self) {
        self.apps.wake_all(Ask::default());
    }
}
