//! `tole run` and `tole resume`.

use std::env;
use std::path::Path;

use tole_core::{Limits, Run, Session, SessionError, SessionId, SetupError, Status, TurnOptions};

use super::attend::{Ending, attend};
use super::resume_line::resume_line;
use crate::agent::{Agent, Plan};
use crate::args::{self, Mission, Sources, Watch};
use crate::config::{Config, given_path, has_unread_input, read_system_file, read_text};
use crate::exit::{Exit, Failure};
use crate::signals::Signals;
use crate::state::State;
use crate::view::note;

pub(super) async fn run(
    args: &args::Run,
    sources: &Sources,
    state: &State,
) -> Result<Exit, Failure> {
    let (prompt, options) = read_mission(&args.mission)?;
    let existing = match &args.mission.session {
        Some(id) => match Session::open(state.sessions(), id.clone()).await {
            Err(SessionError::NotFound(_)) => None,
            opened => Some(opened?),
        },
        None => None,
    };
    let id = args.mission.session.clone().unwrap_or_else(SessionId::generate);
    let job = Job { id, watch: &args.watch, sources, state, limits: options.limits };
    let resumes = |session: &Session| args.mission.ensure && session.has_prompt();
    let begin = |agent: &Agent, session: Session| {
        if resumes(&session) {
            return agent.client.resume(session, &agent.toolkit);
        }
        let run = agent.client.start(prompt, &agent.toolkit).session(session);
        options.system.into_iter().fold(run, Run::system)
    };
    match existing {
        Some(session) if resumes(&session) && is_done(&session) => job.repeat(session).await,
        Some(session) if !resumes(&session) && !session.takes_a_prompt() => {
            session.into_result().await;
            Err(unfinished(&job.id, sources))
        }
        existing => job.run(existing, begin).await,
    }
}

pub(super) async fn resume(
    args: &args::Resume,
    sources: &Sources,
    state: &State,
) -> Result<Exit, Failure> {
    let session = Session::open(state.sessions(), args.id.clone()).await?;
    let limits = args.limits.get();
    let job = Job { id: args.id.clone(), watch: &args.watch, sources, state, limits };
    if is_done(&session) && args.decision().is_none() {
        return job.repeat(session).await;
    }
    let go_on = |agent: &Agent, session| {
        let run = agent.client.resume(session, &agent.toolkit);
        match (args.decision(), &args.call) {
            (Some(decision), Some(call)) => run.decide_call(call, decision),
            (Some(decision), None) => run.decide(decision),
            (None, _) => run,
        }
    };
    job.run(Some(session), go_on).await
}

pub(super) fn read_mission(mission: &Mission) -> Result<(String, TurnOptions), Failure> {
    let prompt = match mission.prompt.as_str() {
        "-" => read_text(std::io::stdin(), "standard input")?,
        prompt => {
            if has_unread_input() {
                note(
                    "Standard input is not read. To send it, give `-` as the prompt, and instructions with --system.",
                );
            }
            prompt.to_owned()
        }
    };
    if prompt.trim().is_empty() {
        return Err(Failure::invalid(SetupError::EmptyPrompt));
    }
    let system = mission.system_file.as_deref().map(read_system_file).transpose()?;
    let system = system.or_else(|| mission.system.clone());
    Ok((prompt, TurnOptions { system, limits: mission.limits.get(), ..TurnOptions::default() }))
}

fn unfinished(id: &SessionId, sources: &Sources) -> Failure {
    Failure::invalid(format!(
        "session `{id}` has not finished its last prompt. Choose another name, or go on with\n  {}",
        resume_line(id, sources)
    ))
}

fn is_done(session: &Session) -> bool {
    session.status() == Some(&Status::Done)
}

struct Job<'a> {
    id: SessionId,
    watch: &'a Watch,
    sources: &'a Sources,
    state: &'a State,
    limits: Limits,
}

impl Job<'_> {
    /// Prints a finished session's result, which takes no provider.
    async fn repeat(&self, session: Session) -> Result<Exit, Failure> {
        let result =
            session.into_result().await.ok_or_else(|| unfinished(&self.id, self.sources))?;
        let ending = Ending { result, exit: Exit::Done, was_shown: false };
        ending.report(&self.id, self.watch, self.sources)
    }

    /// A new session is created last, so that no mistake leaves one behind.
    async fn run(
        &self,
        existing: Option<Session>,
        begin: impl FnOnce(&Agent, Session) -> Run,
    ) -> Result<Exit, Failure> {
        let signals = Signals::watch()?;
        let folder = match &existing {
            Some(session) if session.has_prompt() => session.working_dir().map(Path::to_owned),
            _ => Some(env::current_dir().map_err(|error| {
                Failure::invalid(format!("cannot tell the working directory: {error}"))
            })?),
        };
        let prepared = match signals.guard(self.prepare(folder.as_deref())).await {
            Ok(agent) => match self.check_tools(existing.as_ref(), &agent) {
                Ok(()) => Ok(agent),
                Err(failure) => {
                    agent.stop().await;
                    Err(failure)
                }
            },
            failed => failed,
        };
        let agent = match prepared {
            Ok(agent) => agent,
            Err(failure) => {
                if let Some(session) = existing {
                    session.into_result().await;
                }
                return Err(failure);
            }
        };
        let session = match existing {
            Some(session) if session.has_prompt() => session,
            empty => {
                // It is opened anew, to be given its working directory.
                if let Some(session) = empty {
                    session.into_result().await;
                }
                Session::create_or_open(self.state.sessions(), self.id.clone(), folder).await?
            }
        };
        let run = begin(&agent, session).limits(self.limits);
        let ending = attend(run, &self.id, self.watch, &signals).await;
        agent.stop().await;
        ending?.report(&self.id, self.watch, self.sources)
    }

    /// A forgotten `--config` must not let a mission finish without its tools.
    fn check_tools(&self, session: Option<&Session>, agent: &Agent) -> Result<(), Failure> {
        let unfinished = session.filter(|session| !session.takes_a_prompt());
        let missing =
            unfinished.map(|session| session.missing_tools(&agent.toolkit)).unwrap_or_default();
        if missing.is_empty()
            || given_path(self.sources.config.as_deref(), "TOLE_CONFIG")?.is_some()
        {
            return Ok(());
        }
        Err(Failure::invalid(format!(
            "this session began with tools that are not configured now: {}. Pass the --config that it \
             began with. To go on without them, name a file that lacks them with --config",
            missing.join(", ")
        )))
    }

    async fn prepare(&self, folder: Option<&Path>) -> Result<Agent, Failure> {
        let plan = Plan::check(Config::load(self.sources)?, Some(self.state.health())).await?;
        plan.agent.client.check_limits(self.limits).map_err(Failure::invalid)?;
        plan.start(folder).await
    }
}
