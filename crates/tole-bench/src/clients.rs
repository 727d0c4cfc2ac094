//! The programs under test, and how each is built.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use xtask::cargo_in;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
pub enum Client {
    Tole,
    Floor,
    AsyncOpenai,
    Toolnexus,
    Genai,
    Rig,
    #[value(name = "tole-core-0.9")]
    OtherToleCore,
    Curl,
}

impl Client {
    pub const LIBRARIES: [Self; 7] = [
        Self::Tole,
        Self::Floor,
        Self::AsyncOpenai,
        Self::Toolnexus,
        Self::Genai,
        Self::Rig,
        Self::OtherToleCore,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Tole => "tole",
            Self::Floor => "floor",
            Self::AsyncOpenai => "async-openai",
            Self::Toolnexus => "toolnexus",
            Self::Genai => "genai",
            Self::Rig => "rig",
            Self::OtherToleCore => "tole-core-0.9",
            Self::Curl => "curl",
        }
    }

    pub fn is_peer(self) -> bool {
        !matches!(self, Self::Tole | Self::Floor)
    }

    fn package(self) -> String {
        format!("bench-{}", self.name().replace('.', ""))
    }

    /// The clients that one `cargo build` makes together. Cargo merges their features, and rig and
    /// genai turn on serde_json's `preserve_order`, which would slow down any other.
    fn group(self) -> Vec<Self> {
        let groups: [&[Self]; 2] =
            [&[Self::AsyncOpenai, Self::Toolnexus, Self::OtherToleCore], &[Self::Genai, Self::Rig]];
        groups.iter().find(|group| group.contains(&self)).map_or(vec![self], |group| group.to_vec())
    }

    pub fn build(self) -> anyhow::Result<PathBuf> {
        let group: Vec<_> = self.group().into_iter().map(Self::package).collect();
        build(bench_folder(), &group, &self.package())
    }

    pub fn run_example(self) -> anyhow::Result<()> {
        let example = format!("{}_under_tole", self.name().replace('-', "_"));
        let mut run = cargo_in(bench_folder());
        run.args(["run", "--release", "--package", &self.package(), "--example", &example]);
        print!("{}", output(&mut run)?);
        Ok(())
    }

    /// Distinct crates in the library's tree of normal dependencies, itself included.
    pub fn count_crates(self) -> anyhow::Result<usize> {
        let (folder, package) = match self {
            Self::Tole => (repository(), "tole-core".to_owned()),
            _ => (bench_folder().to_owned(), self.package()),
        };
        let mut tree = cargo_in(&folder);
        tree.args([
            "tree",
            "--edges",
            "normal",
            "--prefix",
            "depth",
            "--no-dedupe",
            "--package",
            &package,
        ]);
        Ok(count_in_tree(&output(&mut tree)?, self == Self::Tole))
    }
}

/// Counts the whole tree, or only what lies under a client program's library dependencies.
fn count_in_tree(tree: &str, whole: bool) -> usize {
    const OF_THE_PROGRAM: [&str; 4] = ["anyhow", "bench-job", "futures-util", "serde_json"];
    let mut crates = BTreeSet::new();
    let mut counted = whole;
    for line in tree.lines() {
        let entry = line.trim_start_matches(|c: char| c.is_ascii_digit());
        let mut words = entry.split(' ');
        let (name, version) = (words.next().unwrap_or_default(), words.next());
        if line.strip_suffix(entry) == Some("1") {
            counted = whole || !OF_THE_PROGRAM.contains(&name);
        }
        if counted {
            crates.insert((name, version));
        }
    }
    crates.len()
}

/// The `tole` command, built as it is shipped.
pub fn build_command() -> anyhow::Result<PathBuf> {
    build(&repository(), &["tole-cli".to_owned()], "tole")
}

fn build(folder: &Path, packages: &[String], program: &str) -> anyhow::Result<PathBuf> {
    #[derive(Deserialize)]
    struct Message {
        executable: Option<PathBuf>,
    }
    let mut build = cargo_in(folder);
    build.args(["build", "--release", "--message-format=json-render-diagnostics"]);
    build.args(packages.iter().flat_map(|package| ["--package", package]));
    let messages = output(&mut build)?;
    let mut programs =
        messages.lines().filter_map(|line| serde_json::from_str::<Message>(line).ok()?.executable);
    programs
        .find(|path| path.ends_with(program))
        .with_context(|| format!("cargo built no `{program}`"))
}

/// What a command prints, if it succeeds.
pub fn output(command: &mut Command) -> anyhow::Result<String> {
    let program = command.get_program().display().to_string();
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot start {program}"))?;
    ensure!(output.status.success(), "{program} failed: {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

pub fn bench_folder() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn repository() -> PathBuf {
    bench_folder().join("../..")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_library_is_counted_without_the_program_round_it() {
        let tree = "0bench-x v0\n1bench-job v0\n2nix v1\n2tokio v1\n1x v1\n2tokio v1\n2syn v1\n3syn v2\n1serde_json v1";
        assert_eq!(super::count_in_tree(tree, false), 4);
        assert_eq!(super::count_in_tree(tree, true), 8);
    }
}
