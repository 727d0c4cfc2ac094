//! tole alone on many kinds of work, each at a usual size and at ten times that.

use bench_job::{Agent, Job, Style};

use crate::clients::Client;
use crate::command::SessionCommand;
use crate::measure::{Metric, Source};
use crate::results::Results;
use crate::table::{grid, number};
use crate::workloads::{agent, calls};

pub struct Case {
    pub name: &'static str,
    pub client: Client,
    /// What the size counts.
    counts: &'static str,
    usual: usize,
    unit: &'static str,
    pub source: fn(usize) -> Source,
}

impl Case {
    pub fn sizes(&self) -> [usize; 2] {
        [self.usual, self.usual * 10]
    }

    pub fn key(&self, size: usize) -> String {
        format!("wide/{}/{size}", self.name)
    }

    pub fn costs(&self, results: &Results) -> Option<[f64; 2]> {
        let [usual, large] = self.sizes().map(|size| results.cell(&self.key(size), self.client));
        Some([usual?.median, large?.median])
    }
}

fn per(units: usize, job: Job) -> Source {
    Source::Job(job, Metric::CpuPer(units))
}

fn looping(steps: usize, style: Style, tls: bool) -> Source {
    per(steps, Job { style, tls, ..agent(Agent::steps(steps), 1000 / steps) })
}

pub fn all() -> Vec<Case> {
    let case = |name, usual, counts, unit, source| Case {
        name,
        client: Client::Tole,
        counts,
        usual,
        unit,
        source,
    };
    let steps = |name, source| case(name, 100, "steps", "µs per step", source);
    let session = |name, source| case(name, 1000, "steps", "MB per second", source);
    vec![
        Case {
            client: Client::Floor,
            ..steps("agent-floor", |n| looping(n, Style::OpenAi, false))
        },
        steps("agent-openai", |n| looping(n, Style::OpenAi, false)),
        steps("agent-responses", |n| looping(n, Style::Responses, false)),
        steps("agent-anthropic", |n| looping(n, Style::Anthropic, false)),
        steps("agent-gemini", |n| looping(n, Style::Gemini, false)),
        steps("agent-tls-h2", |n| looping(n, Style::OpenAi, true)),
        case("call-tls-h2", 8, "callers", "µs per call", |n| {
            per(1, Job { tls: true, ..calls(n, 8000 / n) })
        }),
        case("call-threads", 64, "callers", "µs per call", |n| {
            per(1, Job { threads: Some(4), ..calls(n, 19_200 / n) })
        }),
        case("tool-calls", 10, "calls in a reply", "µs per call", |n| {
            let calls = Agent {
                calls_per_step: n,
                result_bytes: 100,
                note_bytes: 100,
                piece_bytes: Some(10),
                ..Agent::steps(2)
            };
            per(n, agent(calls, 5000 / n))
        }),
        case("tool-result", 1000, "KB", "µs per KB", |n| {
            per(n, agent(Agent { result_bytes: n * 1000, ..Agent::steps(2) }, 50_000 / n))
        }),
        case("tool-argument", 500, "KB in 10-byte pieces", "µs per KB", |n| {
            per(
                n,
                agent(
                    Agent { note_bytes: n * 1000, piece_bytes: Some(10), ..Agent::steps(2) },
                    5000 / n,
                ),
            )
        }),
        case("tools", 50, "tools, 30 steps", "µs per tool and step", |n| {
            per(n * 30, agent(Agent { tools: n, ..Agent::steps(30) }, 30))
        }),
        case("images", 4, "images of 256 KiB, 10 steps", "µs per image and step", |n| {
            per(n * 10, agent(Agent { images: n, ..Agent::steps(10) }, 200 / n))
        }),
        case("hand-over", 100, "steps before it", "µs per earlier step", |n| {
            per(n, agent(Agent { hand_over: true, ..Agent::steps(n + 1) }, 1))
        }),
        case("syncs", 20, "steps", "syncs per step", Source::Syncs),
        session("cli-run", |n| Source::Session(SessionCommand::Run, n)),
        session("cli-resume", |n| Source::Session(SessionCommand::Resume, n)),
        session("cli-usage", |n| Source::Session(SessionCommand::Usage, n)),
        session("cli-show", |n| Source::Session(SessionCommand::Show, n)),
    ]
}

/// Growth is the cost of a unit at the large size over its cost at the usual one: 1 is linear.
pub fn markdown(cases: &[Case], results: &Results) -> String {
    let heads = ["Case", "Sizes", "Unit", "Usual", "Ten times", "Growth", "Target", "Met"];
    let mut lines = vec![heads.map(String::from).to_vec()];
    for case in cases {
        let [usual_size, large_size] = case.sizes();
        let sizes = format!("{usual_size} and {large_size} {}", case.counts);
        let mut line = vec![format!("`{}`", case.name), sizes, case.unit.to_owned()];
        if let Some([usual, large]) = case.costs(results) {
            let source = (case.source)(large_size);
            let growth =
                if let Source::Session(..) = source { usual / large } else { large / usual };
            line.extend([number(usual), number(large), format!("{growth:.2}×")]);
            let goal = match source {
                Source::Session(SessionCommand::Resume | SessionCommand::Usage, _) => {
                    Some(("at least 200", large >= 200.0))
                }
                Source::Syncs(_) => Some(("at most 2", usual.max(large) <= 2.0)),
                _ => None,
            };
            line.extend(
                goal.into_iter()
                    .flat_map(|(goal, met)| [goal, if met { "yes" } else { "**no**" }])
                    .map(String::from),
            );
        }
        line.resize(heads.len(), String::new());
        lines.push(line);
    }
    grid(&lines)
}
