//! Tool results that are kept only where a provider has encoded them.

use std::sync::OnceLock;

use bytes::Bytes;
use parking_lot::Mutex;

use crate::Message;

/// A result's place in its transcript, and its content as a JSON string.
type Encoded = (usize, Bytes);

/// Stands beside a list of messages, and has the contents that it emptied out of them.
#[derive(Default)]
pub(crate) struct Stowage {
    /// These wait for the next change to the list, since its strings may be borrowed until then.
    offered: Mutex<Vec<Encoded>>,
    stowed: Vec<Encoded>,
    /// No message from this one on is stowed.
    whole_from: usize,
    /// A whole copy of the list, made for a reader.
    restored: OnceLock<Vec<Message>>,
}

impl Stowage {
    pub(crate) fn offer(&self, encoded: impl IntoIterator<Item = Encoded>) {
        self.offered.lock().extend(encoded);
    }

    pub(crate) fn count(&self) -> usize {
        if self.restored.get().is_some() { 0 } else { self.stowed.len() }
    }

    /// The list, whole at least from `start` on.
    pub(crate) fn read<'a>(&'a self, messages: &'a [Message], start: usize) -> &'a [Message] {
        if start >= self.whole_from {
            return messages;
        }
        self.restored.get_or_init(|| self.restore(messages.to_vec()))
    }

    pub(crate) fn into_whole(mut self, messages: Vec<Message>) -> Vec<Message> {
        self.restored.take().unwrap_or_else(|| self.restore(messages))
    }

    /// Comes before each change to the list. What was restored stays whole until it is offered again.
    pub(crate) fn settle(&mut self, messages: &mut Vec<Message>) {
        if let Some(restored) = self.restored.take() {
            (*messages, self.stowed, self.whole_from) = (restored, Vec::new(), 0);
        }
        for (index, json) in self.offered.get_mut().drain(..) {
            let Some(content) = content_at(messages, index).filter(|text| !text.is_empty()) else {
                continue;
            };
            debug_assert!(decode(&json) == *content, "result {index} was offered as another text");
            *content = String::new();
            self.stowed.push((index, json));
            self.whole_from = self.whole_from.max(index + 1);
        }
    }

    fn restore(&self, mut messages: Vec<Message>) -> Vec<Message> {
        for (index, json) in &self.stowed {
            if let Some(content) = content_at(&mut messages, *index) {
                *content = decode(json);
            }
        }
        messages
    }
}

impl Clone for Stowage {
    fn clone(&self) -> Self {
        Self { stowed: self.stowed.clone(), whole_from: self.whole_from, ..Self::default() }
    }
}

fn content_at(messages: &mut [Message], index: usize) -> Option<&mut String> {
    match messages.get_mut(index)? {
        Message::Tool(result) => Some(&mut result.content),
        _ => None,
    }
}

fn decode(json: &[u8]) -> String {
    serde_json::from_slice(json).expect("`Transcript::stow` takes only JSON strings")
}
