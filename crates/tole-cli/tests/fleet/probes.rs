//! What a fleet sends to a primary that is down.

use std::collections::HashSet;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;
use tole_testkit::{Call, Step};

use crate::fleet::{CONCURRENCY, COOLDOWN, Fleet, until};

const PROBES: u32 = 8;

/// Keeps a mission busy for longer than the test lasts.
fn look_again(call: &Call) -> Step {
    let arguments = json!({"mission": call.view().prompt(), "step": 1});
    Step::call("look", arguments).delay(Duration::from_millis(900))
}

#[test]
#[ignore = "run by cargo xtask postgres"]
fn the_whole_fleet_sends_one_probe_per_cooldown() {
    let fleet = Fleet::start();
    fleet.primary.set_script(look_again);
    fleet.reserve.set_script(look_again);
    let _workers = ["a", "b", "c"].map(|name| fleet.worker(name, &[]));
    (0..3 * CONCURRENCY).for_each(|number| fleet.submit(&format!("m{number}")));
    let workers_since =
        |mark| fleet.ledger()[mark..].iter().map(|run| run.worker).collect::<HashSet<_>>().len();
    until("every worker is busy", || workers_since(0) == 3);

    fleet.primary.set_script(Step::status(503));
    until("every mission has moved to the reserve", || {
        let missions = fleet.reserve.requests().into_iter().map(|request| request.view().prompt());
        missions.collect::<HashSet<_>>().len() == 3 * CONCURRENCY
    });
    sleep(COOLDOWN);
    assert_eq!(fleet.count("tole.links WHERE left_at IS NOT NULL"), 1);

    let (began, mark) = (Instant::now(), fleet.ledger().len());
    let (known, carried) = (fleet.primary.count(), fleet.reserve.count());
    // A worker that joins during the outage learns of it from the database.
    let _late = fleet.worker("late", &[]);
    (0..CONCURRENCY).for_each(|number| fleet.submit(&format!("late{number}")));
    until("probes go on", || fleet.primary.count() - known >= PROBES as usize);
    let (probes, elapsed) = ((fleet.primary.count() - known) as u32, began.elapsed());
    println!("{probes} probes in {elapsed:.1?}, beside {} calls", fleet.reserve.count() - carried);
    // One may have been on its way when the count began, and the next may have followed at once.
    assert!(elapsed >= COOLDOWN * (probes - 2), "{probes} probes in {elapsed:?}");
    until("all four workers have been at work", || workers_since(mark) == 4);

    fleet.primary.set_script(look_again);
    until("the fleet knows that the primary is back", || fleet.count("tole.links") == 0);
    until("no worker asks the reserve any more", || {
        let asked = fleet.reserve.count();
        sleep(COOLDOWN * 2);
        fleet.reserve.count() == asked
    });
    assert_eq!(fleet.count("tole.live"), 4 * CONCURRENCY, "the missions were still running");
}
