//! SIGTERM.

use std::thread::sleep;
use std::time::Duration;

use crate::cluster::output;
use crate::fleet::{CONCURRENCY, Fleet, PLAN, until};

/// No lease lapses within the test, so a mission moves only if it is handed back.
const LEASE: [&str; 2] = ["--lease", "1h"];
const MISSIONS: usize = CONCURRENCY + 2;

#[test]
#[ignore = "run by cargo xtask postgres"]
fn a_terminated_worker_finishes_its_tools_and_hands_its_missions_back() {
    let fleet = Fleet::start();
    fleet.hold_tools();
    (0..MISSIONS).for_each(|number| fleet.submit(&format!("m{number}")));
    let mut worker = fleet.worker("first", &LEASE);
    until("every slot is in a tool", || fleet.ledger().len() == CONCURRENCY);
    worker.signal("TERM");
    sleep(Duration::from_secs(1));
    fleet.free_tools();
    assert!(worker.exit().success());
    assert_eq!(fleet.ledger().len(), CONCURRENCY, "it started nothing more");
    assert_eq!(fleet.count("tole.live WHERE token IS NULL AND due_at <= now()"), MISSIONS);

    assert!(fleet.worker("second", &["--until-idle"]).exit().success());
    assert_eq!(fleet.ledger().len(), MISSIONS * PLAN.len());
    assert_eq!(fleet.count("tole.batches WHERE position('unknown' IN lines) > 0"), 0);
    let usage = output(fleet.tole().args(["usage", "m0", "--json"]));
    let usage: serde_json::Value = serde_json::from_str(&usage).unwrap();
    assert_eq!(usage["model_calls"], PLAN.len() + 1);
}
