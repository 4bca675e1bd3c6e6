//! An application's judgements, each good until the desired or the live content changes.

use std::collections::{HashMap, HashSet, hash_map};
use std::sync::Arc;

use cluster::live::Entry;
use engine::diff::Path;
use engine::options::SyncOptions;
use engine::sync::Rejection;
use manifest::{Digest, Object};
use parking_lot::Mutex;

use crate::Problem;
use crate::compare::judge::{Judgement, Subject};
use crate::compare::ledger::Ledger;
use crate::desired::{Desired, Wanted};
use crate::scope::Scope;

#[derive(Default)]
pub(crate) struct Judgements {
    rules: Digest,
    known: Mutex<HashMap<(Digest, SyncOptions), Known>>,
    ledger: Option<Arc<Ledger>>,
    /// After a hard refresh the ledger is only written.
    doubts_ledger: bool,
}

struct Known {
    live: Digest,
    unstable: bool,
    /// None for the usual one, [`Judgement::synced`].
    judgement: Option<Box<Judgement>>,
}

impl Judgements {
    pub fn new(ledger: Option<Arc<Ledger>>) -> Self {
        Self { ledger, ..Self::default() }
    }

    /// Every object will be judged anew.
    pub fn forget(&mut self) {
        self.known.get_mut().clear();
        self.doubts_ledger = true;
    }

    /// Forgets everything if the rules have changed, and otherwise what is no longer desired.
    pub fn keep<'a>(&mut self, scope: &Scope, desired: impl IntoIterator<Item = &'a Desired>) {
        let rules = Digest::of([scope.rules.digest(), scope.catalog.digest]);
        let objects = desired.into_iter().flat_map(|desired| &desired.objects).filter(|_| rules == self.rules);
        let wanted: HashSet<Digest> = objects.map(|wanted| wanted.digest).collect();
        self.known.get_mut().retain(|(digest, _), _| wanted.contains(digest));
        self.rules = rules;
    }

    pub fn get(&self, wanted: &Wanted, options: SyncOptions, unstable: &[Path], live: Digest) -> Option<Judgement> {
        let (mut known, unstable) = (self.known.lock(), !unstable.is_empty());
        let key = (wanted.digest, options);
        let known = match known.entry(key) {
            hash_map::Entry::Occupied(known) => known.into_mut(),
            hash_map::Entry::Vacant(place) => {
                let ledger = self.ledger.as_ref().filter(|_| !self.doubts_ledger)?;
                let inherited = Known { live, unstable, judgement: None };
                ledger.has(wanted.digest, self.seal(key, &inherited)).then(|| place.insert(inherited))?
            }
        };
        let known = Some(known).filter(|known| (known.live, known.unstable) == (live, unstable))?;
        Some(known.judgement.as_deref().cloned().unwrap_or_else(Judgement::synced))
    }

    /// A refusal can change with a policy, and what a custom kind drops with its CRD, so those are asked again.
    pub fn put(&self, wanted: &Wanted, options: SyncOptions, unstable: &[Path], live: Digest, judgement: &Judgement) {
        let lasting = match &judgement.refusal {
            None if judgement.dropped.is_empty() => true,
            None => manifest::is_built_in(&wanted.key.group),
            Some(refusal) => manifest::is_built_in(&wanted.key.group) && refusal.rejection == Some(Rejection::Invalid),
        };
        let usual = judgement.synced && judgement.refusal.is_none() && judgement.dropped.is_empty();
        let known =
            Known { live, unstable: !unstable.is_empty(), judgement: (!usual).then(|| judgement.clone().into()) };
        let key = (wanted.digest, options);
        if let Some(ledger) = &self.ledger {
            ledger.set(wanted.digest, usual.then(|| self.seal(key, &known)));
        }
        if lasting {
            self.known.lock().insert(key, known);
        }
    }

    /// The live content includes the object's UID, so a seal fits one object of one cluster.
    fn seal(&self, (desired, options): (Digest, SyncOptions), known: &Known) -> Digest {
        let rest = format!("{} {options:?} {}", env!("CARGO_PKG_VERSION"), known.unstable);
        Digest::of([self.rules.as_ref(), desired.as_ref(), known.live.as_ref(), rest.as_bytes()])
    }

    /// None if the object turns out to be gone.
    pub async fn judge(
        &self,
        scope: &Scope,
        (desired, wanted): (&Desired, &Wanted),
        entry: &Entry,
        options: SyncOptions,
    ) -> Result<Option<Judgement>, Problem> {
        let unstable = desired.unstable_fields(&wanted.key);
        if let Some(known) = entry.content().and_then(|live| self.get(wanted, options, unstable, live)) {
            return Ok(Some(known));
        }
        let subject = Subject::new(scope, wanted.object(), options, unstable).await?;
        let Some(live) = &subject.live else { return Ok(None) };
        let judgement = subject.judge(&subject.request()?).await;
        if let Some(content) = content_of(scope, live) {
            self.put(wanted, options, unstable, content, &judgement);
        }
        Ok(Some(judgement))
    }
}

/// The cache's digest of this very state of an object, whatever version of its kind the cache watches.
pub(crate) fn content_of(scope: &Scope, object: &Object) -> Option<Digest> {
    scope.live.entry(&object.key()).filter(|entry| entry.version == cluster::Version::of(object))?.content()
}
