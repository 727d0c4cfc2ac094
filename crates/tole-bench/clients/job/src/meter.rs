//! A process measures itself, so that loading the program and building the client stay off the meter.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::Context;
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::time::{ClockId, clock_gettime};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

static STARTED_AT: Mutex<Duration> = Mutex::new(Duration::ZERO);

/// What one client process cost.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sample {
    /// User and system time of all threads.
    pub cpu_us: f64,
    pub peak_kib: f64,
    /// How much resident memory grew while the streams of a `Hold` were opened.
    pub held_kib: f64,
}

fn cpu_time() -> anyhow::Result<Duration> {
    Ok(clock_gettime(ClockId::CLOCK_PROCESS_CPUTIME_ID)?.into())
}

pub(crate) fn start() -> anyhow::Result<()> {
    *STARTED_AT.lock().unwrap_or_else(PoisonError::into_inner) = cpu_time()?;
    Ok(())
}

/// Prints the sample for the runner.
pub(crate) fn finish(held_kib: f64) -> anyhow::Result<()> {
    let cpu = cpu_time()? - *STARTED_AT.lock().unwrap_or_else(PoisonError::into_inner);
    let sample = Sample { cpu_us: cpu.as_secs_f64() * 1e6, peak_kib: status("VmHWM:")?, held_kib };
    println!("{}", serde_json::to_string(&sample)?);
    Ok(())
}

pub(crate) fn resident_kib() -> anyhow::Result<f64> {
    status("VmRSS:")
}

// `getrusage` would report the parent's peak whenever that was the higher one.
fn status(field: &str) -> anyhow::Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")
        .context("memory is read from Linux's /proc")?;
    let value =
        status.lines().find_map(|line| line.strip_prefix(field)).context("no memory figure")?;
    Ok(value.trim_end_matches("kB").trim().parse()?)
}

/// Lifts the limit on open files, which child processes inherit, as far as it goes.
pub fn allow_many_files() -> anyhow::Result<()> {
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    Ok(setrlimit(Resource::RLIMIT_NOFILE, hard, hard)?)
}

/// One of the cores that this process may use.
#[derive(Clone, Copy, Debug)]
pub enum Core {
    First,
    Last,
}

/// Keeps this thread and those it starts on one core. Whether client and server happen to share a
/// core would otherwise move the figures as much as the choice of client does.
pub fn keep_to(core: Core) -> anyhow::Result<()> {
    let this_thread = Pid::from_raw(0);
    let allowed = sched_getaffinity(this_thread)?;
    let mut cores = (0..CpuSet::count()).filter(|&core| allowed.is_set(core) == Ok(true));
    let chosen = match core {
        Core::First => cores.next(),
        Core::Last => cores.next_back(),
    };
    let mut only = CpuSet::new();
    only.set(chosen.context("no core to run on")?)?;
    Ok(sched_setaffinity(this_thread, &only)?)
}
