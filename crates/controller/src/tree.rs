//! An application's resource tree and the health of its objects, straight from the live cache.

use std::sync::Arc;

use cluster::live::{Entry, Live};
use engine::health::with_cause;
use model::names::condition;
use model::{Application, Condition, Health, HealthStatus, Id, ResourceNode, ResourceRef, ResourceTree, Stored};

use crate::pass::report::{key_of, listing};
use crate::schedule::apps::Ask;
use crate::schedule::lane::Urgency;
use crate::scope::Scope;
use crate::{Config, Controller};

impl Controller {
    /// Waits for the application's first pass, if there has been none.
    pub async fn tree(&self, app: &Arc<Application>) -> ResourceTree {
        if self.apps.get(&app.id()).is_none_or(|cell| cell.published.lock().target.is_none()) {
            self.await_pass(&app.id(), Ask::compare(Urgency::Asked)).await;
        }
        let Some((live, roots)) = self.roots(&app.id()) else { return ResourceTree::default() };
        let config = self.config();
        let mut nodes: Vec<_> =
            roots.iter().chain(&live.descendants(&roots)).map(|entry| node(&config, &live, entry)).collect();
        nodes.extend(claims(&config, &live, &roots));
        let scope = self.scope(app).await.ok().map(|(scope, _)| scope);
        let orphans = scope.map(|scope| scope.orphans(&roots)).unwrap_or_default();
        let orphaned_nodes =
            orphans.iter().chain(&live.descendants(&orphans)).map(|entry| node(&config, &live, entry)).collect();
        ResourceTree { nodes, orphaned_nodes }
    }

    /// Fills in `status.resources[].health`, which API replies have and the stored object does not.
    pub fn add_resource_health(&self, app: &mut Application) {
        let Some((live, roots)) = self.roots(&app.id()) else { return };
        let roots: std::collections::HashMap<_, _> = roots.iter().map(|entry| (&*entry.key, entry)).collect();
        for resource in &mut app.status.resources {
            resource.health = match roots.get(&key_of(resource)) {
                Some(entry) => health(&live, entry),
                None => Some(Health::new(HealthStatus::Missing, "")).filter(|_| !resource.hook),
            };
        }
    }

    fn roots(&self, id: &Id) -> Option<(Arc<Live>, Vec<Arc<Entry>>)> {
        let (server, keys) = self.apps.get(id)?.published.lock().roots.clone()?;
        let live = self.connected(&server)?.live.clone();
        let entries = keys.iter().filter_map(|key| live.entry(key)).collect();
        Some((live, entries))
    }
}

/// An unhealthy object's message carries the deepest cause.
fn health(live: &Live, entry: &Arc<Entry>) -> Option<Health> {
    let own = entry.health()?.clone();
    if own.status == HealthStatus::Healthy {
        return Some(own);
    }
    let bare = |below: &Arc<Entry>| ResourceNode { health: below.health().cloned(), ..bare_node(below) };
    Some(with_cause(own, &live.descendants(std::slice::from_ref(entry)).iter().map(bare).collect::<Vec<_>>()))
}

fn node(config: &Config, live: &Live, entry: &Arc<Entry>) -> ResourceNode {
    let described = entry.node().or_else(|| Some(config.node(&entry.object()?))).unwrap_or_else(|| {
        let catalog = live.last_catalog();
        let version =
            catalog.and_then(|catalog| Some(catalog.discovery.preferred(&entry.key.group_kind())?.version.clone()));
        ResourceNode { version: version.unwrap_or_default(), ..bare_node(entry) }
    });
    ResourceNode { health: health(live, entry), ..described }
}

fn bare_node(entry: &Entry) -> ResourceNode {
    let manifest::Key { group, kind, namespace, name } = (*entry.key).clone();
    ResourceNode { group, kind, namespace, name, uid: entry.uid.to_string(), ..ResourceNode::default() }
}

/// The claims that a StatefulSet made, which do not name it as their owner.
fn claims(config: &Config, live: &Live, roots: &[Arc<Entry>]) -> Vec<ResourceNode> {
    let mut nodes = Vec::new();
    for set in roots.iter().filter(|root| root.key.is("apps", "StatefulSet")).filter_map(|root| root.object()) {
        let ResourceNode { group, version, kind, namespace, name, uid, .. } = config.node(&set);
        let parent = ResourceRef { group, version, kind, namespace, name, uid };
        let mut claims = live.strays(set.namespace());
        claims.retain(|claim| {
            claim.key.is("", "PersistentVolumeClaim") && engine::node::made_claim(&set, &claim.key.name)
        });
        nodes.extend(
            claims.iter().map(|claim| ResourceNode { parent_refs: vec![parent.clone()], ..node(config, live, claim) }),
        );
    }
    nodes
}

impl Scope {
    /// What is in the destination namespace and belongs to no application, if the project asks.
    pub fn orphans(&self, roots: &[Arc<Entry>]) -> Vec<Arc<Entry>> {
        let namespace = &self.app.spec.destination.namespace;
        if !self.policy.monitors_orphans() || namespace.is_empty() {
            return Vec::new();
        }
        let sets: Vec<_> =
            roots.iter().filter(|root| root.key.is("apps", "StatefulSet")).filter_map(|root| root.object()).collect();
        let is_claim = |key: &manifest::Key| {
            key.is("", "PersistentVolumeClaim") && sets.iter().any(|set| engine::node::made_claim(set, &key.name))
        };
        let mut strays = self.live.strays(namespace);
        strays.retain(|stray| {
            let key = &stray.key;
            self.policy.is_orphan_candidate(key)
                && !self.is_self(key)
                && !is_claim(key)
                && roots.iter().all(|root| root.key != *key)
        });
        strays
    }

    pub fn orphan_warning(&self, orphans: &[Arc<Entry>]) -> Option<Condition> {
        let orphans = self.policy.warns_of_orphans().then_some(orphans)?;
        let lead = format!("Application has {} orphaned resources", orphans.len());
        listing(condition::ORPHANED_RESOURCE, &lead, orphans.iter().map(|orphan| orphan.key.to_string()).collect())
    }
}
