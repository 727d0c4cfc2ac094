//! When a step's output comes, and where it breaks off.

use std::time::Duration;

use super::{Fault, Step};

/// A place in a reply. A plain number is a count of [`Pieces`](Self::Pieces).
///
/// A reply that is not streamed has no pieces or events, so those places are the start of its body
/// for 0 and the middle otherwise.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Point {
    /// After this many pieces of output. If there are fewer, after the last one: never so late that
    /// the reply is whole.
    Pieces(usize),
    /// After this many events of a stream, of any kind. In memory, the same as pieces.
    Events(usize),
    /// After this many bytes of the body. In memory, after the piece that reaches as much output.
    Bytes(usize),
}

impl From<usize> for Point {
    fn from(pieces: usize) -> Self {
        Self::Pieces(pieces)
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Break {
    Cut,
    Disconnect,
    Stall,
    Fail(Fault),
    Endless(String),
}

/// Timing and interruptions.
impl Step {
    /// Waits this much longer before replying. A [`hang`](Self::hang) stays one.
    pub fn delay(self, delay: Duration) -> Self {
        self.edit(|plan| plan.delay = plan.delay.saturating_add(delay))
    }

    /// Waits this long between pieces of output.
    pub fn pace(self, gap: Duration) -> Self {
        self.edit(|plan| plan.pace = gap)
    }

    /// Stops here and ends HTTP cleanly, so that only the wire style shows the reply to be partial.
    pub fn cut_after(self, point: impl Into<Point>) -> Self {
        self.interrupt(point.into(), Break::Cut)
    }

    /// Delivers everything up to here, then closes the connection in the middle of the body.
    pub fn disconnect_after(self, point: impl Into<Point>) -> Self {
        self.interrupt(point.into(), Break::Disconnect)
    }

    /// Falls silent here and keeps the connection open.
    pub fn stall_after(self, point: impl Into<Point>) -> Self {
        self.interrupt(point.into(), Break::Stall)
    }

    /// Sends `fault` here as an error event. If the reply is not streamed, the error is its body.
    ///
    /// # Panics
    /// If `fault` is an answer.
    #[track_caller]
    pub fn fail_after(self, point: impl Into<Point>, fault: Step) -> Self {
        self.interrupt(point.into(), Break::Fail(fault.fault()))
    }

    /// Repeats `filler` from here for as long as the client reads: an endless line, stream or
    /// error body. In memory, it is the malformed reply that a size limit makes of that.
    pub fn endless_after(self, point: impl Into<Point>, filler: impl Into<String>) -> Self {
        self.interrupt(point.into(), Break::Endless(filler.into()))
    }

    fn interrupt(self, point: Point, how: Break) -> Self {
        self.edit(|plan| plan.interruption = Some((point, how)))
    }
}
