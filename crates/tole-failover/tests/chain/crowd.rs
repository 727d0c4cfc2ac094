//! What concurrent callers do together.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use tole_failover::{ChainOptions, LinkStatus};
use tole_testkit::Step;

use crate::rig::*;

/// A rig whose links have each failed five times in a row.
async fn all_down<const N: usize>() -> Rig {
    let rig = Rig::new([(); N].map(|()| Step::status(503)));
    for _ in 0..5 {
        rig.call().await.unwrap_err();
    }
    rig.take_events();
    rig
}

#[tokio::test(start_paused = true)]
async fn one_call_in_a_thousand_probes_the_primary() {
    for probe in [Step::status(503), Step::text("a small part").cut_after(2).pace(secs(1))] {
        let rig = Rig::new([probe.delay(secs(1)), ok()]);
        rig.who().await;
        sleep(COOLDOWN).await;
        assert!(rig.crowd(1000).await.iter().all(Result::is_ok));
        assert_eq!(rig.counts(), [2, 1001]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_crowd_follows_the_first_call_that_notices() {
    let rig = Rig::new([Step::status(503), ok().delay(secs(30))]);
    assert!(rig.crowd(50).await.iter().all(Result::is_ok));
    assert_eq!(rig.counts(), [1, 50]);
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_probe_frees_its_slot() {
    let rig = Rig::new([vec![Step::status(503), Step::hang(), ok()], vec![ok()]]);
    rig.who().await;
    sleep(COOLDOWN).await;
    let probe = rig.spawn();
    sleep(secs(1)).await;
    assert_eq!((rig.who().await, rig.chain.health()[0].status), ("b".into(), LinkStatus::Probing));
    rig.take_events();
    probe.abort();
    probe.await.unwrap_err();
    assert_eq!(rig.take_events(), ["a abandoned"]);
    assert_eq!(rig.who().await, "a");
}

#[tokio::test(start_paused = true)]
async fn attempts_from_before_a_change_do_not_undo_it() {
    let rig = Rig::new([vec![ok().delay(secs(10)), Step::status(503), ok()], vec![ok()]]);
    let slow_success = rig.spawn();
    sleep(secs(1)).await;
    assert_eq!(rig.who().await, "b");
    slow_success.await.unwrap().unwrap();
    assert_eq!(rig.who().await, "b");

    let late_failure = Step::text("a b c").pace(secs(400)).cut_after(2);
    let rig = Rig::new([vec![late_failure, Step::status(503), ok()], vec![ok()]]);
    let slow_failure = rig.spawn();
    sleep(secs(1)).await;
    assert_eq!(rig.who().await, "b");
    sleep(COOLDOWN).await;
    assert_eq!(rig.who().await, "a");
    slow_failure.await.unwrap().unwrap();
    assert_eq!(rig.who().await, "a");
}

#[tokio::test(start_paused = true)]
async fn a_failed_probe_costs_each_waiting_caller_one_pass() {
    let rig = all_down::<2>().await;
    rig.links.iter().for_each(|link| link.set_script(Step::status(502).delay(secs(1))));
    let began = Instant::now();
    for result in rig.crowd(200).await {
        assert_eq!(Vec::from_iter(result.unwrap_err().all().map(|error| error.status)), [502, 502]);
    }
    assert_eq!((rig.counts(), began.elapsed()), (vec![6, 6], secs(1)));
    let recorded = rig.take_events().iter().filter(|event| event.ends_with("server")).count();
    assert_eq!(recorded, 2, "a borrowed failure is no attempt");
}

#[tokio::test(start_paused = true)]
async fn a_probes_first_output_frees_the_crowd() {
    let rig = all_down::<1>().await;
    rig.links[0].set_script([Step::text("slow and long").delay(secs(1)).pace(secs(100)), ok()]);
    let (probe, began) = (rig.spawn(), Instant::now());
    assert!(rig.crowd(100).await.iter().all(Result::is_ok));
    assert_eq!((began.elapsed(), probe.is_finished()), (secs(1), false));
}

#[tokio::test(start_paused = true)]
async fn a_hung_probe_of_one_link_does_not_hide_that_another_is_back() {
    let rig = all_down::<2>().await;
    rig.links[0].set_script(Step::hang());
    rig.links[1].set_script(Step::text("long answer").delay(secs(1)).pace(secs(1)));
    let _stuck = rig.spawn();
    assert!(rig.crowd(100).await.iter().all(Result::is_ok));
    assert_eq!(rig.counts(), [6, 105]);
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_probe_at_the_gate_passes_to_a_waiting_caller() {
    let rig = all_down::<1>().await;
    rig.links[0].set_script([Step::hang(), ok()]);
    let (probe, waiting) = (rig.spawn(), rig.spawn());
    sleep(secs(5)).await;
    assert_eq!(rig.take_events(), ["ask a", "Probe"]);
    probe.abort();
    waiting.await.unwrap().unwrap();
    assert_eq!(rig.take_events(), ["a abandoned", "WaitOver", "ask a", "fine"]);
}

#[tokio::test(start_paused = true)]
async fn probes_slow_to_one_a_second() {
    let rig = all_down::<1>().await;
    for _ in 0..12 {
        rig.call().await.unwrap_err();
    }
    let gaps = Vec::from_iter(
        rig.links[0].starts()[5..].windows(2).map(|pair| (pair[1] - pair[0]).as_millis()),
    );
    assert_eq!(gaps, [10, 20, 40, 80, 160, 320, 640, 1000, 1000, 1000, 1000]);
}

#[tokio::test(start_paused = true)]
async fn stray_errors_and_bad_requests_hold_nobody_up() {
    let four_down = || vec![Step::status(503); 4];
    let rig = Rig::new([[
        four_down(),
        vec![ok()],
        four_down(),
        vec![Step::status(400); 9],
        vec![ok().delay(secs(1))],
    ]
    .concat()]);
    for _ in 0..18 {
        let _mostly_failures = rig.call().await;
    }
    let began = Instant::now();
    assert!(rig.crowd(50).await.iter().all(Result::is_ok));
    assert_eq!(began.elapsed(), Duration::from_secs(1));
}

#[tokio::test(start_paused = true)]
async fn a_reserve_with_a_bad_key_does_not_keep_the_gate_open() {
    let rig = Rig::new([Step::status(503).delay(secs(1)), Step::bad_key().delay(secs(1))]);
    for _ in 0..5 {
        rig.call().await.unwrap_err();
    }
    for result in rig.crowd(100).await {
        assert!(
            blamed(result).contains(&"a 503".into()),
            "every caller learns that the primary is down"
        );
    }
    assert!(rig.counts().iter().all(|count| *count <= 7), "{:?}", rig.counts());
}

#[tokio::test(start_paused = true)]
async fn a_sole_links_failure_carries_the_hint_that_another_call_got() {
    let rig =
        Rig::new([[Step::status(503).delay(secs(2)), Step::status(429).retry_after(secs(60))]]);
    let results = rig.crowd(2).await;
    let slow = results[0].as_ref().unwrap_err();
    assert_eq!((slow.status, slow.retry_after), (503, Some(secs(58))));
}

#[tokio::test(start_paused = true)]
async fn two_lost_races_leave_a_link_whatever_leave_after_says() {
    let rig =
        Rig::with([Step::hang(), ok()], ChainOptions { leave_after: 9, ..Default::default() });
    for _ in 0..3 {
        rig.who().await;
    }
    assert_eq!(rig.counts(), [2, 3]);
}
