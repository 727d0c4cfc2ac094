//! One caller, and a primary that fails at once.

use std::convert::identity;
use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, sleep};
use tole_testkit::Step;

use super::in_turns;
use crate::caller::Caller;
use crate::load::{self, Load, Sample, latency, percentile};
use crate::python::Python;
use crate::report::Report;
use crate::setup::{PRIMARY_TEXT, Setup, servers};

const COOLDOWN: Duration = Duration::from_secs(1);
/// The outage ends in the middle of the last of these.
const COOLDOWNS: u32 = 3;
/// A first call happens once per client, so its cost is the median of this many new clients.
const TRIALS: usize = 5;
const LONGEST_CALL: Duration = Duration::from_secs(10);
const PACED: Load = Load { pause: Duration::from_millis(10), ..Load::SEQUENTIAL };
/// Two medians of the same healthy calls differ by about this many milliseconds.
const NOISE: f64 = 0.1;

struct Fault {
    name: &'static str,
    /// `None` closes the port.
    step: Option<Step>,
    stream: bool,
}

fn faults() -> [Fault; 7] {
    let (cut, hidden) = (Step::text(PRIMARY_TEXT).cut_after(3), Step::status(503).inside_200());
    [
        ("503", Some(Step::status(503)), true),
        ("429, retry after 1 s", Some(Step::status(429).retry_after(COOLDOWN)), true),
        ("Refused connection", None, true),
        ("Cut stream", Some(cut.clone()), true),
        ("Error in a 200", Some(hidden.clone()), true),
        ("Cut reply, not streamed", Some(cut), false),
        ("Error in a 200, not streamed", Some(hidden), false),
    ]
    .map(|(name, step, stream)| Fault { name, step, stream })
}

#[derive(Default)]
struct Cost {
    calls: Vec<Sample>,
    /// Milliseconds added, by trial.
    first: Vec<f64>,
    later: f64,
    requests: usize,
}

impl Cost {
    fn first(&self) -> f64 {
        percentile(self.first.iter().copied(), 50)
    }

    fn cell(&self) -> String {
        let answered = load::answered(&self.calls);
        if !self.calls.iter().any(Sample::is_answered) {
            return answered;
        }
        let at_least = load::at_least(&self.calls);
        let [first, later] = [self.first(), self.later].map(|ms| match ms {
            -0.005..0.005 => "0.00".into(),
            ..10.0 => format!("{ms:+.2}"),
            _ => format!("{ms:+.0}"),
        });
        format!("{answered}<br>{at_least}{first}, {later} ms<br>{} requests", self.requests)
    }
}

pub async fn measure(python: &Python) -> Result<Report> {
    let setups = Setup::all().map(|setup| Setup { cooldown: COOLDOWN, ..setup });
    let costs = in_turns(&setups, 2, async |setup| {
        let [idle, _] = servers(identity);
        let mut caller = Caller::open(python, &setup.calling(&idle, None)).await?;
        let mut costs = Vec::new();
        for fault in faults() {
            costs.push(cost(&mut caller, setup, &fault).await?);
        }
        Ok(costs)
    })
    .await?;

    let mut report = Report::new(&[&["Fault"], &setups.map(|setup| setup.name)[..]].concat());
    for (index, fault) in faults().iter().enumerate() {
        report.row(fault.name, costs.iter().map(|costs| costs[index].cell()));
    }
    let always = |holds: fn(&Cost) -> bool| costs[0].iter().all(holds);
    report.target(always(|cost| load::all_answered(&cost.calls)), "every call is answered");
    report.target(always(|cost| cost.first() < 2.0), "under 2 ms is added to the first call");
    report.target(
        always(|cost| cost.later < NOISE),
        format!("nothing is added to later calls, to within {NOISE} ms of noise"),
    );
    report.target(
        always(|cost| cost.requests == COOLDOWNS as usize),
        "the dead primary gets 1 request per cooldown",
    );
    Ok(report)
}

async fn cost(caller: &mut Caller, setup: &Setup, fault: &Fault) -> Result<Cost> {
    let mut cost = Cost::default();
    for trial in 0..TRIALS {
        let [primary, reserve] = servers(identity);
        let setup = Setup { stream: fault.stream, ..setup.calling(&primary, Some(&reserve)) };
        caller.reopen(&setup).await?;
        let calls = if trial == 0 { 40 } else { 10 };
        let healthy = Load { calls, ..PACED }.warm_up(caller).await?;
        let added = |seconds: f64| (seconds - latency(&healthy, 50)) * 1000.0;

        match &fault.step {
            Some(step) => primary.set_script(step.clone()),
            None => primary.stop(),
        }
        sleep(PACED.pause).await;
        let end = Instant::now() + COOLDOWN * COOLDOWNS - COOLDOWN / 2;
        let first = load::call(caller, Instant::now() + LONGEST_CALL).await?;
        let is_slow = first.seconds > COOLDOWN.as_secs_f64() / 2.0;
        cost.first.push(added(first.seconds));
        cost.calls.push(first);
        if trial == 0 {
            // Even the slowest client makes one later call.
            let length = (end - Instant::now()).max(PACED.pause);
            let later = Load { length, grace: LONGEST_CALL, ..PACED }.run(caller).await?;
            cost.later = added(latency(&later, 50));
            cost.calls.extend(later);
            let dials = |calls: &[Sample]| calls.iter().map(|call| call.dials).max().unwrap_or(0);
            cost.requests = match fault.step {
                Some(_) => primary.count() - healthy.len(),
                None => dials(&cost.calls).saturating_sub(dials(&healthy)),
            };
        }
        if is_slow {
            break;
        }
    }
    load::explain(&format!("{}, {}", setup.name, fault.name), &cost.calls);
    Ok(cost)
}
