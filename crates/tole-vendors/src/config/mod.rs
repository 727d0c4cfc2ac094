//! Describing an endpoint, and checking the description.

mod endpoint;
mod error;
mod headers;
mod known;
mod options;
mod quirks;
mod style;
mod target;

pub use error::TargetError;
pub(crate) use headers::Headers;
pub use known::{VENDORS, Vendor};
pub use options::{KeyFn, Reasoning, WireOptions};
pub use quirks::{KeyHeader, Quirks, ReasoningSwitch, Temperature};
pub use style::Style;
pub(crate) use target::Checked;
pub use target::Target;
