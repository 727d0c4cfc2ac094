//! Health shared between chains, as processes share it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;
use tole_failover::provider::{FailureKind, Provider};
use tole_failover::{ChainOptions, FileHealthStore, HealthStore, Outage};
use tole_testkit::{Scripted, Step};

use crate::rig::*;

/// Another process with the same links.
fn process(links: &[Scripted], folder: &Path) -> Rig {
    let options = ChainOptions {
        health_store: Some(Arc::new(FileHealthStore::new(folder))),
        ..Default::default()
    };
    Rig::of(links.into(), options, |_, link| Arc::new(link))
}

/// The files keep real time, so a test ages them by hand.
async fn pass_a_cooldown(link: &Scripted, folder: &Path) {
    let outage = Outage {
        left_for: Some(COOLDOWN),
        retry_after: None,
        kind: FailureKind::Server,
        status: 503,
    };
    FileHealthStore::new(folder).save(&link.info().origin, Some(outage));
    sleep(COOLDOWN).await;
}

#[cfg(feature = "store-contract")]
#[tokio::test]
async fn the_file_store_keeps_the_contract() {
    let folder = tempfile::tempdir().unwrap();
    let store = || FileHealthStore::new(folder.path().join("health"));
    tole_failover::check_health_store(&store(), &store()).await;
}

#[tokio::test(start_paused = true)]
async fn processes_send_one_probe_per_cooldown_between_them() {
    let folder = tempfile::tempdir().unwrap();
    let links = [Step::status(503).delay(secs(2)), ok()].map(Scripted::new);
    let fleet = [(); 3].map(|()| process(&links, folder.path()));
    for rig in &fleet {
        assert_eq!(rig.who().await, "b");
    }
    assert_eq!(links[0].count(), 1);

    pass_a_cooldown(&links[0], folder.path()).await;
    for call in Vec::from_iter(fleet.iter().map(Rig::spawn)) {
        call.await.unwrap().unwrap();
    }
    assert_eq!(links[0].count(), 2);

    links[0].set_script(ok());
    pass_a_cooldown(&links[0], folder.path()).await;
    assert_eq!(fleet[0].who().await, "a");
    assert_eq!(
        [fleet[1].who().await, fleet[2].who().await],
        ["a", "a"],
        "one's recovery is everyone's"
    );
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_another_process_claimed_is_left_to_it_until_it_is_cancelled() {
    let folder = tempfile::tempdir().unwrap();
    let links = [Scripted::new([Step::hang(), ok()]), Scripted::new(ok())];
    let (one, other) = (process(&links, folder.path()), process(&links, folder.path()));
    let almost = Outage {
        left_for: Some(COOLDOWN - Duration::from_millis(900)),
        retry_after: None,
        kind: FailureKind::Server,
        status: 503,
    };
    FileHealthStore::new(folder.path()).save(&links[0].info().origin, Some(almost));
    assert_eq!(other.who().await, "b");

    FileHealthStore::new(folder.path())
        .save(&links[0].info().origin, Some(Outage { left_for: Some(COOLDOWN), ..almost }));
    let probe = one.spawn();
    // Its cooldown is over by its own clock, and its next reading is not yet due.
    sleep(Duration::from_millis(950)).await;
    assert_eq!((other.who().await, links[0].count()), ("b".into(), 1));

    probe.abort();
    sleep(secs(1)).await;
    assert_eq!(other.who().await, "a");
}

#[tokio::test(start_paused = true)]
async fn a_hint_holds_for_the_next_process() {
    let folder = tempfile::tempdir().unwrap();
    let links = [Scripted::new(Step::status(429).retry_after(secs(3600)))];
    process(&links, folder.path()).call().await.unwrap_err();
    let error = process(&links, folder.path()).call().await.unwrap_err();
    assert_eq!((error.status, links[0].count()), (429, 1));
    assert!(error.retry_after > Some(secs(3000)));
}

#[tokio::test(start_paused = true)]
async fn hearsay_does_not_strand_a_process_on_a_misconfigured_reserve() {
    let folder = tempfile::tempdir().unwrap();
    let primary = Scripted::new([Step::status(503), ok()]);
    process(&[primary.clone(), Scripted::new(ok())], folder.path()).who().await;
    assert_eq!(process(&[primary, Scripted::new(Step::bad_key())], folder.path()).who().await, "a");
}

#[tokio::test(start_paused = true)]
async fn a_healthy_chain_writes_nothing_and_a_damaged_store_only_loses_the_hint() {
    let folder = tempfile::tempdir().unwrap();
    let files =
        || Vec::from_iter(folder.path().read_dir().unwrap().map(|file| file.unwrap().path()));
    let links = [Scripted::new([ok(), Step::status(503), ok()]), Scripted::new(ok())];
    assert_eq!((process(&links, folder.path()).who().await, files().len()), ("a".into(), 0));
    assert_eq!((process(&links, folder.path()).who().await, files().len()), ("b".into(), 1));
    std::fs::write(&files()[0], "{\"link\": garbage").unwrap();
    assert_eq!(process(&links, folder.path()).who().await, "a");

    links[0].set_script(Step::status(503));
    let unwritable = process(&links, &files()[0].join("not a folder"));
    for _ in 0..3 {
        assert_eq!(unwritable.who().await, "b");
        sleep(secs(2)).await;
    }
    assert_eq!(links[0].count(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_running_process_follows_fresh_news_within_a_second_and_ignores_old() {
    let (folder, links) = (tempfile::tempdir().unwrap(), [ok(), ok()].map(Scripted::new));
    let rig = process(&links, folder.path());
    let tell = |left_for: Option<Duration>| {
        let outage = Outage { left_for, retry_after: None, kind: FailureKind::Server, status: 503 };
        FileHealthStore::new(folder.path()).save(&links[0].info().origin, left_for.map(|_| outage));
    };
    assert_eq!(rig.who().await, "a");
    for (left_for, before, after) in
        [(Some(secs(200)), "a", "a"), (Some(secs(0)), "a", "b"), (None, "b", "a")]
    {
        tell(left_for);
        assert_eq!(rig.who().await, before, "the store is not read for every call");
        sleep(secs(30)).await;
        assert_eq!(rig.who().await, after, "{left_for:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_hint_is_shared_even_if_the_link_is_not_left() {
    let folder = tempfile::tempdir().unwrap();
    let links = [Scripted::new(Step::status(429).retry_after(secs(3600)))];
    let health_store = Some(Arc::new(FileHealthStore::new(folder.path())) as _);
    let options = ChainOptions { leave_after: 9, health_store, ..Default::default() };
    Rig::of(links.to_vec(), options, |_, link| Arc::new(link)).call().await.unwrap_err();
    process(&links, folder.path()).call().await.unwrap_err();
    assert_eq!(links[0].count(), 1);
}
