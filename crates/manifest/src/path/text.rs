//! How a path is written, and read back.

use std::borrow::Cow;
use std::fmt::{self, Display, Write as _};

use serde_json::Value;

use super::{Path, Step};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0:?} is not the path of a field")]
pub struct BadPath(String);

fn in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

fn in_value(c: char) -> bool {
    in_name(c) || matches!(c, '.' | '/' | ':')
}

fn quoted_unless(plain: fn(char) -> bool, text: &str) -> Cow<'_, str> {
    if text.chars().all(plain) { text.into() } else { Value::from(text).to_string().into() }
}

/// The whole object is `.`.
impl Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        for step in &self.0 {
            match step {
                Step::Field(name) if !name.is_empty() && name.chars().all(in_name) => write!(text, ".{name}")?,
                Step::Field(name) => write!(text, "[{}]", Value::from(name.as_str()))?,
                Step::Index(index) => write!(text, "[{index}]")?,
                Step::Item(keys) => {
                    let pair =
                        |(k, v): &(String, String)| [quoted_unless(in_name, k), quoted_unless(in_value, v)].join("=");
                    write!(text, "[{}]", keys.iter().map(pair).collect::<Vec<_>>().join(","))?;
                }
            }
        }
        f.pad(if text.is_empty() { "." } else { text.strip_prefix('.').unwrap_or(&text) })
    }
}

impl std::str::FromStr for Path {
    type Err = BadPath;

    fn from_str(text: &str) -> Result<Self, BadPath> {
        let (mut rest, mut steps) = (text.strip_prefix('.').unwrap_or(text), Vec::new());
        while !rest.is_empty() {
            steps.push(read_step(&mut rest).ok_or_else(|| BadPath(text.into()))?);
        }
        Ok(Self(steps))
    }
}

fn read_step(rest: &mut &str) -> Option<Step> {
    if !eat(rest, '[') {
        eat(rest, '.');
        return read_word(rest, in_name).filter(|name| !name.is_empty()).map(Step::Field);
    }
    let mut keys = Vec::new();
    loop {
        let is_quoted = rest.starts_with('"');
        let key = read_word(rest, in_name)?;
        if keys.is_empty() && eat(rest, ']') {
            return if is_quoted { Some(Step::Field(key)) } else { key.parse().ok().map(Step::Index) };
        }
        eat(rest, '=').then_some(())?;
        keys.push((key, read_word(rest, in_value)?));
        if !eat(rest, ',') {
            return eat(rest, ']').then_some(Step::Item(keys));
        }
    }
}

fn read_word(rest: &mut &str, plain: fn(char) -> bool) -> Option<String> {
    let (word, length) = if rest.starts_with('"') {
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter();
        (stream.next()?.ok()?, stream.byte_offset())
    } else {
        let length = rest.find(|c| !plain(c)).unwrap_or(rest.len());
        (rest[..length].into(), length)
    };
    *rest = &rest[length..];
    Some(word)
}

fn eat(rest: &mut &str, c: char) -> bool {
    rest.strip_prefix(c).map(|after| *rest = after).is_some()
}

impl From<Path> for String {
    fn from(path: Path) -> Self {
        path.to_string()
    }
}

impl TryFrom<String> for Path {
    type Error = BadPath;

    fn try_from(text: String) -> Result<Self, BadPath> {
        text.parse()
    }
}
