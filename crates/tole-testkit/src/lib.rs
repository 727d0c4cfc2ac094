#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod script;
mod scripted;
#[cfg(feature = "server")]
mod server;
mod step;
mod view;

#[cfg(feature = "server")]
pub use http;
pub use script::{Call, Script};
pub use scripted::{Recorded, Scripted};
#[cfg(feature = "server")]
pub use server::{Dialect, Received, Server, ServerBuilder, WireStyle};
pub use step::{Point, Step};
pub use view::View;
