//! The usage report and the timeline.

use serde_json::{Value, json};
use tole_core::*;
use tole_testkit::{Scripted, Step};

use crate::support::*;

/// A mission whose primary answers once and then fails, as does the reserve at first.
async fn outage() -> (MemoryStore, RunResult) {
    let mut cached = Usage::new(812, 40);
    cached.cached_tokens = Some(512);
    let price = Price { input: 1.0, output: 10.0, cached_input: Some(0.0), cache_write: None };
    let down = Step::status(429).message("busy").delay(secs(2)).retry_after(secs(100));
    let primary =
        Scripted::new([Step::call("nap", r#"{"secs":1}"#).usage(cached), down]).price(price);
    let reserve = Scripted::new([
        Step::call("nap", "{}").usage(Usage::new(900, 10)).delay(secs(7)),
        Step::text("Done.").no_usage(),
    ]);
    let store = MemoryStore::new();
    let run = chained(&primary, &reserve).start("go", &kit([nap()]).await);
    let result = run.session(session(&store).await).await.unwrap();
    (store, result)
}

#[tokio::test(start_paused = true)]
async fn each_step_has_a_usage_row_and_only_the_switch_a_failover() {
    let mut rows = Vec::from_iter(
        log_lines(&outage().await.0)
            .await
            .into_iter()
            .filter_map(|line| line.get("usage").cloned()),
    );
    for (row, messages) in rows.iter_mut().zip([1, 3, 5]) {
        let wire = row.as_object_mut().unwrap().remove("tole_wire").unwrap();
        assert_eq!(wire["messages"], messages);
        assert!(
            wire["system_bytes"] == 0
                && wire["tools_bytes"].as_u64() > Some(0)
                && wire["history_bytes"].as_u64() > Some(0)
        );
    }
    let failover =
        json!({"from": "primary", "errors": [{"provider": "primary", "error": "LLM 429: busy"}]});
    let expected = [
        json!({"input_tokens": 812, "output_tokens": 40, "cached_tokens": 512, "tole_route": {"provider": "primary"}}),
        json!({"input_tokens": 900, "output_tokens": 10, "tole_route": {"provider": "reserve", "failover": failover}}),
        json!({"tole_route": {"provider": "reserve"}}),
    ];
    assert_eq!(rows, expected);
}

#[tokio::test(start_paused = true)]
async fn the_report_is_the_same_live_and_from_the_log() {
    let (store, result) = outage().await;
    let report = SessionLog::read(&store, id()).await.unwrap().usage().unwrap();
    assert_eq!((&report, &report.turns[..]), (&result.report, &[report.total][..]));

    let json = serde_json::to_value(&report).unwrap();
    let figures = |of: &Value| {
        let keys = [
            "steps",
            "model_calls",
            "input_tokens",
            "cached_tokens",
            "failovers",
            "failed_attempts",
            "time_lost_ms",
            "cost_usd",
        ];
        Value::from_iter(keys.map(|key| of.get(key).unwrap().clone()))
    };
    assert_eq!(figures(&json), json!([2, 3, 1712, 512, 1, 1, 2000, null]));
    assert_eq!(figures(&json["providers"][0]), json!([1, 1, 812, 512, 0, 1, 2000, 0.0007]));
    assert_eq!(figures(&json["providers"][1]), json!([1, 2, 900, null, 1, 0, 0, null]));
    assert_eq!(
        (&json["tool_calls"], &json["providers"][1]["provider"]),
        (&json!(2), &json!("reserve"))
    );
}

#[test]
fn rows_that_hold_only_toles_keys_are_no_steps() {
    let route = json!({"provider": "reserve"});
    let cases = [
        (json!({}), true),
        (json!({"input_tokens": 0, "tole_route": route}), true),
        (json!({"audio_tokens": 3, "tole_wire": {}}), true),
        (json!({"tole_route": route}), false),
        (json!({"tole_wire": {}, "tole_route": route}), false),
        (json!({"tole_later": 1}), false),
    ];
    for (row, is_step) in cases {
        assert_eq!(
            serde_json::from_value::<UsageRow>(row.clone()).unwrap().is_provider_step(),
            is_step,
            "{row}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn time_lost_covers_backoff_and_races_once() {
    let lost = async |primary: Vec<Step>, reserve: Vec<Step>| {
        let outcome = chained(&Scripted::new(primary), &Scripted::new(reserve))
            .start("go", &none())
            .outcome()
            .await;
        outcome.result.report.total.time_lost_ms
    };
    let (ok, down) =
        (|delay| Step::text("Ok.").delay(secs(delay)), || Step::status(503).delay(secs(1)));
    assert_eq!(lost(vec![Step::hang()], vec![ok(30)]).await, 120_000);
    assert_eq!(lost(vec![ok(130)], vec![ok(30)]).await, 0);
    assert!((2250..=2751).contains(&lost(vec![down(), ok(9)], vec![down()]).await));
    assert!((6750..=8252).contains(&lost(vec![down()], vec![down()]).await));
}

#[tokio::test(start_paused = true)]
async fn the_timeline_tells_what_happened_in_order() {
    let log = SessionLog::read(&outage().await.0, id()).await.unwrap();
    let moments = serde_json::to_value(log.timeline().unwrap().moments).unwrap();
    let kinds = Vec::from_iter(
        moments.as_array().unwrap().iter().map(|moment| moment["type"].as_str().unwrap()),
    );
    assert_eq!(
        kinds,
        ["prompt", "step", "tool", "attempt_failed", "step", "tool", "step", "ended"]
    );
    assert_eq!(
        [
            &moments[2]["tool"],
            &moments[2]["result"],
            &moments[4]["failover"]["from"],
            &moments[7]["status"]
        ],
        ["nap", "1", "primary", "done"]
    );
    let summary = log.summary().unwrap();
    assert_eq!(
        (summary.status, summary.prompt.as_deref(), summary.begun),
        (Some(Status::Done), Some("go"), true)
    );
}

#[tokio::test(start_paused = true)]
async fn a_failed_attempt_is_in_the_log_while_the_step_is_still_under_way() {
    let store = MemoryStore::new();
    let run = chained(&Scripted::new(Step::status(503)), &Scripted::new(Step::hang()))
        .start("go", &none());
    let (events, outcome) = run.session(session(&store).await).spawn();
    tokio::time::sleep(secs(1)).await;
    assert_eq!(log_lines(&store).await.last().unwrap()["status"], 503);
    drop(events);
    outcome.await;
    let lines = log_lines(&store).await;
    assert_eq!(
        [&lines[3]["provider"], &lines[3]["kind"], &lines[4]["status"]],
        ["reserve", "abandoned", "cancelled"]
    );
}
