//! The append-only conversation.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Deref;

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::stowage::Stowage;
use crate::{AssistantMessage, Memo, Message, ToolResult};

/// A conversation that can only grow. It reads as a slice of [`Message`]s.
///
/// Because a message never changes once it is here, a provider can keep what it has already
/// encoded in the transcript's [`Memo`] and encode only what is new. Older tool results are then held
/// only in that form (see [`stow`](Self::stow)). The transcript's own methods, such as
/// [`since`](Self::since), decode only what they return. Reading it as a slice decodes all, once, and
/// from then on it keeps its own copies.
///
/// Vendors reject a call without a result and a result without a call, so [`push`](Self::push)
/// repairs both.
///
/// ```
/// use tole_provider::{AssistantMessage, Message, Part, ToolCall, Transcript};
///
/// let call = Part::Call(ToolCall::new("c1", "deploy", "{}"));
/// let mut transcript = Transcript::from(vec![Message::user("Deploy")]);
/// transcript.push(Message::Assistant(AssistantMessage::new(vec![call])));
/// transcript.push(Message::user("Stop!"));
/// assert!(matches!(&transcript[2], Message::Tool(result) if result.is_error));
/// ```
#[derive(Default)]
pub struct Transcript {
    /// Without the contents that `stowage` has.
    messages: Vec<Message>,
    stowage: Stowage,
    /// The ids of the latest reply's calls that still lack a result.
    open_calls: VecDeque<String>,
    weight: usize,
    memo: Memo,
}

impl Transcript {
    /// An empty conversation.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a message.
    ///
    /// Calls that are still open when something other than a result arrives get
    /// [`ToolResult::unknown`]. A result that answers no open call is kept as a user's text.
    pub fn push(&mut self, message: Message) {
        self.stowage.settle(&mut self.messages);
        let message = match message {
            Message::Tool(result) => {
                match self.open_calls.iter().position(|id| *id == result.call_id) {
                    Some(index) => {
                        self.open_calls.remove(index);
                        return self.append(Message::Tool(result));
                    }
                    None => Message::user(format!(
                        "Result of an earlier tool call:\n{}",
                        result.content
                    )),
                }
            }
            other => other,
        };
        while let Some(id) = self.open_calls.pop_front() {
            self.append(Message::Tool(ToolResult::unknown(id)));
        }
        if let Message::Assistant(reply) = &message {
            self.open_calls.extend(reply.calls().map(|call| call.id.clone()));
        }
        self.append(message);
    }

    fn append(&mut self, message: Message) {
        self.weight += message.weight();
        self.messages.push(message);
    }

    /// The number of messages.
    pub fn len(&self) -> usize {
        self.messages.len()
    }

    /// Whether there is no message.
    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    /// The messages from the one at `start` on, if there are any.
    pub fn since(&self, start: usize) -> Cow<'_, [Message]> {
        self.stowage.part(&self.messages, start.min(self.len())..self.len())
    }

    /// The message at `index`, if there is one, and the tool results that follow it.
    pub fn with_results(&self, index: usize) -> Cow<'_, [Message]> {
        let start = index.min(self.len());
        let is_past = |end: &usize| !matches!(self.messages[*end], Message::Tool(_));
        let end = (start + 1..self.len()).find(is_past).unwrap_or(self.len());
        self.stowage.part(&self.messages, start..end)
    }

    /// The newest message.
    pub fn last(&self) -> Option<&Message> {
        // Results are stowed only by the push of a later message.
        self.messages.last()
    }

    /// The model's newest message, and its index.
    pub fn latest_reply(&self) -> Option<(usize, &AssistantMessage)> {
        self.messages.iter().enumerate().rev().find_map(|(index, message)| match message {
            Message::Assistant(reply) => Some((index, reply)),
            _ => None,
        })
    }

    /// For a provider that keeps tool results encoded: names each one's index and its content as a
    /// JSON string, quotes included. From the next [`push`](Self::push) on, the transcript shares those
    /// bytes and frees its own copy, so a long history is held once.
    ///
    /// The bytes must be that very content: they take its place, and only debug builds compare them.
    ///
    /// # Panics
    /// A later use of the transcript panics if they are no JSON string, or in a debug build another text.
    pub fn stow(&self, results: impl IntoIterator<Item = (usize, Bytes)>) {
        self.stowage.offer(results);
    }

    /// How many tool results are now held only as a provider encoded them.
    pub fn stowed(&self) -> usize {
        self.stowage.count()
    }

    /// The sum of [`Message::weight`], without reading the messages.
    pub fn weight(&self) -> usize {
        self.weight
    }

    /// Where providers keep their work on the messages so far.
    pub fn memo(&self) -> &Memo {
        &self.memo
    }
}

/// A clone is whole, so that it keeps none of a provider's bytes alive.
impl Clone for Transcript {
    fn clone(&self) -> Self {
        let (messages, open_calls) = (self.since(0).into_owned(), self.open_calls.clone());
        Self { messages, open_calls, weight: self.weight, ..Self::default() }
    }
}

impl Deref for Transcript {
    type Target = [Message];

    fn deref(&self) -> &[Message] {
        self.stowage.all(&self.messages)
    }
}

impl Extend<Message> for Transcript {
    fn extend<I: IntoIterator<Item = Message>>(&mut self, messages: I) {
        messages.into_iter().for_each(|message| self.push(message));
    }
}

impl From<Vec<Message>> for Transcript {
    fn from(messages: Vec<Message>) -> Self {
        let mut transcript = Self::new();
        transcript.extend(messages);
        transcript
    }
}

impl From<Transcript> for Vec<Message> {
    fn from(transcript: Transcript) -> Self {
        transcript.stowage.into_all(transcript.messages)
    }
}

impl PartialEq for Transcript {
    fn eq(&self, other: &Self) -> bool {
        self.since(0) == other.since(0)
    }
}

impl std::fmt::Debug for Transcript {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.since(0).fmt(f)
    }
}

impl Serialize for Transcript {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.since(0).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Transcript {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Self::from)
    }
}
