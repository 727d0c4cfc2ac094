//! Measures the worker beside `pgbench`, and claiming beside a long history, on a server of its own.
//!
//! Run it with `cargo xtask fleet-bench`. It fails if a target is missed.

#[cfg(unix)]
mod claims;
#[cfg(unix)]
#[path = "../../tests/postgres/cluster.rs"]
mod cluster;
#[cfg(unix)]
mod steps;

use std::process::ExitCode;

#[cfg(unix)]
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let cluster = cluster::Cluster::start();
    let settings = "SELECT current_setting('server_version'), current_setting('fsync')";
    println!("PostgreSQL {}\n", cluster.sql(settings).replace('|', ", fsync "));
    let met = [steps::measure(&cluster).await, claims::measure(&cluster).await];
    if met == [true; 2] { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

#[cfg(not(unix))]
fn main() -> ExitCode {
    eprintln!("this benchmark starts its server on Unix only");
    ExitCode::FAILURE
}

#[cfg(unix)]
fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}
