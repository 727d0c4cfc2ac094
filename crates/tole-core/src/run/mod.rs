//! One run: the thin async driver around the mission's state machine.

mod builder;
mod clearance;
mod context;
mod decision;
mod driver;
mod event;
mod interrupt;
mod model_call;
mod notes;
mod opening;
mod parking;
mod spans;
mod stream;
mod tool_calls;
mod turn_options;

pub use builder::Run;
pub use context::RunContext;
pub use decision::Decision;
pub use event::RunEvent;
pub use stream::{RunEvents, RunHandle};
pub use turn_options::TurnOptions;
