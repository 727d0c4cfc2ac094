//! The project's checks and benchmarks, run as `cargo xtask`.

mod ci;
mod layers;
mod shell;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Every check that needs only Rust and a C compiler
    Ci,
    /// Check that each crate depends only on the layers below it
    Layers,
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Ci => ci::run_all(),
        Task::Layers => layers::check(),
    }
}
