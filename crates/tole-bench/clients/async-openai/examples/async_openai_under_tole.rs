//! Keep async-openai, and let tole do the retries and the failover.
//!
//! Two loopback servers stand in for the vendors: a primary that is rate-limited for a minute, and
//! a reserve that fails once.

use std::time::Duration;

use anyhow::ensure;
use async_openai::Client;
use async_openai::config::OpenAIConfig;
use async_openai::error::OpenAIError;
use async_openai::middleware::{HttpRequestFactory, ReqwestService};
use async_openai::types::chat::{ChatCompletionRequestUserMessage, CreateChatCompletionRequest};
use tole_failover::{Chain, ChainOptions};
use tole_provider::{FailureKind, ProviderError};
use tole_retry::RetryPolicy;
use tole_testkit::{Server, Step, WireStyle};
use tower::ServiceExt;

/// A client without async-openai's own retry layer, whose attempts would multiply tole's.
fn client(base_url: String) -> Client<OpenAIConfig> {
    let http = ReqwestService::default();
    let service = tower::service_fn(move |request: HttpRequestFactory| {
        let sent = http.clone().oneshot(request);
        async move {
            let response = sent.await?;
            if response.status().is_success() {
                return Ok(response);
            }
            // async-openai's errors drop the headers, and with them the retry hint, so classify here.
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            let failure = tole_vendors::classify(status, &headers, &response.bytes().await?);
            Err(OpenAIError::Boxed(Box::new(failure)))
        }
    });
    let config = OpenAIConfig::new().with_api_base(base_url).with_api_key("example");
    Client::with_config(config).with_http_service(service)
}

fn failure(error: OpenAIError) -> ProviderError {
    let kind = match &error {
        OpenAIError::Boxed(inner) => match inner.downcast_ref::<ProviderError>() {
            Some(classified) => return classified.clone(),
            None => FailureKind::InvalidRequest,
        },
        OpenAIError::Reqwest(error) if error.is_timeout() => FailureKind::Timeout,
        OpenAIError::Reqwest(error) if !error.is_builder() => FailureKind::Connection,
        OpenAIError::JSONDeserialize(error, _) if error.is_eof() => FailureKind::DroppedStream,
        OpenAIError::JSONDeserialize(..) => FailureKind::Malformed,
        _ => FailureKind::InvalidRequest,
    };
    ProviderError::new(kind, error.to_string())
}

async fn ask(client: &Client<OpenAIConfig>, prompt: &str) -> Result<String, ProviderError> {
    let request = CreateChatCompletionRequest {
        model: "example".into(),
        messages: vec![ChatCompletionRequestUserMessage::from(prompt).into()],
        ..Default::default()
    };
    let reply = client.chat().create(request).await.map_err(failure)?;
    Ok(reply.choices.into_iter().filter_map(|choice| choice.message.content).collect())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let primary = Server::start(Step::status(429).retry_after(Duration::from_secs(60)));
    let reserve = Server::start([Step::status(503), Step::text("Oslo.")]);
    let clients = [&primary, &reserve].map(|server| client(server.base_url(WireStyle::Chat)));

    let chain = Chain::new(["primary", "reserve"], ChainOptions::default())?;
    let policy = RetryPolicy::default();
    for _ in 0..2 {
        let pass = || chain.run(|link| ask(&clients[link], "What is the capital of Norway?"));
        let answer = policy.run(None, pass).await?;
        println!("{:?} from {:?}", answer.value, answer.route.map(|route| route.provider));
        ensure!(answer.value == "Oslo.");
    }

    // The primary was left alone after its hint, and the reserve's failure cost one retry.
    ensure!((primary.count(), reserve.count()) == (1, 3));
    Ok(())
}
