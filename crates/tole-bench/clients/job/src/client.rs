use anyhow::ensure;
use tokio::sync::oneshot;

use crate::{Agent, Job, Target, texts};

/// A library under test. One value is shared by all callers.
pub trait Client: Sized + Send + Sync + 'static {
    fn new(job: &Job, target: &Target) -> impl Future<Output = anyhow::Result<Self>>;

    /// Asks the prompt and returns the answer.
    fn call(&self) -> impl Future<Output = anyhow::Result<String>> + Send;

    /// Asks the prompt and hands each piece of text to the listener as it arrives.
    fn stream(&self, listener: &mut Listener) -> impl Future<Output = anyhow::Result<()>> + Send;

    /// Asks the prompt, runs the tool for as long as the model calls it, and returns the answer.
    fn agent(&self, agent: Agent) -> impl Future<Output = anyhow::Result<String>> + Send;
}

/// Compares streamed text with what the server sends, however it is cut, and keeps none of it.
#[derive(Debug, Default)]
pub struct Listener {
    tokens: usize,
    rest_of_token: &'static [u8],
    wrong: bool,
    opened: Option<oneshot::Sender<()>>,
}

impl Listener {
    pub(crate) fn announcing(opened: oneshot::Sender<()>) -> Self {
        Self { opened: Some(opened), ..Self::default() }
    }

    pub fn text(&mut self, text: &str) {
        for &byte in text.as_bytes() {
            if self.rest_of_token.is_empty() {
                self.rest_of_token = texts::token(self.tokens).as_bytes();
                self.tokens += 1;
            }
            self.wrong |= self.rest_of_token.split_off_first() != Some(&byte);
        }
        if !text.is_empty() && !self.wrong {
            self.opened();
        }
    }

    /// For the floor, which reads no text: the stream has begun.
    pub fn opened(&mut self) {
        if let Some(opened) = self.opened.take() {
            let _ = opened.send(());
        }
    }

    /// For the floor, which reads no text: a stream of this many events has ended.
    pub fn unread(&mut self, events: usize) {
        self.tokens = events;
    }

    pub(crate) fn check(&self, events: usize) -> anyhow::Result<()> {
        ensure!(!self.wrong && self.rest_of_token.is_empty(), "the streamed text arrived changed");
        ensure!(self.tokens == events, "{} of {events} events arrived", self.tokens);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_right_text_passes() {
        let cases: [(&[&str], bool); 5] = [
            (&["The ", "ledger "], true),
            (&["The le", "", "dger "], true),
            (&["The "], false),
            (&["The", " ledge"], false),
            (&["The", " lodger "], false),
        ];
        for (pieces, passes) in cases {
            let mut listener = Listener::default();
            pieces.iter().for_each(|piece| listener.text(piece));
            assert_eq!(listener.check(2).is_ok(), passes, "{pieces:?}");
        }
    }
}
