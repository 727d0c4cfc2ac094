//! Takes the samples: each in a new client process, against a new server process.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;
use bench_job::{Job, Sample};

use crate::clients::{self, Client, output};
use crate::command::{self, SessionCommand};
use crate::server::ServerProcess;

/// A client whose run takes this much CPU, and twice the best peer's, is not run again.
const SLOW_US: f64 = 5e6;

/// One figure for each run of each client.
pub type Figures = BTreeMap<Client, Vec<f64>>;

type Samples = BTreeMap<Client, Vec<Sample>>;

#[derive(Clone, Copy, Debug)]
pub enum Source {
    Job(Job, Metric),
    Crates,
    /// A whole process that makes one call, in ms.
    OneCall(Clock),
    /// Megabytes of log per elapsed second of a command on a session of this many steps.
    Session(SessionCommand, usize),
    /// Syncs per step of a durable loop of this many steps.
    Syncs(usize),
}

#[derive(Clone, Copy, Debug)]
pub enum Metric {
    /// CPU µs per unit, with this many units in one task.
    CpuPer(usize),
    PeakMib,
    HeldKib,
}

#[derive(Clone, Copy, Debug)]
pub enum Clock {
    Wall,
    Cpu,
}

impl Metric {
    fn of(self, sample: &Sample, job: &Job) -> f64 {
        match self {
            Self::CpuPer(units) => sample.cpu_us / (units * job.callers * job.rounds) as f64,
            Self::PeakMib => sample.peak_kib / 1024.0,
            Self::HeldKib => sample.held_kib / job.callers as f64,
        }
    }
}

/// The ways of measuring that make figures incomparable with those taken otherwise.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Manner {
    /// Give the server a core of its own, so that the client also pays for waking that core
    #[arg(long)]
    pub apart: bool,
    /// Have tole ask for plain JSON wherever the others do, and not for its default, a stream
    #[arg(long)]
    pub plain: bool,
}

pub struct Bench {
    pub runs: usize,
    manner: Manner,
    profile: Option<PathBuf>,
    programs: BTreeMap<Client, PathBuf>,
    tole_command: Option<PathBuf>,
    /// Two workloads may read different metrics from the same runs.
    done: Vec<(Job, Samples)>,
}

impl Bench {
    pub fn new(runs: usize, manner: Manner, profile: Option<PathBuf>) -> Self {
        Self {
            runs,
            manner,
            profile,
            programs: BTreeMap::new(),
            tole_command: None,
            done: Vec::new(),
        }
    }

    pub fn measure(&mut self, source: Source, clients: &[Client]) -> anyhow::Result<Figures> {
        let of_tole = |figures| Figures::from([(Client::Tole, figures)]);
        match source {
            Source::Job(job, metric) => {
                let job = Job { apart: self.manner.apart, plain: self.manner.plain, ..job };
                let figures =
                    |runs: Vec<Sample>| runs.iter().map(|sample| metric.of(sample, &job)).collect();
                Ok(self
                    .samples(job, clients)?
                    .into_iter()
                    .map(|(client, runs)| (client, figures(runs)))
                    .collect())
            }
            Source::Crates => clients
                .iter()
                .map(|&client| Ok((client, vec![client.count_crates()? as f64])))
                .collect(),
            Source::OneCall(clock) => command::one_call(self, clock, clients),
            Source::Session(command, steps) => {
                command::on_session(self, command, steps).map(of_tole)
            }
            Source::Syncs(steps) => Ok(of_tole(vec![command::syncs_per_step(self, steps)?])),
        }
    }

    fn samples(&mut self, job: Job, clients: &[Client]) -> anyhow::Result<Samples> {
        let has_all = |samples: &Samples| clients.iter().all(|client| samples.contains_key(client));
        if let Some((_, samples)) =
            self.done.iter().find(|(done, samples)| *done == job && has_all(samples))
        {
            return Ok(samples.clone());
        }
        for &client in clients {
            self.program(client)?;
        }
        let mut samples = Samples::new();
        let mut order = clients.to_vec();
        for _ in 0..self.runs {
            for &client in &order {
                let program = self.program(client)?;
                let sample = sample(self.profiled(&program), job).with_context(|| client.name())?;
                samples.entry(client).or_default().push(sample);
            }
            let cpu = |client: &Client| samples[client][0].cpu_us;
            let best = order
                .iter()
                .filter(|client| client.is_peer())
                .map(cpu)
                .fold(f64::INFINITY, f64::min);
            order.retain(|client| !client.is_peer() || cpu(client) < SLOW_US.max(2.0 * best));
            // No client always runs first.
            let first = order.len().min(1);
            order.rotate_left(first);
        }
        self.done.push((job, samples.clone()));
        Ok(samples)
    }

    pub fn program(&mut self, client: Client) -> anyhow::Result<PathBuf> {
        let path = self.programs.remove(&client).map_or_else(|| client.build(), Ok)?;
        Ok(self.programs.entry(client).or_insert(path).clone())
    }

    pub fn tole_command(&mut self) -> anyhow::Result<PathBuf> {
        let path = self.tole_command.take().map_or_else(clients::build_command, Ok)?;
        Ok(self.tole_command.insert(path).clone())
    }

    /// The command that starts a program under test.
    pub fn profiled(&self, program: &Path) -> Command {
        let Some(profile) = &self.profile else { return Command::new(program) };
        let mut perf = Command::new("perf");
        perf.args(["record", "--quiet", "--freq", "10000", "--output"])
            .arg(profile)
            .arg("--")
            .arg(program);
        perf
    }
}

/// Runs a client program on a job.
pub fn sample(mut client: Command, job: Job) -> anyhow::Result<Sample> {
    let server = ServerProcess::start(job)?;
    let arguments = [serde_json::to_string(&job)?, serde_json::to_string(&server.target)?];
    let printed = output(isolated(&mut client).args(arguments))?;
    server.finish()?;
    serde_json::from_str(&printed).context("the client printed no sample")
}

/// Keeps the user's keys, proxies and settings from a program under test.
pub fn isolated(command: &mut Command) -> &mut Command {
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
}
