#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod script;
mod scripted;
mod step;
mod view;

pub use script::{Call, Script};
pub use scripted::{Recorded, Scripted};
pub use step::{Point, Step};
pub use view::View;
