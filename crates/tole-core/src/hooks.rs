//! The caller's code around each model call and tool call.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tole_provider::{Content, Reply, ToolCall, ToolResult, WireSize};

use crate::RunContext;

type Hook<T> = Arc<dyn Fn(T, RunContext) -> BoxFuture<'static, Result<T, Veto>> + Send + Sync>;

/// A hook's refusal, with the reason.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Veto(pub String);

/// A model call that is about to be made.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ModelCall {
    /// How many steps of this prompt have been answered.
    pub step: u32,
    /// The user's new message, not yet logged: the prompt at first, and empty later. Whatever the
    /// hook leaves here is added to the conversation.
    pub input: Vec<Content>,
    /// The size of the conversation so far.
    pub size: WireSize,
}

/// Async functions that observe, redact, rewrite or veto what a run does.
///
/// Each gets something new before it is logged or sent, and returns it changed or as it was. Hooks
/// of one kind run in the order they were added.
///
/// ```
/// use tole_core::{Hooks, Veto};
///
/// let hooks = Hooks::new()
///     .before_tool(|call, _| async move {
///         if call.arguments.contains("/etc") { Err(Veto("/etc is off limits".into())) } else { Ok(call) }
///     })
///     .after_tool(|(call, mut result), _| async move {
///         result.content = result.content.replace("hunter2", "[password]");
///         Ok((call, result))
///     });
/// ```
#[derive(Clone, Default)]
pub struct Hooks {
    pub(crate) before_model: Stage<ModelCall>,
    pub(crate) after_model: Stage<Reply>,
    pub(crate) before_tool: Stage<ToolCall>,
    pub(crate) after_tool: Stage<(ToolCall, ToolResult)>,
    pub(crate) rewrites_replies: bool,
}

impl Hooks {
    /// No hooks.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs before each model call. A veto ends the run as incomplete.
    #[must_use]
    pub fn before_model<F>(
        mut self,
        hook: impl Fn(ModelCall, RunContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<ModelCall, Veto>> + Send + 'static,
    {
        self.before_model.add(hook);
        self
    }

    /// Sees each reply, after its text was streamed. A veto drops the reply and ends the run as incomplete.
    #[must_use]
    pub fn after_model<F>(
        mut self,
        hook: impl Fn(Reply, RunContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), Veto>> + Send + 'static,
    {
        self.after_model.add(move |reply: Reply, context| {
            let verdict = hook(reply.clone(), context);
            async move { verdict.await.map(|()| reply) }
        });
        self
    }

    /// Like [`after_model`](Self::after_model), but may change the reply's message. This turns live
    /// text off: a reply's text is reported whole, once the hook has seen it.
    #[must_use]
    pub fn rewrite_reply<F>(
        mut self,
        hook: impl Fn(Reply, RunContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Reply, Veto>> + Send + 'static,
    {
        self.after_model.add(hook);
        self.rewrites_replies = true;
        self
    }

    /// Runs before each tool call and its approval. A changed name or arguments go to the tool; the
    /// conversation keeps what the model wrote. A veto becomes an error result.
    #[must_use]
    pub fn before_tool<F>(
        mut self,
        hook: impl Fn(ToolCall, RunContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<ToolCall, Veto>> + Send + 'static,
    {
        self.before_tool.add(hook);
        self
    }

    /// Runs on what each tool returned, before it is capped. A veto replaces it with an error result.
    #[must_use]
    pub fn after_tool<F>(
        mut self,
        hook: impl Fn((ToolCall, ToolResult), RunContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(ToolCall, ToolResult), Veto>> + Send + 'static,
    {
        self.after_tool.add(hook);
        self
    }
}

impl std::fmt::Debug for Hooks {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Hooks").finish_non_exhaustive()
    }
}

/// The hooks of one kind.
#[derive(Clone)]
pub(crate) struct Stage<T>(Vec<Hook<T>>);

impl<T> Default for Stage<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Send> Stage<T> {
    fn add<F>(&mut self, hook: impl Fn(T, RunContext) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<T, Veto>> + Send + 'static,
    {
        self.0.push(Arc::new(move |value, context| Box::pin(hook(value, context))));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) async fn run(&self, mut value: T, context: &RunContext) -> Result<T, Veto> {
        for hook in &self.0 {
            value = hook(value, context.clone()).await?;
        }
        Ok(value)
    }
}
