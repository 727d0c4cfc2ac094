//! Twenty callers, and a primary that takes requests and never replies.

use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, sleep_until};
use tole_testkit::Step;

use super::in_turns;
use crate::caller::Caller;
use crate::chart::{Chart, Dot, Panel};
use crate::load::{self, Load, Sample, latency};
use crate::python::Python;
use crate::report::Report;
use crate::setup::{COOLDOWN, Library, PRIMARY_TEXT, Setup, servers};

/// About as long as a healthy call takes: long enough that no peer runs short of CPU.
const USUAL: Duration = Duration::from_secs(1);
const HEDGE_AFTER: Duration = Duration::from_millis(500);
const BEFORE: Duration = Duration::from_secs(4);
const OUTAGE: Duration = COOLDOWN.saturating_mul(5);
const AFTER: Duration = Duration::from_secs(8);

struct Run {
    setup: Setup,
    start: Instant,
    calls: Vec<Sample>,
    /// The calls that started while the primary hung, or were caught by it.
    hit: Vec<Sample>,
    lost: f64,
    requests: usize,
}

pub async fn measure(python: &Python) -> Result<Report> {
    let [tole, litellm, pydantic, litellm_tuned, pydantic_tuned] = Setup::all();
    let setups = [
        tole.with_patience("tole, interactive", HEDGE_AFTER),
        Setup { name: "tole, timeout only", ..tole },
        litellm,
        pydantic,
        litellm_tuned.clone(),
        pydantic_tuned.clone(),
        litellm_tuned.with_patience("LiteLLM tuned, 0.5 s timeout", HEDGE_AFTER),
        pydantic_tuned.with_patience("pydantic-ai tuned, 0.5 s timeout", HEDGE_AFTER),
    ];
    let runs = in_turns(&setups, 4, async |setup| run(python, setup).await).await?;

    let mut report =
        Report::new(&["Client", "Time lost", "Slowest call", "Requests that hung", "Answered"]);
    for run in &runs {
        let at_least = load::at_least(&run.hit);
        let lost = format!("{at_least}{:.0} s", run.lost);
        let slowest = format!("{at_least}{:.1} s", latency(&run.hit, 100));
        let answered = load::answered(&run.hit);
        report.row(run.setup.name, [lost, slowest, run.requests.to_string(), answered]);
    }
    let (ours, peers): (Vec<_>, Vec<_>) =
        runs.iter().partition(|run| run.setup.library == Library::Tole);
    for run in ours {
        // A peer's short timeout is set against tole's equally short `hedge_after`.
        let rivals = peers
            .iter()
            .filter(|peer| peer.setup.patience.is_none() || run.setup.patience.is_some());
        let share = run.lost / rivals.map(|peer| peer.lost).fold(f64::INFINITY, f64::min);
        report.target(
            share <= 0.5 && load::all_answered(&run.hit),
            format!(
                "at most half of the best peer's loss ({}: {:.0}%)",
                run.setup.name,
                share * 100.0
            ),
        );
    }
    let panels = runs.iter().filter(|run| run.setup.tuned).map(Run::panel).collect();
    let [from, to, length] =
        [BEFORE, BEFORE + OUTAGE, BEFORE + OUTAGE + AFTER].map(|time| time.as_secs_f64());
    report.chart = Some(Chart { outage: from..to, length, panels }.svg());
    Ok(report)
}

fn healthily(answer: Step) -> Step {
    answer.delay(Duration::from_millis(300)).pace(Duration::from_millis(140))
}

async fn run(python: &Python, setup: &Setup) -> Result<Run> {
    let [primary, reserve] = servers(healthily);
    let caller = Caller::open(python, &setup.calling(&primary, Some(&reserve))).await?;
    // A peer's first calls import modules, which can outlast a short timeout.
    Load { calls: 2, ..Load::SEQUENTIAL }.run(&caller).await?;
    sleep_until(Instant::now() + COOLDOWN).await;

    let start = Instant::now();
    let (down, up) = (start + BEFORE, start + BEFORE + OUTAGE);
    let outage = async {
        sleep_until(down).await;
        primary.set_script(Step::hang());
        let before = primary.count();
        sleep_until(up).await;
        primary.set_script(healthily(Step::text(PRIMARY_TEXT)));
        primary.count() - before
    };
    let length = BEFORE + OUTAGE + AFTER;
    let load = Load { callers: 20, length, grace: USUAL * 2, ramp: USUAL, ..Load::SEQUENTIAL };
    let (calls, requests) = tokio::join!(load.run(&caller), outage);
    let calls = calls?;

    let ended = |call: &Sample| call.started + Duration::from_secs_f64(call.seconds);
    let (healthy, hit): (Vec<_>, Vec<_>) =
        calls.iter().filter(|call| call.started < up).cloned().partition(|call| ended(call) < down);
    load::explain(setup.name, &hit);
    let usual = latency(&healthy, 50);
    let lost = hit.iter().map(|call| call.seconds - usual).sum();
    Ok(Run { setup: setup.clone(), start, calls, hit, lost, requests })
}

impl Run {
    fn panel(&self) -> Panel {
        let dot = |call: &Sample| Dot {
            at: (call.started - self.start).as_secs_f64(),
            seconds: call.seconds,
        };
        Panel {
            name: self.setup.name,
            note: format!("{:.0} s lost", self.lost),
            is_tole: self.setup.library == Library::Tole,
            has_patience: self.setup.patience.is_some(),
            dots: self.calls.iter().filter(|call| call.is_answered()).map(dot).collect(),
        }
    }
}
