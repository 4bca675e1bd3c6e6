//! Reasons not to prune an object that has left an application's sources.

use std::sync::Arc;

use engine::sync::Extra;
use manifest::Key;
use model::{Application, Stored, names};
use source::{Cache, same_repository};

use crate::Controller;
use crate::desired::{Desired, Target};
use crate::pass::releases::{Adopted, Releases};
use crate::schedule::apps::Ask;
use crate::schedule::lane::Urgency;
use crate::scope::Scope;

impl Controller {
    pub(crate) async fn hold_prunes(&self, scope: &Scope, target: &Target, releases: &Releases, extras: &mut [Extra]) {
        let adopted = releases.adopted.as_ref().filter(|adopted| adopted.revisions == target.revisions());
        for extra in extras.iter_mut() {
            let in_use = || target.desired.rendered().iter().any(|wanted| wanted.key.namespace == extra.key.name);
            extra.hold = if scope.runs_on(&extra.key) {
                Some("Plumb itself runs on it".into())
            } else if extra.key.is("", "Namespace") && in_use() {
                Some("the application still has objects in it".into())
            } else if adopted.is_some_and(|adopted| !adopted.prunes.contains(&Adopted::digest(&extra.key))) {
                Some("Argo CD still wanted it at this revision, so the two may render differently; any new commit lifts the hold".into())
            } else {
                None
            };
        }
        for neighbour in self.neighbours(scope) {
            if extras.iter().all(|extra| extra.hold.is_some()) {
                break;
            }
            let Some(desired) = self.desired_of(&neighbour, target).await else { continue };
            for extra in extras.iter_mut().filter(|extra| extra.hold.is_none() && desired.wants(&extra.key)) {
                extra.hold =
                    Some(format!("it has moved to the application {}, which has yet to sync", neighbour.metadata.name));
                self.apps.wake(&neighbour.id(), Ask::look(target.looked, Urgency::Changed));
            }
        }
    }

    /// The other applications that share a repository and a cluster with this one.
    fn neighbours(&self, scope: &Scope) -> Vec<Arc<Application>> {
        let shares_repository = |other: &Application| {
            let mine = scope.app.spec.all_sources();
            other.spec.all_sources().iter().any(|source| {
                mine.iter()
                    .any(|own| own.repo_url == source.repo_url || same_repository(&own.repo_url, &source.repo_url))
            })
        };
        let shares_cluster = |other: &Application| {
            self.store.cluster(&other.spec.destination).is_ok_and(|cluster| cluster.server == scope.cluster.server)
        };
        let mut all = self.store.all::<Application>();
        all.retain(|other| {
            other.id() != scope.app.id()
                && !other.metadata.is_deleting()
                && shares_repository(other)
                && shares_cluster(other)
        });
        all
    }

    /// What a neighbour wants as of `target`'s look at the repository, or last wanted if that does not render.
    async fn desired_of(&self, app: &Arc<Application>, target: &Target) -> Option<Arc<Desired>> {
        let (cell, sources) = (self.apps.get(&app.id())?, app.spec.all_sources());
        let known = cell.published.lock().last_good.clone();
        if let Some(known) = known.as_ref().filter(|known| known.looked >= target.looked && known.sources == sources) {
            return Some(known.desired.clone());
        }
        let known = known.map(|known| known.desired.clone());
        let render = async {
            let (scope, _) = self.scope(app).await.ok()?;
            let pins = self.resolve(&scope, sources, target.looked).await.ok()?;
            let desired =
                self.desired(&scope, (sources, &pins), known.as_ref(), (Cache::Use, Urgency::Changed)).await.ok()?;
            let found = Target { sources: sources.to_vec(), pins, desired: desired.clone(), looked: target.looked };
            cell.published.lock().last_good = Some(Arc::new(found));
            Some(desired)
        };
        Box::pin(render).await.or(known)
    }
}

impl Scope {
    /// Whether deleting the object would take away Plumb's own kinds, settings or namespace.
    pub fn runs_on(&self, key: &Key) -> bool {
        const SETTINGS: [&str; 10] = [
            names::SETTINGS,
            names::PARAMETERS,
            names::RBAC_SETTINGS,
            names::SERVER_SECRET,
            names::KNOWN_HOSTS,
            names::TLS_CERTIFICATES,
            names::GPG_KEYS,
            "argocd-server-tls",
            "argocd-notifications-cm",
            "argocd-notifications-secret",
        ];
        let own_kind = |plural| key.name == format!("{plural}.{}", model::GROUP);
        self.cluster.is_in_cluster()
            && match (key.group.as_str(), key.kind.as_str()) {
                ("", "Namespace") => key.name == self.home_namespace,
                ("", "ConfigMap" | "Secret") => {
                    key.namespace == self.home_namespace && SETTINGS.contains(&key.name.as_str())
                }
                _ => {
                    key.is_crd()
                        && [Application::PLURAL, model::AppProject::PLURAL, model::ApplicationSet::PLURAL]
                            .into_iter()
                            .any(own_kind)
                }
            }
    }
}
