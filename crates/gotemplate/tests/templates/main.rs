mod crypto;
mod embedding;
mod fuzzing;
mod helm;
mod limits;

use std::sync::LazyLock;

use gotemplate::{Error, Functions, MissingKey, Numbers, Template, Value};

static SPRIG: LazyLock<Functions> = LazyLock::new(Functions::sprig);

fn render(source: &str, data: &serde_json::Value, missing: MissingKey) -> Result<String, Error> {
    Template::parse(source, &SPRIG)?.execute(&Value::from_json(data, Numbers::Float), missing)
}
