//! Whole processes: the `tole` command, and `curl` beside it.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, ensure};
use bench_job::{Agent, Job, Target, Task, texts};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde_json::json;

use crate::clients::{Client, output};
use crate::measure::{self, Bench, Clock, Figures, isolated};
use crate::server::{ServerProcess, scratch_folder};
use crate::workloads::agent;

/// A process is over in milliseconds, so it takes many more runs for a steady median.
const PROCESSES_PER_RUN: usize = 20;
const SESSION: &str = "bench";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SessionCommand {
    /// A further turn of a finished session.
    Run,
    Resume,
    Usage,
    Show,
}

pub fn one_call(bench: &mut Bench, clock: Clock, clients: &[Client]) -> anyhow::Result<Figures> {
    let rounds = bench.runs * PROCESSES_PER_RUN;
    let server = ServerProcess::start(Job::new(Task::Call, rounds * clients.len()))?;
    let mut figures = Figures::new();
    for &client in clients.iter().cycle().take(rounds * clients.len()) {
        let mut command = match client {
            Client::Curl => curl(bench, &server.target),
            _ => tole(bench, &server.target, &["run", texts::PROMPT])?,
        };
        figures.entry(client).or_default().push(time(&mut command, clock, texts::ANSWER)?);
    }
    server.finish()?;
    Ok(figures)
}

/// Megabytes of log per elapsed second, for each run.
pub fn on_session(
    bench: &mut Bench,
    command: SessionCommand,
    steps: usize,
) -> anyhow::Result<Vec<f64>> {
    let finished = command != SessionCommand::Resume;
    // Written in memory, where its thousands of syncs cost nothing.
    let original = tempfile::tempdir_in("/dev/shm")?;
    write_session(bench, original.path(), steps, finished)?;
    let log = format!("sessions/{SESSION}.jsonl");
    let (arguments, requests, expected): (&[&str], _, _) = match command {
        SessionCommand::Run => {
            (&["run", "--session", SESSION, texts::PROMPT], 1, texts::ANSWER.into())
        }
        // The empty file says that it is meant to go on without the session's tool.
        SessionCommand::Resume => (
            &["resume", SESSION, "--max-steps", "100000", "--config", "/dev/null"],
            1,
            texts::ANSWER.into(),
        ),
        SessionCommand::Usage => (&["usage", SESSION, "--json"], 0, format!("\"steps\":{steps},")),
        SessionCommand::Show => (&["show", SESSION], 0, texts::ANSWER.into()),
    };
    let runs = 0..bench.runs;
    let run = |_| {
        let server = ServerProcess::start(Job::new(Task::Call, requests))?;
        let copy = server.target.folder.join(&log);
        std::fs::create_dir_all(server.target.folder.join("sessions"))?;
        let bytes = std::fs::copy(original.path().join(&log), &copy)?;
        // Otherwise the command's first sync would pay for writing the copy.
        std::fs::File::open(&copy)?.sync_all()?;
        let ms = time(&mut tole(bench, &server.target, arguments)?, Clock::Wall, &expected)?;
        server.finish()?;
        Ok(bytes as f64 / 1e3 / ms)
    };
    runs.map(run).collect()
}

fn write_session(
    bench: &mut Bench,
    state: &Path,
    steps: usize,
    finished: bool,
) -> anyhow::Result<()> {
    let mut writer = Command::new(bench.program(Client::Tole)?.with_file_name("write-session"));
    writer.arg(state).args([SESSION.to_owned(), steps.to_string(), finished.to_string()]);
    output(&mut writer).map(drop)
}

/// The syncs that each step adds: the difference of two loops, so that opening and closing cancel out.
pub fn syncs_per_step(bench: &mut Bench, steps: usize) -> anyhow::Result<f64> {
    let program = bench.program(Client::Tole)?;
    let syncs = |steps| {
        let folder = scratch_folder()?;
        let trace = folder.path().join("trace");
        let mut strace = Command::new("strace");
        strace
            .args(["--follow-forks", "--trace=fsync,fdatasync", "--output"])
            .arg(&trace)
            .arg(&program);
        measure::sample(strace, agent(Agent { durable: true, ..Agent::steps(steps) }, 1))?;
        let count = std::fs::read_to_string(trace)?.matches("sync(").count();
        ensure!(count > 0, "the durable loop synced nothing");
        Ok(count as f64)
    };
    Ok((syncs(2 * steps)? - syncs(steps)?) / steps as f64)
}

fn tole(bench: &mut Bench, target: &Target, arguments: &[&str]) -> anyhow::Result<Command> {
    let program = bench.tole_command()?;
    let mut tole = bench.profiled(&program);
    isolated(&mut tole)
        .args(arguments)
        .env("HOME", &target.folder)
        .env("TOLE_STATE_DIR", &target.folder);
    for (prefix, url) in [("TOLE", &target.url), ("TOLE_FALLBACK", &target.reserve_url)] {
        let settings =
            [("BASE_URL", url.as_str()), ("MODEL", texts::MODEL), ("API_KEY", texts::KEY)];
        tole.envs(settings.map(|(name, value)| (format!("{prefix}_{name}"), value)));
    }
    Ok(tole)
}

fn curl(bench: &Bench, target: &Target) -> Command {
    let body = json!({"model": texts::MODEL, "stream": true, "messages": [{"role": "user", "content": texts::PROMPT}]});
    let mut curl = bench.profiled(Path::new("curl"));
    isolated(&mut curl)
        .args(["--disable", "--silent", "--fail", "--header", "Content-Type: application/json"])
        .args(["--oauth2-bearer", texts::KEY, "--data-binary", &body.to_string()])
        .arg(format!("{}/chat/completions", target.url));
    curl
}

/// Runs a process, which must print `expected`, and returns its cost in milliseconds.
fn time(command: &mut Command, clock: Clock, expected: &str) -> anyhow::Result<f64> {
    let children_ms = || {
        let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
        anyhow::Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e3)
    };
    let name = command.get_program().display().to_string();
    let (cpu, start) = (children_ms()?, Instant::now());
    let output = command.output().with_context(|| format!("cannot start {name}"))?;
    let cost = match clock {
        Clock::Wall => start.elapsed().as_secs_f64() * 1e3,
        Clock::Cpu => children_ms()? - cpu,
    };
    ensure!(output.status.success(), "{name} failed: {}", String::from_utf8_lossy(&output.stderr));
    let printed = String::from_utf8_lossy(&output.stdout);
    ensure!(printed.contains(expected), "{name} did not print {expected:?} but {printed:.500}");
    Ok(cost)
}
