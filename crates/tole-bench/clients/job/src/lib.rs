//! What the runner, the server and every client program agree on: the job, the texts, the meter.

mod client;
mod drive;
mod job;
mod meter;
pub mod texts;

pub use client::{Client, Listener};
pub use drive::{run, run_blocking};
pub use job::{Agent, Job, Style, Target, Task};
pub use meter::{Core, Sample, allow_many_files, keep_to};
