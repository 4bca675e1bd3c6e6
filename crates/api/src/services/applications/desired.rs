//! What an application's sources render, alone or beside the live objects. The controller has redacted all of it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use controller::{Change, Inspected, Inspection, Proposal, Refresh};
use futures::TryStreamExt;
use manifest::{Key, Object};
use model::{Application, Stored};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use source::Local;

use super::client_diff::{Client, with_data_only};
use super::objects::Selection;
use super::revision_for_each_source;
use super::tree::{key_of_resource, missing};
use crate::call::{Call, Checked, Wanted};
use crate::protocol::Binary;
use crate::route::Incoming;
use crate::transport::Transport;
use crate::{Error, Result};

const MAX_UPLOAD: usize = 100_000_000;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Query {
    #[serde(flatten)]
    wanted: Wanted,
    revision: String,
    revisions: Vec<String>,
    source_positions: Vec<i64>,
    no_cache: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Part {
    query: Option<Heading>,
    chunk: Option<Chunk>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Heading {
    #[serde(flatten)]
    wanted: Wanted,
    checksum: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Chunk {
    chunk: Binary,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DiffQuery {
    app_name: String,
    app_namespace: String,
    project: String,
    live_resources: Vec<Item>,
    target_manifests: Vec<String>,
}

/// States are JSON inside strings.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Item {
    group: String,
    kind: String,
    namespace: String,
    name: String,
    target_state: String,
    live_state: String,
    normalized_live_state: String,
    predicted_live_state: String,
    resource_version: String,
    modified: bool,
}

impl Item {
    fn of(key: &Key) -> Self {
        let Key { group, kind, namespace, name } = key.clone();
        Self { group, kind, namespace, name, ..Self::default() }
    }

    fn key(&self) -> Key {
        Key::new(&self.group, &self.kind, &self.namespace, &self.name)
    }
}

fn text(object: Option<&Object>) -> String {
    object.map_or_else(|| "null".into(), |object| object.0.to_string())
}

pub async fn manifests(call: Call, query: Query) -> Result<Value> {
    let app = call.get::<Application>(&query.wanted)?;
    let revisions = revision_for_each_source(&app, &query.revision, &query.source_positions, &query.revisions)?;
    let not_before = Instant::now();
    if query.no_cache {
        app.controller().refresh(&app.id(), Refresh::Hard).await;
    }
    rendered(&call, &app, Proposal::Revisions { revisions, not_before }).await
}

pub async fn manifests_from_files(call: Call, mut parts: Incoming<Part>) -> Result<Value> {
    let heading = parts.try_next().await?.and_then(|part| part.query);
    let Heading { wanted, checksum } = heading.ok_or_else(|| Error::invalid("an upload must start with its query"))?;
    let (app, mut archive) = (call.get::<Application>(&wanted)?, Vec::new());
    while let Some(part) = parts.try_next().await? {
        archive.extend(part.chunk.unwrap_or_default().chunk.0);
        if archive.len() > MAX_UPLOAD {
            return Err(Error::too_large(format!("the upload is larger than {} MB", MAX_UPLOAD / 1_000_000)));
        }
    }
    if archive.is_empty() && call.transport() == Transport::GrpcWeb {
        return Err(Error::invalid(
            "no files arrived: argocd cannot upload over gRPC-web; drop --grpc-web or --server-side-generate",
        ));
    }
    let digest = ring::digest::digest(&ring::digest::SHA256, &archive);
    if digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect::<String>() != checksum.to_lowercase() {
        return Err(Error::invalid("the upload does not match its checksum"));
    }
    rendered(&call, &app, Proposal::Local(vec![Some(Local::Archive(archive.into()))])).await
}

/// The stock client prints an object that it would create whole, so that one goes to it without tracking marks.
async fn rendered(call: &Call, app: &Checked<Application>, proposal: Proposal) -> Result<Value> {
    let Inspection { objects, .. } = app.controller().render(&app.object, proposal).await?;
    let (live, config) = (live_keys(app), app.controller().config());
    let manifest = |Inspected { key, desired, change, .. }| {
        let mut object = with_data_only(desired?);
        if call.transport() != Transport::Rest && !live.contains(&key) && !matches!(change, Change::Hook(_)) {
            config.tracking.strip(&mut object);
        }
        Some(object.0.to_string())
    };
    Ok(json!({ "manifests": objects.into_iter().filter_map(manifest).collect::<Vec<_>>() }))
}

fn live_keys(app: &Checked<Application>) -> BTreeSet<Key> {
    let listed: BTreeSet<_> = app.status.resources.iter().map(key_of_resource).collect();
    &listed - &missing(app).iter().map(key_of_resource).collect()
}

pub async fn managed_resources(call: Call, selection: Selection) -> Result<Value> {
    let app = call.get::<Application>(&selection.wanted())?;
    let Inspection { mut objects, .. } = app.controller().inspect(&app.object, Proposal::Current).await?;
    objects.retain(|object| {
        selection.takes(&object.key)
            && match object.change {
                Change::Hook(_) => false,
                // The client would count it as a difference, and the status does not.
                Change::Delete { counts, .. } => counts || !selection.name.is_empty(),
                _ => true,
            }
    });
    let (client, config) = (Client::new(&app)?, app.controller().config());
    let item = |object: &Inspected| {
        let (target, normalized) = match call.transport() {
            Transport::Rest => client.plain_sides(object),
            Transport::Grpc | Transport::GrpcWeb => client.sides(object),
        };
        let mut live = object.live.clone();
        if let Some(live) = &mut live {
            super::supplied::redact_child(live, config.diff.masked_annotations());
        }
        Item {
            target_state: text(target.as_ref()),
            live_state: text(live.as_ref()),
            normalized_live_state: text(normalized.as_ref()),
            predicted_live_state: text(client.predicted(object).as_ref()),
            resource_version: live.as_ref().map(|live| live.resource_version().into()).unwrap_or_default(),
            modified: object.change != Change::None,
            ..Item::of(&object.key)
        }
    };
    Ok(json!({ "items": objects.iter().map(item).collect::<Vec<_>>() }))
}

/// The live side is never taken from the caller, and never that of an object that the application does not have.
pub async fn server_side_diff(call: Call, query: DiffQuery) -> Result<Value> {
    let app = call.get::<Application>(&Wanted {
        name: query.app_name,
        namespace: query.app_namespace,
        project: query.project,
    })?;
    let by_key = |inspection: Inspection| inspection.objects.into_iter().map(|object| (object.key.clone(), object));
    let mut inspected: BTreeMap<_, _> =
        by_key(app.controller().inspect(&app.object, Proposal::Current).await?).collect();
    let client = Client::new(&app)?;
    let (mut asked, mut proposed) = (Vec::new(), BTreeMap::new());
    for index in 0..query.target_manifests.len().max(query.live_resources.len()) {
        let manifest = query.target_manifests.get(index).filter(|text| !matches!(text.as_str(), "" | "null"));
        let target = manifest.map(|text| target(index, text, &app, &inspected)).transpose()?;
        let target = target.map(|target| client.bare(target));
        let Some(key) = target.as_ref().map(Object::key).or_else(|| query.live_resources.get(index).map(Item::key))
        else {
            continue;
        };
        // A Secret comes back masked, and to judge the caller's own values would let them guess the live ones.
        if let Some((target, current)) = target.as_ref().zip(inspected.get(&key))
            && !manifest::redact::is_secret(target)
            && client.sides(current).0.map(|desired| client.bare(desired)).as_ref() != Some(target)
        {
            proposed.insert(key.clone(), target.0.to_string());
        }
        asked.push((key, target));
    }
    if !proposed.is_empty() {
        let inspection =
            app.controller().inspect(&app.object, Proposal::Manifests(proposed.values().cloned().collect())).await?;
        inspected.extend(by_key(inspection).filter(|(key, _)| proposed.contains_key(key)));
    }
    let item = |(key, target): (Key, Option<Object>)| {
        let (live, predicted) = client.server_side(inspected.get(&key), target);
        let modified = live != predicted;
        (live.is_some() || modified).then(|| Item {
            live_state: text(live.as_ref()),
            target_state: text(predicted.as_ref()),
            modified,
            ..Item::of(&key)
        })
    };
    let items: Vec<_> = asked.into_iter().filter_map(item).collect();
    Ok(json!({ "modified": items.iter().any(|item| item.modified), "items": items }))
}

fn target(index: usize, text: &str, app: &Application, known: &BTreeMap<Key, Inspected>) -> Result<Object> {
    let object = Object::from_json(text.as_bytes()).ok().filter(|object| !object.kind().is_empty());
    let mut object =
        object.ok_or_else(|| Error::invalid(format!("targetManifests[{index}] is not a Kubernetes object in JSON")))?;
    let placed = Key { namespace: app.spec.destination.namespace.clone(), ..object.key() };
    if object.namespace().is_empty() && known.contains_key(&placed) {
        object.metadata_mut().insert("namespace".into(), placed.namespace.into());
    }
    Ok(object)
}
