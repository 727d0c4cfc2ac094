//! One module for each command or pair of commands.

mod attend;
mod demo;
mod doctor;
#[cfg(feature = "postgres")]
mod fleet;
mod reports;
mod resume_line;
mod run;

use clap::CommandFactory;

use crate::args::{Cli, Command, Sources};
use crate::exit::{Exit, Failure};
use crate::state::State;
use crate::view;

pub(crate) async fn dispatch(Cli { command, sources }: Cli) -> Result<Exit, Failure> {
    let sources = &sources;
    match &command {
        Command::Run(args) => {
            let exit =
                with_state(sources, async |state| run::run(args, sources, state).await).await;
            exit.map_err(|failure| failure.of(args.mission.session.as_ref()))
        }
        Command::Resume(args) => {
            let exit =
                with_state(sources, async |state| run::resume(args, sources, state).await).await;
            exit.map_err(|failure| failure.of(Some(&args.id)))
        }
        Command::Usage(args) => reports::usage(args, &State::open(sources).await?).await,
        Command::Show(args) => reports::show(args, &State::open(sources).await?).await,
        Command::Sessions(args) => reports::list(args, &State::open(sources).await?).await,
        Command::Doctor(args) => doctor::doctor(args, sources).await,
        #[cfg(feature = "postgres")]
        Command::Submit(args) => fleet::submit(args, sources).await,
        #[cfg(feature = "postgres")]
        Command::Worker(args) => fleet::worker(args, sources).await,
        Command::Demo => demo::demo().await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "tole", &mut script);
            view::print(&String::from_utf8_lossy(&script)).map(|()| Exit::Done)
        }
    }
}

async fn with_state(
    sources: &Sources,
    work: impl AsyncFnOnce(&State) -> Result<Exit, Failure>,
) -> Result<Exit, Failure> {
    let state = State::open(sources).await?;
    let exit = work(&state).await;
    state.close().await;
    exit
}
