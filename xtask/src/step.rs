//! Running a program in the workspace, as one step of a task.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};
use testkit::tools::{self, Group};

pub fn workspace() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

/// `args` are separated by spaces.
pub fn cargo(args: &str) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(args.split(' ')).current_dir(workspace());
    // The build script of `api` builds the web UI with the npm on PATH.
    cargo.env("PATH", tools::search_path(&[Group::Node]));
    // `cargo run` describes xtask in these, and a build script that watches them would rebuild its dependents.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// The binary that was named, or else a release build of the checkout.
pub fn release_binary(named: Option<&Path>) -> anyhow::Result<PathBuf> {
    if let Some(binary) = named {
        return binary.canonicalize().with_context(|| format!("looking for {}", binary.display()));
    }
    step("Building Plumb", &mut cargo("build --locked --release --package plumb"))?;
    Ok(env::current_exe()?.with_file_name("..").join("release/plumb"))
}

pub fn step(title: &str, command: &mut Command) -> anyhow::Result<()> {
    eprintln!("==> {title}");
    let status = command.status().with_context(|| format!("starting {}", command.get_program().display()))?;
    ensure!(status.success(), "{title} failed ({status})");
    Ok(())
}
