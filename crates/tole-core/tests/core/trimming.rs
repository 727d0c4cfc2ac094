//! Context overflows.

use tole_core::*;
use tole_testkit::{Call, Scripted, Step};

use crate::support::*;

/// Calls `big` until it has `results`, in a window of `window` bytes.
fn model(window: usize, results: usize) -> Scripted {
    Scripted::new(move |call: &Call<'_>| match call.view().tool_results().len() {
        _ if call.bytes() > window => Step::context_overflow(),
        count if count < results => Step::call("big", "{}"),
        _ => Step::text("Done."),
    })
}

async fn big() -> Toolkit {
    kit([tool("big", |_, _| async { Ok("x".repeat(10_000)) })]).await
}

fn whole_results(messages: &[Message]) -> Vec<bool> {
    contents(messages).iter().map(|content| content.len() == 10_000).collect()
}

#[tokio::test(start_paused = true)]
async fn old_results_leave_the_request_but_not_the_log_and_stay_out() {
    let (model, store) = (model(100_000, 30), MemoryStore::new());
    let client = Client::with_provider(TrimmingProvider::new(model.clone()));
    let result = client.start("go", &big().await).session(session(&store).await).await.unwrap();
    assert_eq!((&*result.text, whole_results(&result.transcript)), ("Done.", vec![true; 30]));
    assert!(!log_text(&store).await.contains("was removed"));

    let last = model.calls().pop().unwrap().view.messages;
    assert!(
        whole_results(&last).is_sorted()
            && whole_results(&last)[29]
            && contents(&last)[0].contains("was removed")
    );
    assert_every_call_has_a_result(&last);
    assert_eq!(
        (model.count(), result.report.total.failed_attempts),
        (31 + 5, 5),
        "one overflow makes room for several steps"
    );
}

#[tokio::test(start_paused = true)]
async fn a_step_is_resent_at_most_three_times_and_then_fails_loudly() {
    let history = Client::with_provider(model(usize::MAX, 17))
        .run("go", &big().await)
        .await
        .unwrap()
        .transcript;
    for (window, kept, is_ok) in [
        (20_000, vec![17, 8, 4, 0], true),
        (100, vec![17, 8, 4, 0], false),
        (60_000, vec![17, 8, 4], true),
    ] {
        let model = model(window, 0);
        let result = Client::with_provider(TrimmingProvider::new(model.clone()))
            .start("more", &none())
            .history(history.clone())
            .await;
        let sent = model
            .calls()
            .into_iter()
            .map(|call| whole_results(&call.view.messages).iter().filter(|whole| **whole).count());
        assert_eq!((Vec::from_iter(sent), result.is_ok()), (kept, is_ok));
    }

    let model = model(5000, 1);
    let error = Client::with_provider(TrimmingProvider::new(model.clone()))
        .run("go", &big().await)
        .await
        .unwrap_err();
    assert!(
        matches!(error, ClientError::Provider { error, wake_at: None, .. } if error.kind == FailureKind::ContextOverflow)
    );
    assert_eq!(model.count(), 2, "the latest result never goes");
}
