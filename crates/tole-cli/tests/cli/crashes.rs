//! `kill -9`, and a disk that is full.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;
use tole_testkit::{Call, Server, Step};

use crate::common::{Home, Launch, eventually, provider, tool};

const KILLS: usize = 100;
const SEED: u64 = 4;
const RUN: &str = "run go --session s --ensure --max-steps 100000";

#[test]
fn a_mission_survives_a_hundred_kills() {
    // A strict server rejects any conversation in which a call lacks its result.
    let work = |call: &Call| {
        let step = json!({"step": call.view().tool_results().len() / 2});
        Step::call("pay", &step).and_call("read", &step)
    };
    let server = Server::builder().strict().start(work).unwrap();
    let note =
        |file| format!(r#"read -r step; echo "$step $TOLE_CALL_ID" >> {file}; echo "$step""#);
    let tools = tool("pay", &note("paid")) + &tool("read", &note("read")) + "idempotent = true";
    let home = Home::with(provider(&server) + &tools);

    let (mut random, mut stored, mut kills) = (fastrand::Rng::with_seed(SEED), String::new(), 0);
    while kills < KILLS {
        let lines = stored.lines().count() + random.usize(..6);
        let mut run = home.tole(RUN).start();
        let mut has_ended = || run.child().try_wait().unwrap().is_some();
        eventually("the log grows", || has_ended() || home.log("s").lines().count() >= lines);
        std::thread::sleep(Duration::from_micros(random.u64(..3000)));
        if has_ended() {
            // A child that was forked just before the last kill holds the lock until it execs.
            run.exits(1).says("in use");
            continue;
        }
        drop(run);
        kills += 1;
        let log = home.log("s");
        assert!(log.starts_with(&stored), "kill {kills} lost a stored line");
        stored = log[..log.rfind('\n').map_or(0, |end| end + 1)].to_owned();
    }
    server.set_script(Step::text("Finished."));
    home.tole(RUN).exits(0).prints("Finished.");

    assert!(home.log("s").starts_with(&stored));
    assert_eq!(server.rejections(), [""; 0]);
    let steps = home.entries("s", "step").len() - 1;
    let results = home.results("s");
    assert_eq!(results.len(), 2 * steps);
    assert!(results.iter().any(|result| result.contains("unknown")), "no kill met a running tool");

    let (paid, read) = (home.read("paid"), home.read("read"));
    let payments: Vec<_> = paid.lines().filter(|line| line.starts_with('{')).collect();
    let paid_steps: BTreeSet<_> = payments.iter().map(|line| line.split(' ').next()).collect();
    assert_eq!(paid_steps.len(), payments.len(), "a payment ran twice");
    let reads: BTreeSet<_> = read.lines().filter(|line| line.starts_with('{')).collect();
    assert_eq!(reads.len(), steps, "each read ran, and under one key");

    let requests = server.requests();
    let last = requests.last().unwrap().view().tool_results();
    let mut whole = requests.iter().filter(|request| request.json().is_object());
    assert!(whole.all(|request| last.starts_with(&request.view().tool_results())));
}

#[test]
fn a_full_disk_stops_the_run_before_the_next_side_effect() {
    let long = Step::text("word ".repeat(2000)).and_call("t", "{}");
    let server = Server::start([long, Step::call("t", "{}"), Step::text("Finished.")]);
    let home = Home::with(provider(&server) + &tool("t", "echo ran >> ledger"));
    let limited =
        ["-c", r#"ulimit -f 4; exec "$0" run go --session s"#, env!("CARGO_BIN_EXE_tole")];
    let ran =
        home.command("/bin/sh").args(limited).exits(1).says("cannot write to").says("s.jsonl");
    assert_eq!((ran.stdout.as_str(), home.read("ledger").as_str()), ("", ""));
    home.tole("resume s").exits(0).prints("Finished.");
    assert_eq!(home.read("ledger"), "ran\n");
}
