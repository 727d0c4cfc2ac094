//! Tool results that are kept only where a provider has encoded them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;

use bytes::Bytes;
use parking_lot::Mutex;

use crate::Message;

/// Stands beside a list of messages, and has the contents that it emptied out of them.
#[derive(Default)]
pub(crate) struct Stowage {
    /// Each content as a JSON string, by its message's index.
    stowed: BTreeMap<usize, Bytes>,
    /// These wait for the next change to the list, since its strings may be borrowed until then.
    offered: Mutex<Vec<(usize, Bytes)>>,
    /// A whole copy of the list, made for a reader who borrows it.
    restored: OnceLock<Vec<Message>>,
    /// Whoever read the whole list is likely to do so at each step, and each time would copy it.
    is_closed: bool,
}

impl Stowage {
    pub(crate) fn offer(&self, encoded: impl IntoIterator<Item = (usize, Bytes)>) {
        self.offered.lock().extend(encoded);
    }

    pub(crate) fn count(&self) -> usize {
        if self.restored.get().is_some() { 0 } else { self.stowed.len() }
    }

    /// The whole list. What this decodes is kept.
    pub(crate) fn all<'a>(&'a self, messages: &'a [Message]) -> &'a [Message] {
        if self.stowed.is_empty() {
            return messages;
        }
        self.restored.get_or_init(|| self.restore(messages.to_vec(), 0))
    }

    /// A part of the list. What this decodes is the reader's own.
    pub(crate) fn part<'a>(
        &'a self,
        messages: &'a [Message],
        part: Range<usize>,
    ) -> Cow<'a, [Message]> {
        match (self.restored.get(), self.stowed.range(part.clone()).next()) {
            (Some(restored), _) => restored[part].into(),
            (None, None) => messages[part].into(),
            (None, Some(_)) => self.restore(messages[part.clone()].to_vec(), part.start).into(),
        }
    }

    pub(crate) fn into_all(mut self, messages: Vec<Message>) -> Vec<Message> {
        self.restored.take().unwrap_or_else(|| self.restore(messages, 0))
    }

    /// Comes before each change to the list.
    pub(crate) fn settle(&mut self, messages: &mut Vec<Message>) {
        if let Some(restored) = self.restored.take() {
            (*messages, self.stowed, self.is_closed) = (restored, BTreeMap::new(), true);
        }
        for (index, json) in self.offered.get_mut().drain(..) {
            if let Some(Message::Tool(result)) = messages.get_mut(index)
                && !result.content.is_empty()
                && !self.is_closed
            {
                debug_assert!(decode(&json) == result.content, "result {index} is another text");
                result.content = String::new();
                self.stowed.insert(index, json);
            }
        }
    }

    /// Fills in `messages`, the first of which is at `start` in the list.
    fn restore(&self, mut messages: Vec<Message>, start: usize) -> Vec<Message> {
        for (index, json) in self.stowed.range(start..start + messages.len()) {
            if let Message::Tool(result) = &mut messages[index - start] {
                result.content = decode(json);
            }
        }
        messages
    }
}

fn decode(json: &[u8]) -> String {
    serde_json::from_slice(json).expect("`Transcript::stow` takes only JSON strings")
}
