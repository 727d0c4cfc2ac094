use tole_http::{HttpOptions, Limits};
use tole_provider::FailureKind;

use super::*;

async fn endless(status: &str, limits: Limits) -> Result<String, ProviderError> {
    let server = async |mut peer: Peer| {
        peer.answer(&STREAM.replace("200", status)).await;
        while peer.chunk(&"x".repeat(1000)).await {}
    };
    let client = HttpClient::new(HttpOptions { limits, ..Default::default() }).unwrap();
    exchange(server, async |address| fetch(&client, address, Timeouts::default()).await).await
}

#[tokio::test]
async fn an_endless_body_is_malformed_at_either_limit() {
    let usual = Limits::default();
    for limits in
        [Limits { reply_bytes: 54_321, ..usual }, Limits { stream_bytes: 54_321, ..usual }]
    {
        let error = endless("200", limits).await.unwrap_err();
        assert!(error.kind == FailureKind::Malformed && error.message.contains("54321"), "{error}");
    }
}

#[tokio::test]
async fn an_endless_error_body_is_cut() {
    assert_eq!(endless("503", Limits::default()).await.unwrap().len(), 64 << 10);
}

#[tokio::test]
async fn an_error_body_that_stalls_or_breaks_gives_what_came() {
    for stalls in [true, false] {
        let server = async |mut peer: Peer| {
            peer.answer("HTTP/1.1 503 Busy\r\ncontent-length: 99\r\n\r\nbusy").await;
            if stalls {
                peer.closed().await;
            }
        };
        assert_eq!(exchange(server, fetch_once).await.unwrap(), "busy");
    }
}
