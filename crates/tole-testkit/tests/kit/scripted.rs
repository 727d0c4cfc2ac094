use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, timeout};
use tole_provider::{Event, FailureKind, Message, Provider, ProviderError, Reply, Request, Stop};
use tole_testkit::{Call, Point, Scripted, Step};

const SECOND: Duration = Duration::from_secs(1);

async fn ask(provider: &Scripted) -> (Result<Reply, ProviderError>, Vec<String>) {
    let transcript = vec![Message::user("Hi")].into();
    let pieces = Mutex::new(Vec::new());
    let events = |event: Event<'_>| pieces.lock().push(event.output().unwrap().to_owned());
    (provider.call(Request::new(&transcript), &events).await, pieces.into_inner())
}

#[tokio::test(start_paused = true)]
async fn streams_an_answer_on_schedule() {
    let step = Step::text("a b").reasoning("hm").and_call("f", "{}").stop(Stop::OutputLimit);
    let provider = Scripted::new(step.delay(10 * SECOND).pace(SECOND));
    let start = Instant::now();
    let (reply, pieces) = ask(&provider).await;
    let reply = reply.unwrap();
    assert_eq!(pieces, ["hm", "a ", "b", "f", "{}"]);
    assert_eq!(start.elapsed(), 14 * SECOND);
    assert_eq!((reply.message.text().as_str(), reply.stop), ("a b", Stop::OutputLimit));
    assert_eq!(reply.message.origin.as_ref(), Some(&provider.info().origin));
    assert_ne!(provider.info().origin, Scripted::new(Step::empty()).info().origin);
    assert_eq!(ask(&Scripted::new(Step::text("aéb").piece_size(2))).await.1, ["aé", "b"]);
}

#[tokio::test]
async fn faults_have_their_kind_status_and_partial_output() {
    let text = || Step::text("one two three");
    let cases = [
        (Step::status(503), FailureKind::Server, 503, 0),
        (Step::quota(), FailureKind::Quota, 429, 0),
        (Step::context_overflow(), FailureKind::ContextOverflow, 400, 0),
        (Step::bad_key(), FailureKind::Auth, 401, 0),
        (Step::refused(), FailureKind::Connection, 0, 0),
        (Step::reset(), FailureKind::Connection, 0, 0),
        (Step::malformed(), FailureKind::Malformed, 0, 0),
        (Step::status(529).inside_200(), FailureKind::Server, 529, 0),
        (text().cut_after(2), FailureKind::DroppedStream, 0, 2),
        (text().cut_after(99), FailureKind::DroppedStream, 0, 3),
        (text().disconnect_after(Point::Bytes(4)), FailureKind::DroppedStream, 0, 1),
        (text().fail_after(1, Step::quota()), FailureKind::Quota, 429, 1),
    ];
    for (step, kind, status, count) in cases {
        let (result, pieces) = ask(&Scripted::new(step.clone())).await;
        let error = result.unwrap_err();
        assert_eq!((error.kind, error.status, pieces.len()), (kind, status, count), "{step:?}");
    }
}

#[tokio::test]
async fn the_last_step_repeats_until_the_script_is_replaced() {
    let provider = Scripted::new([Step::status(500), Step::status(502)]).unrecorded();
    for status in [500, 502, 502] {
        assert_eq!(ask(&provider).await.0.unwrap_err().status, status);
    }
    let echo = |call: &Call| Step::text(format!("{} {}", call.number(), call.view().prompt()));
    provider.clone().set_script(echo);
    assert_eq!(ask(&provider).await.0.unwrap().message.text(), "3 Hi");
    assert_eq!((provider.count(), provider.calls().len()), (4, 0));
}

#[tokio::test(start_paused = true)]
async fn counts_calls_in_flight_and_dropped() {
    let provider = Scripted::new([Step::hang(), Step::text("a").stall_after(1), Step::text("b")]);
    let all = async { tokio::join!(ask(&provider), ask(&provider), ask(&provider)) };
    assert!(timeout(1_000_000_000 * SECOND, all).await.is_err());
    assert_eq!((provider.in_flight(), provider.peak_in_flight(), provider.dropped()), (0, 3, 2));
}

#[tokio::test(start_paused = true)]
async fn a_delayed_hang_still_hangs() {
    let provider = Scripted::new(Step::hang().delay(SECOND));
    assert!(timeout(3600 * SECOND, ask(&provider)).await.is_err());
}
