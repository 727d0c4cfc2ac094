//! Keep rig, and let tole do the retries and the failover. rig's plain transport retries nothing itself.
//!
//! Two loopback servers stand in for the vendors: a primary that is rate-limited for a minute, and
//! a reserve that fails once.

use std::time::Duration;

use anyhow::ensure;
use rig_core::completion::CompletionRequest;
use rig_core::driver::Model;
use rig_core::error::ProviderError as RigError;
use rig_core::providers::openai::{OpenAIConfig, wire::Chat};
use tole_failover::{Chain, ChainOptions};
use tole_provider::{FailureKind, ProviderError};
use tole_retry::RetryPolicy;
use tole_testkit::{Server, Step, WireStyle};

fn model(base_url: String) -> Model<Chat> {
    OpenAIConfig::new("example").with_base_url(base_url).client().chat("example")
}

fn failure(error: RigError) -> ProviderError {
    if let Some(body) = error.provider_response_body() {
        // An error without a status came inside a 200.
        let status = error.provider_response_status().map_or(200, |status| status.as_u16());
        let headers = error.provider_response_headers().cloned().unwrap_or_default();
        return tole_vendors::classify(status, &headers, body.as_bytes());
    }
    let kind = match &error {
        RigError::Http(_) if error.is_retryable() => FailureKind::Connection,
        RigError::Truncated => FailureKind::DroppedStream,
        RigError::Json(error) if error.is_eof() => FailureKind::DroppedStream,
        RigError::Json(_) | RigError::Response(_) => FailureKind::Malformed,
        _ => FailureKind::InvalidRequest,
    };
    ProviderError::new(kind, error.to_string())
}

async fn ask(model: &Model<Chat>, prompt: &str) -> Result<String, ProviderError> {
    Ok(model.call(CompletionRequest::new(prompt)).await.map_err(failure)?.text())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let primary = Server::start(Step::status(429).retry_after(Duration::from_secs(60)));
    let reserve = Server::start([Step::status(503), Step::text("Oslo.")]);
    let models = [&primary, &reserve].map(|server| model(server.base_url(WireStyle::Chat)));

    let chain = Chain::new(["primary", "reserve"], ChainOptions::default())?;
    let policy = RetryPolicy::default();
    for _ in 0..2 {
        let pass = || chain.run(|link| ask(&models[link], "What is the capital of Norway?"));
        let answer = policy.run(None, pass).await?;
        println!("{:?} from {:?}", answer.value, answer.route.map(|route| route.provider));
        ensure!(answer.value == "Oslo.");
    }

    // The primary was left alone after its hint, and the reserve's failure cost one retry.
    ensure!((primary.count(), reserve.count()) == (1, 3));
    Ok(())
}
