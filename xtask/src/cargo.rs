//! Starting cargo from a program that cargo started.

use std::path::Path;
use std::process::Command;

/// A cargo command that runs in `folder`.
pub fn cargo_in(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(folder);
    // `cargo run` describes the running package in variables that ring's build script watches. Passed
    // on, they would rebuild all that depends on ring whenever this cargo and another took turns.
    let describes_package =
        |name: &String| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names.filter(describes_package).for_each(|name| _ = command.env_remove(name));
    command
}
