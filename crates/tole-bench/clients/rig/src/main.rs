//! rig. Single calls and streams go straight to the model; only the loop pays for an agent.

use std::io;

use bench_job::texts::{self, Arguments, Pages};
use bench_job::{Agent, Client, Job, Listener, Target};
use futures_util::StreamExt;
use rig_agent::AgentBuilder;
use rig_agent::tool::{Tool, ToolContext};
use rig_core::completion::CompletionRequest;
use rig_core::driver::Model;
use rig_core::providers::openai::{OpenAIConfig, wire::Chat};
use rig_core::streaming::{Item, StreamEvent};

struct Rig {
    model: Model<Chat>,
    agent: rig_agent::Agent,
}

struct ReadPage(Pages);

impl Tool for ReadPage {
    const NAME: &'static str = texts::TOOL;
    type Args = Arguments;
    type Output = String;
    type Error = io::Error;

    fn description(&self) -> String {
        texts::TOOL_DESCRIPTION.into()
    }

    fn parameters(&self) -> serde_json::Value {
        texts::tool_schema()
    }

    async fn call(&self, _: &mut ToolContext, arguments: Arguments) -> io::Result<String> {
        self.0.read(&arguments).map_err(io::Error::other)
    }
}

impl Client for Rig {
    async fn new(job: &Job, target: &Target) -> anyhow::Result<Self> {
        let model =
            OpenAIConfig::new(texts::KEY).with_base_url(&target.url).client().chat(texts::MODEL);
        let agent =
            AgentBuilder::new(model.clone()).tool(ReadPage(Pages::new(job.agent()))).build();
        Ok(Self { model, agent })
    }

    async fn call(&self) -> anyhow::Result<String> {
        Ok(self.model.call(CompletionRequest::new(texts::PROMPT)).await?.text())
    }

    async fn stream(&self, listener: &mut Listener) -> anyhow::Result<()> {
        let mut items = self.model.stream(CompletionRequest::new(texts::PROMPT))?;
        while let Some(item) = items.next().await {
            if let Item::Event(StreamEvent::Text { text, .. }) = item? {
                listener.text(&text);
            }
        }
        Ok(())
    }

    async fn agent(&self, agent: Agent) -> anyhow::Result<String> {
        Ok(self.agent.prompt(texts::PROMPT).max_turns(agent.steps).run().await?.output())
    }
}

fn main() -> anyhow::Result<()> {
    bench_job::run::<Rig>()
}
