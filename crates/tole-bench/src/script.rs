//! What the server answers, and what it demands of a request first.

use std::time::Duration;

use anyhow::ensure;
use bench_job::texts::{self, Arguments};
use bench_job::{Agent, Job, Task};
use tole_provider::{Content, Message};
use tole_testkit::{Call, Script, Step, View};

pub fn primary(job: Job) -> anyhow::Result<Script> {
    let words = || Step::text((0..job.task.events()).map(texts::token).collect::<String>());
    Ok(match job.task {
        Task::Call => answer().into(),
        Task::Stream { pause_us, .. } => {
            words().pace(Duration::from_micros(pause_us)).prerendered().into()
        }
        Task::Hold => words().stall_after(1).prerendered().into(),
        Task::Agent(agent) => {
            let calls = (0..agent.steps - 1)
                .map(|step| tool_calls(agent, step))
                .collect::<Result<Vec<_>, _>>()?;
            let last = if agent.hand_over { Step::status(503) } else { answer() };
            // Loops run one after another, so the count of requests says where the current one stands.
            Script::from(move |call: &Call<'_>| {
                let step = call.number() % agent.steps;
                match calls.get(step) {
                    None => if_whole(call.view(), agent, &last),
                    Some(_) if call.bytes() < step * agent.result_bytes => {
                        refuse("history is missing")
                    }
                    Some(calls) => calls.clone(),
                }
            })
        }
    })
}

pub fn reserve(job: Job) -> Script {
    match job.agent() {
        Some(agent) if agent.hand_over => {
            Script::from(move |call: &Call<'_>| if_whole(call.view(), agent, &answer()))
        }
        _ => refuse("the reserve was asked").into(),
    }
}

fn answer() -> Step {
    Step::text(texts::ANSWER).piece_size(texts::ANSWER.len()).prerendered()
}

fn refuse(why: impl ToString) -> Step {
    Step::status(400).message(why.to_string())
}

fn tool_calls(agent: Agent, step: usize) -> serde_json::Result<Step> {
    let mut reply = Step::empty();
    for call in 1..=agent.calls_per_step {
        let arguments = Arguments {
            page: step * agent.calls_per_step + call,
            note: texts::filler(agent.note_bytes),
        };
        reply = reply.and_call(texts::TOOL, serde_json::to_string(&arguments)?);
    }
    Ok(reply.piece_size(agent.piece_bytes.unwrap_or(usize::MAX)).prerendered())
}

fn if_whole(request: &View, agent: Agent, step: &Step) -> Step {
    check_whole(request, agent).map_or_else(refuse, |()| step.clone())
}

/// A loop's last request must hold all that the loop was given and all that it did.
fn check_whole(request: &View, agent: Agent) -> anyhow::Result<()> {
    let results = request.tool_results();
    ensure!(
        results.len() == (agent.steps - 1) * agent.calls_per_step,
        "{} tool results",
        results.len()
    );
    for (result, page) in results.iter().zip(1..) {
        // Some clients wrap a result in quotes or a fence.
        let whole = result.content.len() > agent.result_bytes
            && result.content.contains(&texts::heading(page));
        ensure!(whole, "page {page} is missing or cut: {:.200}", result.content);
    }
    ensure!(request.tools.len() == agent.tools, "{} tools", request.tools.len());
    let contents = request.messages.iter().flat_map(|message| match message {
        Message::User(contents) => contents.as_slice(),
        _ => &[],
    });
    let images = contents.filter(|content| matches!(content, Content::Image(_))).count();
    ensure!(images == agent.images, "{images} images");
    Ok(())
}

#[cfg(test)]
mod tests {
    use tole_provider::ToolResult;

    use super::*;

    #[test]
    fn a_loop_that_drops_cuts_or_reorders_results_is_refused() {
        let agent = Agent::steps(3);
        let passes = |pages: &[(usize, usize)]| {
            let mut request = View::default();
            request.tools.push(texts::TOOL.into());
            let result =
                |&(page, bytes)| ToolResult::ok("id", texts::heading(page) + &texts::filler(bytes));
            request.messages.extend(pages.iter().map(result).map(Message::Tool));
            check_whole(&request, agent).is_ok()
        };
        assert!(passes(&[(1, 4096), (2, 4096)]));
        assert!(!passes(&[(1, 4096)]));
        assert!(!passes(&[(1, 4096), (2, 4000)]));
        assert!(!passes(&[(2, 4096), (1, 4096)]));
    }
}
