//! What a provider does with one call.

mod answer;
mod delivery;
mod fault;

use std::sync::Arc;
use std::time::Duration;

use tole_provider::Memo;

pub(crate) use answer::{Answer, Block};
pub(crate) use delivery::Break;
pub use delivery::Point;
#[cfg(feature = "server")]
pub(crate) use fault::Cause;
pub(crate) use fault::Fault;

/// What a provider does with one call: an answer or a fault, and how it is delivered.
///
/// A step means the same to the in-memory provider and to the server. It is cheap to clone.
///
/// ```
/// use std::time::Duration;
/// use tole_testkit::Step;
///
/// let steps = [
///     Step::status(429).retry_after(Duration::from_secs(2)),
///     Step::text("This answer never ends").cut_after(2),
///     Step::call("weather", r#"{"city":"Oslo"}"#).reasoning("I should look it up."),
///     Step::text("It is raining.").pace(Duration::from_millis(20)),
/// ];
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Step(pub(crate) Arc<Plan>);

#[derive(Debug, Clone, Default)]
pub(crate) struct Plan {
    pub answer: Answer,
    /// Takes the place of the answer.
    pub fault: Option<Fault>,
    pub interruption: Option<(Point, Break)>,
    pub delay: Duration,
    pub pace: Duration,
    #[cfg(feature = "server")]
    pub http: crate::server::HttpPlan,
    /// What a server made of a prerendered step.
    pub rendered: Memo,
}

impl Step {
    pub(crate) fn edit(mut self, change: impl FnOnce(&mut Plan)) -> Self {
        let plan = Arc::make_mut(&mut self.0);
        plan.rendered = Memo::new();
        change(plan);
        self
    }
}
