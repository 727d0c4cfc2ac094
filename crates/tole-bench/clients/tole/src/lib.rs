//! What the tole client and the session writer share.

use std::future::ready;

use bench_job::Agent;
use bench_job::texts::{self, Arguments, Pages};
use tole_core::{Limits, Tool, ToolError, Toolkit, ToolkitOptions, create_toolkit};

pub async fn toolkit(agent: Agent) -> anyhow::Result<Toolkit> {
    let tool = |index| {
        let name =
            if index == 0 { texts::TOOL.to_owned() } else { format!("{}_{index}", texts::TOOL) };
        let pages = Pages::new(Some(agent));
        Tool::with_schema(
            name,
            texts::TOOL_DESCRIPTION,
            texts::tool_schema(),
            move |arguments: Arguments, _| {
                ready(pages.read(&arguments).map_err(|error| ToolError::Failed(error.to_string())))
            },
        )
    };
    let mut options =
        ToolkitOptions { tools: (0..agent.tools).map(tool).collect(), ..Default::default() };
    options.max_result_bytes = options.max_result_bytes.max(2 * agent.result_bytes);
    Ok(create_toolkit(options).await?)
}

pub fn limits(steps: usize) -> anyhow::Result<Limits> {
    Ok(Limits { max_steps: Some(steps.try_into()?), ..Limits::default() })
}
