#![doc = include_str!("../README.md")]

mod body;
mod client;
mod clock;
mod connector;
mod failure;
mod options;
mod proxy;
mod response;
mod socket;
mod sse;
mod tls;

pub use body::Body;
pub use bytes::Bytes;
pub use client::HttpClient;
pub use http;
pub use options::{HttpOptions, HttpOptionsError, Limits, Timeouts};
pub use proxy::Proxy;
pub use response::ResponseBody;
pub use sse::{SseEvent, SseParser};
