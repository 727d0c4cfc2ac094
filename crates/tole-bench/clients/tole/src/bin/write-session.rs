//! Writes a long session for the command line to open: `write-session STATE ID STEPS FINISHED`.
//!
//! The model is in memory: over HTTP, 10,000 steps would resend 200 GB.

use std::path::Path;

use anyhow::{bail, ensure};
use bench_job::{Agent, texts};
use tole_core::{Client, FileStore, Session, Status};
use tole_testkit::{Call, Scripted, Step};

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let [_, state, id, steps, finished] = &std::env::args().collect::<Vec<_>>()[..] else {
        bail!("this program is started by tole-bench");
    };
    let (steps, finished): (usize, bool) = (steps.parse()?, finished.parse()?);
    let model = Scripted::new(move |call: &Call<'_>| match call.number() + 1 {
        page if page == steps && finished => Step::text(texts::ANSWER),
        page => Step::call(texts::TOOL, format!(r#"{{"page":{page}}}"#)),
    });
    let store = FileStore::new(Path::new(state).join("sessions"));
    let session =
        Session::create_or_open(&store, id.parse()?, Some(std::env::current_dir()?)).await?;
    let toolkit = bench_tole::toolkit(Agent::steps(steps)).await?;
    let run = Client::with_provider(model.unrecorded()).start(texts::PROMPT, &toolkit);
    let result = run.session(session).limits(bench_tole::limits(steps)?).await?;
    ensure!((result.status == Status::Done) == finished, "the run ended as {:?}", result.status);
    Ok(())
}
