//! Kubernetes' envelope around a list of objects.

use serde::Serialize;
use serde_json::{Value, json};

#[derive(Serialize)]
pub struct List<T> {
    metadata: Value,
    items: Vec<T>,
}

impl<T> List<T> {
    /// The list's version is the newest of `versions`, so a watch from there misses nothing.
    pub fn new<'a>(items: Vec<T>, versions: impl IntoIterator<Item = &'a str>) -> Self {
        let newest = versions.into_iter().map(version).max().unwrap_or_default();
        Self { metadata: json!({ "resourceVersion": newest.to_string() }), items }
    }
}

pub fn version(resource_version: &str) -> u64 {
    resource_version.parse().unwrap_or_default()
}
