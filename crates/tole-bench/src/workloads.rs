//! The workloads of the comparison, and the target of each.

use bench_job::{Agent, Job, Task};

use crate::clients::Client;
use crate::measure::{Clock, Metric, Source};

pub struct Workload {
    pub name: &'static str,
    pub unit: &'static str,
    pub source: Source,
    pub clients: Vec<Client>,
    pub goals: Vec<Goal>,
}

#[derive(Clone, Copy, Debug)]
pub enum Goal {
    /// The best peer costs at least this many times what tole does.
    Ahead(f64),
    /// tole costs at most this many times what the best peer does.
    OfPeer(f64),
    /// tole costs at most this many times what the floor does.
    OfFloor(f64),
    AtMost(f64),
}

pub fn agent(agent: Agent, rounds: usize) -> Job {
    Job::new(Task::Agent(agent), rounds)
}

pub fn calls(callers: usize, rounds: usize) -> Job {
    Job { callers, warm_up: 10, ..Job::new(Task::Call, rounds) }
}

pub fn all(quick: bool) -> Vec<Workload> {
    use Client::{Curl, Floor, Genai, OtherToleCore, Rig, Tole, Toolnexus};
    use Goal::{Ahead, AtMost, OfFloor, OfPeer};

    let fewer = |rounds: usize| if quick { rounds.div_ceil(3) } else { rounds };
    let without = |left_out: &[Client]| -> Vec<_> {
        Client::LIBRARIES.into_iter().filter(|client| !left_out.contains(client)).collect()
    };
    // tole-core 0.9 has no loop without a synced log.
    let in_memory = without(&[OtherToleCore]);
    // A quick run leaves out the peers that take many seconds to come in far behind.
    let long =
        if quick { without(&[OtherToleCore, Genai, Rig, Toolnexus]) } else { in_memory.clone() };
    let holders = without(if quick { &[OtherToleCore] } else { &[] });

    let job = |name, unit, job, metric, clients: &[Client], goals: &[Goal]| Workload {
        name,
        unit,
        source: Source::Job(job, metric),
        clients: clients.to_vec(),
        goals: goals.to_vec(),
    };
    let steps = |name, shape: Agent, rounds, clients: &[Client], goals: &[Goal]| {
        job(
            name,
            "µs per step",
            agent(shape, fewer(rounds)),
            Metric::CpuPer(shape.steps),
            clients,
            goals,
        )
    };
    let stream = |name, events, pause_us, warm_up, rounds, goal| {
        let stream = Job { warm_up, ..Job::new(Task::Stream { events, pause_us }, fewer(rounds)) };
        job(name, "µs per event", stream, Metric::CpuPer(events), &Client::LIBRARIES, &[goal])
    };
    let call = |name, callers, rounds, goal| {
        job(
            name,
            "µs per call",
            calls(callers, fewer(rounds)),
            Metric::CpuPer(1),
            &Client::LIBRARIES,
            &[goal],
        )
    };
    let command = |name, unit, clock| Workload {
        name,
        unit,
        source: Source::OneCall(clock),
        clients: vec![Tole, Curl],
        goals: vec![OfPeer(2.0)],
    };
    let durable = Agent { durable: true, ..Agent::steps(200) };
    let held = Job { callers: 5000, ..Job::new(Task::Hold, 1) };
    vec![
        steps("agent-30", Agent::steps(30), 30, &in_memory, &[Ahead(2.0)]),
        steps("agent-200", Agent::steps(200), 3, &in_memory, &[Ahead(4.0), OfFloor(1.5)]),
        steps("agent-1000", Agent::steps(1000), 1, &long, &[Ahead(4.0), OfFloor(1.5)]),
        steps("durable-200", durable, 3, &[Tole, Floor, OtherToleCore], &[Ahead(8.0)]),
        stream("stream-buffered", 10_000, 0, 1, 9, Ahead(3.0)),
        stream("stream-paced", 500, 1000, 0, 2, OfFloor(1.15)),
        call("call", 1, 6000, Ahead(1.6)),
        call("call-64", 64, 150, Ahead(1.4)),
        job(
            "memory-agent-1000",
            "peak MiB",
            agent(Agent::steps(1000), 1),
            Metric::PeakMib,
            &long,
            &[OfPeer(0.65)],
        ),
        job(
            "memory-stream",
            "KiB per open stream",
            held,
            Metric::HeldKib,
            &holders,
            &[OfPeer(1.0)],
        ),
        Workload {
            name: "crates",
            unit: "crates",
            source: Source::Crates,
            clients: without(&[Floor]),
            goals: vec![AtMost(85.0)],
        },
        command("tole-run", "ms elapsed", Clock::Wall),
        command("tole-run-cpu", "ms of CPU", Clock::Cpu),
    ]
}
