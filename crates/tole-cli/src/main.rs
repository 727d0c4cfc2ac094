//! The tole command: run unattended LLM missions that outlive provider outages.
fn main() {}
