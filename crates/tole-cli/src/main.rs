#![doc = include_str!("../README.md")]

mod agent;
mod args;
mod command_tool;
mod commands;
mod config;
mod exit;
mod logging;
mod signals;
mod state;
mod view;

use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;

use crate::args::Cli;
use crate::exit::{Exit, Failure};

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return exit::refuse_arguments(error).into(),
    };
    let json = cli.command.json();
    start(cli).unwrap_or_else(|failure| failure.report(json)).into()
}

fn start(cli: Cli) -> Result<Exit, Failure> {
    logging::start()?;
    let mut runtime = match cli.command {
        #[cfg(feature = "postgres")]
        args::Command::Worker(_) => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let runtime = runtime.enable_all().build().map_err(Failure::failed)?;
    let exit = runtime.block_on(commands::dispatch(cli));
    // Drops every task, which ends the child processes. A name lookup that hangs is left behind.
    runtime.shutdown_timeout(Duration::from_millis(500));
    exit
}
