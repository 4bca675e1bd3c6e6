//! Kubernetes' envelope around a list of objects.

use serde_json::{Value, json};

/// The list's version is the newest of `versions`, so a watch from there misses nothing.
pub fn metadata<'a>(versions: impl IntoIterator<Item = &'a str>) -> Value {
    let newest = versions.into_iter().map(version).max().unwrap_or_default();
    json!({ "resourceVersion": newest.to_string() })
}

pub fn version(resource_version: &str) -> u64 {
    resource_version.parse().unwrap_or_default()
}
