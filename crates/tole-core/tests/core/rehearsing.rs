//! Rehearsing a chain.

use tole_core::failover::Link;
use tole_core::provider::{Delivery, FailureKind, ProviderError};
use tole_core::rehearse;
use tole_testkit::{Call, Scripted, Step};

use crate::support::secs;

fn capable() -> Scripted {
    Scripted::new(|call: &Call<'_>| match call.view().tool_results().first() {
        None => Step::call(&call.view().tools[0], r#"{"city":"Paris"}"#),
        Some(result) => Step::text(&result.content),
    })
}

async fn verdicts(links: Vec<Scripted>) -> Vec<String> {
    let links =
        Vec::from_iter(links.into_iter().zip('a'..).map(|(link, label)| Link::new(label, link)));
    let rows = rehearse(&links, secs(60)).await.into_iter();
    rows.map(|row| {
        format!(
            "{}{} {}",
            row.begun_on,
            row.finished_on,
            row.result.map_or_else(|error| error.to_string(), |()| "ok".into())
        )
    })
    .collect()
}

#[tokio::test(start_paused = true)]
async fn each_link_and_each_hand_over_gets_a_verdict() {
    assert_eq!(verdicts(vec![capable()]).await, ["aa ok"]);
    assert_eq!(
        verdicts(vec![capable(), capable(), capable()]).await,
        ["aa ok", "bb ok", "cc ok", "ab ok", "bc ok", "ca ok"]
    );
    let faults = [
        (Step::status(401).message("bad key"), "LLM 401: bad key"),
        (Step::hang(), "no answer within 60s"),
    ];
    for (fault, message) in faults {
        let expected = [
            "aa ok".into(),
            format!("bb {message}"),
            format!("ab {message}"),
            "ba not tried, because the first link failed".into(),
        ];
        assert_eq!(verdicts(vec![capable(), Scripted::new(fault)]).await, expected);
    }
    assert!(
        verdicts(vec![Scripted::new(Step::text("Sunny."))]).await[0]
            .contains("without calling the tool")
    );
}

#[tokio::test(start_paused = true)]
async fn an_idle_connection_that_closed_fails_no_link() {
    let closed = ProviderError::new(FailureKind::Connection, "closed");
    let stale = Step::error(closed.clone().with_delivery(Delivery::StaleConnection));
    let after =
        |fault| Scripted::new([Step::call("get_weather", "{}"), fault, Step::text("Sunny.")]);
    assert_eq!(verdicts(vec![after(stale)]).await, ["aa ok"]);
    assert_eq!(verdicts(vec![after(Step::error(closed))]).await, ["aa closed"]);
}
