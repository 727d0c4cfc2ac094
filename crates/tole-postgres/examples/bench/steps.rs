//! Steps per second, beside `pgbench` making as many commits of the same size.

use std::process::Command;
use std::time::Instant;

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tole_core::{
    Client, Content, Session, SessionId, Tool, ToolkitOptions, TurnOptions, create_toolkit,
};
use tole_postgres::{PostgresOptions, PostgresStore, Worker, WorkerOptions};
use tole_testkit::{Call, Scripted, Step};

use crate::cluster::{Cluster, output, program};
use crate::median;

const ROUNDS: usize = 5;
const MISSIONS: usize = 1000;
const STEPS: usize = 10;
const CONCURRENCY: usize = 64;
const RESULT_BYTES: usize = 1000;

struct Load {
    seconds: f64,
    commits: usize,
    log_bytes: usize,
}

/// Returns whether the worker is within 2× of `pgbench`.
pub(crate) async fn measure(cluster: &Cluster) -> bool {
    let options = PostgresOptions::default();
    let connections = options.connections;
    let store = PostgresStore::connect(&cluster.url(), options).await.unwrap();
    cluster.sql("CREATE TABLE plain (id bigserial PRIMARY KEY, lines text NOT NULL)");
    println!(
        "{MISSIONS} missions of {STEPS} steps, {CONCURRENCY} at once, {connections} connections"
    );
    println!("round  commits  bytes each  tole steps/s  pgbench steps/s  ratio");

    let rate = |seconds| (MISSIONS * STEPS) as f64 / seconds;
    let (mut ours, mut theirs, mut ratios) = (Vec::new(), Vec::new(), Vec::new());
    for round in 1..=ROUNDS {
        let load = run_missions(cluster, &store).await;
        let (tole, plain) = (rate(load.seconds), rate(pgbench(cluster, &load, connections)));
        let (commits, each, ratio) = (load.commits, load.log_bytes / load.commits, plain / tole);
        println!("{round:5}  {commits:7}  {each:10}  {tole:12.0}  {plain:15.0}  {ratio:5.2}");
        ours.push(tole);
        theirs.push(plain);
        ratios.push(ratio);
    }
    let (tole, plain, ratio) = (median(ours), median(theirs), median(ratios));
    println!("{:26}  {tole:12.0}  {plain:15.0}  {ratio:5.2}  (target: at most 2)", "median");
    let stored = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables WHERE schemaname = 'tole'";
    let each = |sql| number(cluster, sql) / (ROUNDS * MISSIONS);
    println!("a mission's log of {} bytes takes {} on disk\n", each(LOG_BYTES), each(stored));
    ratio <= 2.0
}

const LOG_BYTES: &str = "SELECT sum(length(lines)) FROM tole.batches";
/// Each transaction that writes takes the next id.
const COMMITS: &str = "SELECT pg_snapshot_xmax(pg_current_snapshot())";

fn number(cluster: &Cluster, sql: &str) -> usize {
    cluster.sql(sql).parse().unwrap()
}

fn noise(bytes: usize) -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(bytes).collect()
}

async fn run_missions(cluster: &Cluster, store: &PostgresStore) -> Load {
    let submit = async |_| {
        let session = Session::create_or_open(store, SessionId::generate(), None).await.unwrap();
        session.submit(vec![Content::Text("Work.".into())], TurnOptions::default()).await.unwrap();
    };
    stream::iter(0..MISSIONS).for_each_concurrent(CONCURRENCY, submit).await;

    let model = Scripted::new(|call: &Call| match call.bytes() / RESULT_BYTES + 1 {
        ..STEPS => Step::call("read", "{}"),
        _ => Step::text("Done."),
    })
    .unrecorded();
    let result = noise(RESULT_BYTES);
    let read = Tool::with_schema("read", "Read", json!({"type": "object"}), move |_: Value, _| {
        std::future::ready(Ok(result.clone()))
    });
    let toolkit = create_toolkit(ToolkitOptions { tools: vec![read], ..Default::default() }).await;
    let worker = Worker::new(store.clone(), Client::with_provider(model.clone()), toolkit.unwrap());
    let options =
        WorkerOptions { concurrency: CONCURRENCY, until_idle: true, ..Default::default() };

    cluster.sql("CHECKPOINT");
    let (commits, log_bytes) = (number(cluster, COMMITS), number(cluster, LOG_BYTES));
    let began = Instant::now();
    worker.run(options).await.unwrap();
    let seconds = began.elapsed().as_secs_f64();
    assert_eq!(model.count(), MISSIONS * STEPS);
    assert_eq!(cluster.sql("SELECT DISTINCT status FROM tole.sessions"), "done");
    Load {
        seconds,
        commits: number(cluster, COMMITS) - commits,
        log_bytes: number(cluster, LOG_BYTES) - log_bytes,
    }
}

/// The seconds that the load's commits take as bare prepared inserts.
fn pgbench(cluster: &Cluster, load: &Load, connections: usize) -> f64 {
    let script = cluster.write("plain.sql", "INSERT INTO plain (lines) VALUES (:lines);\n");
    cluster.sql("CHECKPOINT");
    let report = output(
        Command::new(program("pgbench"))
            .args(["--no-vacuum", "--protocol=prepared"])
            .arg(format!("--client={connections}"))
            .arg(format!("--transactions={}", load.commits / connections))
            .arg(format!("--define=lines={}", noise(load.log_bytes / load.commits)))
            .arg(format!("--file={}", script.display()))
            .arg(cluster.url()),
    );
    let rate = report.split_once("tps = ").and_then(|(_, rest)| rest.split(' ').next());
    load.commits as f64 / rate.unwrap().parse::<f64>().unwrap()
}
