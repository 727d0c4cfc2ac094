//! async-openai. `create_byot` borrows the request, so the history is never cloned.

use anyhow::Context;
use async_openai::config::OpenAIConfig;
use async_openai::types::chat::{
    ChatCompletionMessageToolCalls as ToolCalls, ChatCompletionRequestAssistantMessage,
    ChatCompletionRequestToolMessage, ChatCompletionRequestUserMessage,
    ChatCompletionResponseMessage, ChatCompletionTool, ChatCompletionTools,
    CreateChatCompletionRequest, CreateChatCompletionResponse, FunctionObject,
};
use bench_job::texts::{self, Pages};
use bench_job::{Agent, Client, Job, Listener, Target};
use futures_util::StreamExt;

struct AsyncOpenAi {
    client: async_openai::Client<OpenAIConfig>,
    pages: Pages,
}

fn request() -> CreateChatCompletionRequest {
    CreateChatCompletionRequest {
        model: texts::MODEL.into(),
        messages: vec![ChatCompletionRequestUserMessage::from(texts::PROMPT).into()],
        ..Default::default()
    }
}

impl AsyncOpenAi {
    async fn ask(
        &self,
        request: &CreateChatCompletionRequest,
    ) -> anyhow::Result<ChatCompletionResponseMessage> {
        let mut reply: CreateChatCompletionResponse =
            self.client.chat().create_byot(request).await?;
        Ok(reply.choices.pop().context("no choice")?.message)
    }
}

impl Client for AsyncOpenAi {
    async fn new(job: &Job, target: &Target) -> anyhow::Result<Self> {
        let config = OpenAIConfig::new().with_api_base(&target.url).with_api_key(texts::KEY);
        Ok(Self {
            client: async_openai::Client::with_config(config),
            pages: Pages::new(job.agent()),
        })
    }

    async fn call(&self) -> anyhow::Result<String> {
        self.ask(&request()).await?.content.context("no text")
    }

    async fn stream(&self, listener: &mut Listener) -> anyhow::Result<()> {
        let streamed = CreateChatCompletionRequest { stream: Some(true), ..request() };
        let mut chunks = self.client.chat().create_stream(streamed).await?;
        while let Some(chunk) = chunks.next().await {
            for choice in chunk?.choices {
                listener.text(choice.delta.content.as_deref().unwrap_or_default());
            }
        }
        Ok(())
    }

    async fn agent(&self, _: Agent) -> anyhow::Result<String> {
        let function = FunctionObject {
            name: texts::TOOL.into(),
            description: Some(texts::TOOL_DESCRIPTION.into()),
            parameters: Some(texts::tool_schema()),
            strict: None,
        };
        let mut request = request();
        request.tools = Some(vec![ChatCompletionTools::Function(ChatCompletionTool { function })]);
        loop {
            let reply = self.ask(&request).await?;
            let Some(calls) = reply.tool_calls else { return reply.content.context("no text") };
            let [ToolCalls::Function(call)] = &calls[..] else { anyhow::bail!("not one call") };
            let result = ChatCompletionRequestToolMessage {
                content: self.pages.read(&serde_json::from_str(&call.function.arguments)?)?.into(),
                tool_call_id: call.id.clone(),
            };
            let said = ChatCompletionRequestAssistantMessage {
                tool_calls: Some(calls),
                ..Default::default()
            };
            request.messages.extend([said.into(), result.into()]);
        }
    }
}

fn main() -> anyhow::Result<()> {
    bench_job::run::<AsyncOpenAi>()
}
