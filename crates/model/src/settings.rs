//! The keys of `argocd-cm`. Each part of Plumb reads its own keys through this type.

use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::{StringMap, parse_duration};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    data: StringMap,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{key} in argocd-cm: {problem}")]
pub struct BadSetting {
    pub key: String,
    pub problem: String,
}

impl BadSetting {
    pub fn new(key: &str, problem: impl ToString) -> Self {
        Self { key: key.into(), problem: problem.to_string() }
    }
}

impl Settings {
    pub fn new(data: StringMap) -> Self {
        Self { data }
    }

    pub fn data(&self) -> &StringMap {
        &self.data
    }

    /// A blank value counts as absent.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.data.get(key).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>, BadSetting> {
        self.parse(key, |text| text.to_lowercase().parse().map_err(|_| format!("{text:?} is neither true nor false")))
    }

    pub fn number(&self, key: &str) -> Result<Option<u64>, BadSetting> {
        self.parse(key, |text| text.parse().map_err(|_| format!("{text:?} is not a whole number")))
    }

    pub fn duration(&self, key: &str) -> Result<Option<Duration>, BadSetting> {
        self.parse(key, parse_duration)
    }

    /// A value that is itself YAML. One with nothing but comments counts as absent.
    pub fn yaml<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, BadSetting> {
        let Some(text) = self.data.get(key) else { return Ok(None) };
        let value = manifest::yaml::first(text.as_bytes()).map_err(|error| BadSetting::new(key, error))?;
        serde_path_to_error::deserialize(value).map_err(|error| BadSetting::new(key, error))
    }

    /// The keys that start with `prefix`, each without it, and their values.
    pub fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.data.iter().filter_map(move |(key, value)| Some((key.strip_prefix(prefix)?, value.as_str())))
    }

    fn parse<T, E: ToString>(&self, key: &str, parse: impl Fn(&str) -> Result<T, E>) -> Result<Option<T>, BadSetting> {
        self.text(key).map(parse).transpose().map_err(|problem| BadSetting::new(key, problem))
    }
}

impl<'a> FromIterator<(&'a str, &'a str)> for Settings {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a str)>>(pairs: I) -> Self {
        Self::new(pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

/// The trimmed, non-empty items of `a, b,c`.
pub fn comma_list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(text: &str) -> Result<Option<Value>, BadSetting> {
        Settings::from_iter([("key", text)]).yaml("key")
    }

    #[test]
    fn a_setting_is_yaml_as_a_manifest_is_and_its_errors_quote_nothing() {
        assert_eq!(read("\u{feff}---\r\na: 1\r\na: yes\r\n---\r\n"), Ok(Some(json!({ "a": true }))));
        assert_eq!(read("# nothing yet\n"), Ok(None));
        let error = read("clientSecret: hunter2\n name: [").unwrap_err().to_string();
        assert!(error.starts_with("key in argocd-cm: line 2") && !error.contains("hunter2"), "{error}");
    }
}
