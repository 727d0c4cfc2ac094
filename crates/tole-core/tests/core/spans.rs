//! Tracing.

use std::sync::Mutex;

use tole_core::Usage;
use tole_testkit::{Scripted, Step};
use tracing_subscriber::fmt::format::FmtSpan;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn spans_have_the_genai_names_and_no_content() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt().with_ansi(false).with_span_events(FmtSpan::CLOSE);
    let subscriber = subscriber
        .with_max_level(tracing::Level::TRACE)
        .with_writer(Mutex::new(file.reopen().unwrap()));
    // With a single subscriber, tracing lets other tests' threads decide that nobody listens.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    let _guard = tracing::subscriber::set_default(subscriber.finish());

    let script = [
        Step::call("look", r#"{"for":"private"}"#).usage(Usage::new(11, 2)),
        Step::text("private").usage(Usage::new(20, 3)),
    ];
    let toolkit =
        kit([tool("look", |_, _| async { Err(tole_core::ToolError::Failed("private".into())) })])
            .await;
    chained(&Scripted::new(Step::status(503)), &Scripted::new(script))
        .run("private", &toolkit)
        .await
        .unwrap();

    let trace = std::fs::read_to_string(file.path()).unwrap();
    let expected: [&[&str]; 5] = [
        &[
            "run{",
            "attempt{",
            "tole.link=\"primary\"",
            "error.type=\"server\"",
            "http.response.status_code=503",
        ],
        &[
            "run{",
            "attempt{",
            "gen_ai.operation.name=\"chat\"",
            "gen_ai.request.model=",
            "gen_ai.usage.input_tokens=11",
        ],
        &[
            "run{",
            "tool{",
            "gen_ai.tool.name=\"look\"",
            "gen_ai.tool.call.id=",
            "error.type=\"tool_error\"",
        ],
        &["run{", "attempt{", "gen_ai.provider.name=", "gen_ai.usage.output_tokens=3"],
        &[
            "gen_ai.operation.name=\"invoke_agent\"",
            "gen_ai.usage.input_tokens=31",
            "tole.status=\"done\"",
        ],
    ];
    assert_eq!(trace.lines().count(), expected.len(), "{trace}");
    for (line, parts) in trace.lines().zip(expected) {
        assert!(
            parts.iter().all(|part| line.contains(part)) && !line.contains("private"),
            "{line}"
        );
    }
}
