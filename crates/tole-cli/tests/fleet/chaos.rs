//! 300 missions on three workers, through every fault.
//!
//! Missions come in waves. Each fault strikes while every slot of every worker is inside a tool that
//! is not idempotent and more missions are queued, except the last, which strikes at full speed.

use std::collections::{BTreeMap, HashMap};
use std::thread::sleep;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use tole_testkit::Step;

use crate::cluster::PASSWORD;
use crate::fleet::{CONCURRENCY, Fleet, KEY, PLAN, Worker, follow_the_plan, until};

const LEASE: [&str; 2] = ["--lease", "3s"];
const MISSIONS: usize = 300;
const WAVE: usize = 40;

struct Waves<'a> {
    fleet: &'a Fleet,
    submitted: usize,
}

impl Waves<'_> {
    /// Queues missions, and returns once all three workers are full and held.
    fn fill(&mut self, missions: usize) {
        let before = self.fleet.ledger().len();
        self.fleet.hold_tools();
        for number in self.submitted..self.submitted + missions {
            self.fleet.submit(&format!("m{number}"));
        }
        self.submitted += missions;
        until("every slot is in a tool", || self.fleet.ledger().len() >= before + 3 * CONCURRENCY);
    }

    fn run_out(&self) {
        self.fleet.free_tools();
        self.fleet.until_done(self.submitted);
    }
}

#[test]
#[ignore = "run by cargo xtask postgres"]
fn every_mission_finishes_once_through_every_fault() {
    let fleet = Fleet::start();
    let mut workers = ["a", "b", "c"].map(|name| fleet.worker(name, &LEASE));
    let mut waves = Waves { fleet: &fleet, submitted: 0 };

    waves.fill(WAVE);
    workers[0] = fleet.worker("a2", &LEASE);
    waves.run_out();

    waves.fill(WAVE);
    freeze_past_the_lease(&waves, &workers[1]);

    waves.fill(WAVE);
    fleet.database.crash();
    fleet.free_tools();
    sleep(Duration::from_secs(4));
    fleet.database.resume();
    fleet.until_done(waves.submitted);

    waves.fill(WAVE);
    fleet.primary.set_script(Step::status(503));
    waves.run_out();

    waves.fill(WAVE);
    fleet.reserve.stop();
    fleet.free_tools();
    until("missions park", || {
        fleet.count("tole.live WHERE status = 'parked' AND token IS NULL") > 0
    });
    fleet.reserve.restart().unwrap();
    fleet.until_done(waves.submitted);

    waves.fill(MISSIONS - waves.submitted);
    let before = fleet.ledger().len();
    let after_more_tools = |more| until("tools run", || fleet.ledger().len() >= before + more);
    fleet.free_tools();
    after_more_tools(20);
    workers[2] = fleet.worker("c2", &LEASE);
    fleet.primary.set_script(follow_the_plan);
    after_more_tools(80);
    fleet.database.shut_down();
    fleet.database.resume();
    after_more_tools(140);
    workers[0] = fleet.worker("a3", &LEASE);
    assert!(fleet.worker("last", &["--until-idle"]).exit().success());
    assert_eq!(fleet.count("tole.live WHERE due_at IS NOT NULL"), 0, "the last worker left early");
    fleet.until_done(MISSIONS);

    for worker in &mut workers {
        worker.signal("TERM");
        assert!(worker.exit().success());
        assert!(!worker.said().contains(PASSWORD) && !worker.said().contains(KEY));
    }
    assert_eq!([fleet.primary.rejections(), fleet.reserve.rejections()].concat(), [""; 0]);
    audit(&fleet);
}

fn freeze_past_the_lease(waves: &Waves<'_>, worker: &Worker) {
    let fleet = waves.fleet;
    worker.signal("STOP");
    waves.run_out();
    assert_eq!(fleet.count("pg_stat_activity WHERE state LIKE 'idle in transaction%'"), 0);

    let (batches, tools) = (fleet.count("tole.batches"), fleet.ledger().len());
    worker.signal("CONT");
    until("it has found each of its missions taken over", || {
        worker.said().matches("taken over").count() >= CONCURRENCY
    });
    assert_eq!((fleet.count("tole.batches"), fleet.ledger().len()), (batches, tools));
}

#[derive(Deserialize)]
struct Batch {
    session: String,
    sequence: usize,
    token: i64,
    text: String,
}

/// Each session's lines, after checking that they have no gap and that no writer came back.
fn logs(fleet: &Fleet) -> BTreeMap<String, Vec<Value>> {
    let batches = fleet.database.sql(
        "SELECT json_agg(b ORDER BY sequence) FROM
         (SELECT session, sequence, token, convert_from(lines, 'UTF8') AS text FROM tole.batches) b",
    );
    let (mut logs, mut tokens) = (BTreeMap::<_, Vec<Value>>::new(), HashMap::new());
    for Batch { session, sequence, token, text } in
        serde_json::from_str::<Vec<_>>(&batches).unwrap()
    {
        assert!(tokens.insert(session.clone(), token) <= Some(token), "{session} has a fork");
        let log = logs.entry(session.clone()).or_default();
        assert_eq!(sequence, log.len(), "{session} has a gap or an overlap");
        log.extend(text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    }
    logs
}

fn audit(fleet: &Fleet) {
    let mut runs = HashMap::<_, usize>::new();
    for run in fleet.ledger() {
        assert_eq!(run.tool, PLAN[run.step]);
        *runs.entry((run.mission, run.step)).or_default() += 1;
    }
    let logs = logs(fleet);
    assert_eq!(logs.len(), MISSIONS);
    let (mut unknown, mut by_reserve) = (0, 0);
    for (mission, log) in &logs {
        let lines = |kind| log.iter().filter(move |line| line["type"] == kind);
        assert_eq!(lines("step").count(), PLAN.len() + 1, "{mission}: {log:#?}");
        assert_eq!(lines("tool_result").count(), PLAN.len(), "{mission}: {log:#?}");
        assert_eq!(log.iter().position(|line| line["status"] == "done"), Some(log.len() - 1));
        by_reserve += lines("step").filter(|step| step["provider"] == "reserve").count();

        for (step, line) in lines("tool_result").enumerate() {
            let ran = runs.get(&(mission.clone(), step)).copied().unwrap_or_default();
            let said = line["result"]["content"].as_str().unwrap();
            let is_sound = match (PLAN[step], said) {
                ("look", "ok") => ran >= 1,
                ("pay", "ok") => ran == 1,
                ("pay", _) => ran <= 1 && (said.contains("unknown") || ran == 0),
                _ => false,
            };
            assert!(is_sound, "{mission}: call {step} ran {ran} times and gave {said:?}");
            unknown += usize::from(said != "ok");
        }
    }
    println!("{unknown} unknown outcomes, {by_reserve} steps by the reserve");
    assert!(unknown >= 2 * CONCURRENCY, "the kill and the freeze must have cut into tools");
    assert!(by_reserve >= WAVE, "the reserve must have carried missions");
    assert_eq!(fleet.count(&format!("tole.batches WHERE position('{KEY}' IN lines) > 0")), 0);
}
