//! The behaviour that every health store must show.

use std::time::Duration;

use tole_provider::{FailureKind, Origin};

use super::{HealthStore, Outage};

const MINUTE: Duration = Duration::from_secs(60);

/// Tests an implementation of [`HealthStore`]. `one` and `other` are two processes' views of the
/// same empty store.
///
/// # Panics
/// If the store breaks the trait's contract.
pub async fn check_health_store(one: &dyn HealthStore, other: &dyn HealthStore) {
    let (link, bystander) =
        (Origin::new("openai/../a model?@1"), Origin::new("openai/../a model?@2"));
    assert_eq!(other.load(&link).await, None, "an empty store knows nothing");
    assert!(other.claim_probe(&link, MINUTE).await, "a link that is not left may be probed");

    let outage = Outage {
        left_for: Some(MINUTE * 10),
        retry_after: Some(MINUTE * 5),
        kind: FailureKind::Quota,
        status: 429,
    };
    one.save(&link, Some(outage));
    let seen = eventually(other, &link, Option::is_some).await.expect("it was awaited");
    assert_eq!((seen.kind, seen.status), (FailureKind::Quota, 429));
    assert!(
        seen.left_for.is_some_and(|time| (MINUTE * 10..MINUTE * 11).contains(&time)),
        "{seen:?}"
    );
    assert!(
        seen.retry_after.is_some_and(|time| time > MINUTE * 4 && time <= MINUTE * 5),
        "{seen:?}"
    );
    assert_eq!(other.load(&bystander).await, None, "links are kept apart");

    assert!(!other.claim_probe(&link, MINUTE * 20).await, "the cooldown is not over");
    assert!(other.claim_probe(&link, MINUTE * 5).await, "the cooldown is over");
    assert!(!one.claim_probe(&link, MINUTE * 5).await, "there is one probe per cooldown");
    assert!(
        one.load(&link).await.is_some_and(|seen| seen.retry_after.is_some()),
        "a claim keeps the hint"
    );

    one.save(&link, Some(Outage { left_for: None, ..outage }));
    eventually(other, &link, |seen| seen.is_some_and(|seen| seen.left_for.is_none())).await;
    one.save(
        &link,
        Some(Outage { left_for: None, retry_after: Some(Duration::from_millis(1)), ..outage }),
    );
    eventually(other, &link, Option::is_none).await;

    one.save(&link, Some(outage));
    eventually(other, &link, Option::is_some).await;
    one.save(&link, None);
    eventually(other, &link, Option::is_none).await;
}

async fn eventually(
    store: &dyn HealthStore,
    link: &Origin,
    holds: fn(&Option<Outage>) -> bool,
) -> Option<Outage> {
    for _ in 0..2000 {
        let seen = store.load(link).await;
        if holds(&seen) {
            return seen;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("a save never became visible; the store holds {:?}", store.load(link).await);
}
