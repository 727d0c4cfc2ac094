//! OpenAI Responses.

mod item;
mod reply;
mod request;

pub(super) use request::Responses;

crate::driver::named_provider!(ResponsesProvider, Responses, "OpenAI Responses");
