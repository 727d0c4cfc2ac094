//! The chain, on paused time.

mod crowd;
mod order;
mod pacing;
mod races;
mod rig;
mod shared;
