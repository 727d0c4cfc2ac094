use std::io::ErrorKind;
use std::time::Duration;

use http_body_util::BodyExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tole_testkit::WireStyle::{Anthropic, Chat, Gemini, Responses};
use tole_testkit::{Point, Server, Step, WireStyle};

use crate::client::{ask, chat_stream, connect, read};

const MOMENT: Duration = Duration::from_millis(2);

#[tokio::test]
async fn errors_are_in_the_words_of_the_style() {
    let hinted = || Step::status(429).retry_after(Duration::from_millis(1500));
    let cases = [
        (Chat, Step::quota(), 429, "insufficient_quota"),
        (Anthropic, Step::quota(), 429, "enforced_spend_limit_reached"),
        (Gemini, Step::quota(), 429, "PerDay"),
        (Responses, Step::context_overflow(), 400, "context_length_exceeded"),
        (Anthropic, Step::context_overflow(), 400, "prompt is too long"),
        (Gemini, Step::context_overflow(), 400, "exceeds the maximum number of tokens"),
        (Chat, Step::bad_key(), 401, "invalid_api_key"),
        (Gemini, Step::bad_key(), 400, "API_KEY_INVALID"),
        (Gemini, hinted(), 429, r#""retryDelay":"1.5s""#),
        (Chat, Step::status(500).message("Oops"), 500, "Oops"),
        (Chat, Step::raw(504, "<html>"), 504, "<html>"),
        (Chat, Step::status(502).inside_200(), 200, r#""code":502"#),
        (Anthropic, Step::status(529).inside_200(), 200, "overloaded_error"),
        (Responses, Step::quota().inside_200(), 200, "insufficient_quota"),
        (Gemini, Step::status(503).inside_200(), 200, "UNAVAILABLE"),
        (Chat, Step::malformed(), 200, r#"{"choices":42}"#),
    ];
    for (style, step, status, words) in cases {
        for stream in [false, true] {
            let reply = ask(&Server::start(step.clone()), style, stream).await;
            assert!(reply.status == status && reply.body.contains(words), "{words}: {reply:?}");
        }
    }
    let server = Server::start(hinted().header("content-type", "text/html"));
    let headers = ask(&server, Chat, false).await.headers;
    let values = ["retry-after", "retry-after-ms", "content-type"].map(|name| &headers[name]);
    assert_eq!(values, ["2", "1500", "text/html"]);
}

#[tokio::test]
async fn a_cut_at_any_byte_delivers_exactly_the_bytes_before_it() {
    for stream in [false, true] {
        let step = Step::text("Hello");
        let server = Server::start(step.clone());
        for offset in 0..=ask(&server, Gemini, stream).await.body.len() {
            let (step, at) = (step.clone(), Point::Bytes(offset));
            server.set_script([step.clone().cut_after(at), step.disconnect_after(at)]);
            for clean in [true, false] {
                let reply = ask(&server, Gemini, stream).await;
                let request = server.requests().pop().unwrap();
                assert_eq!(reply.body.as_bytes(), &request.reply_body()[..offset]);
                assert_eq!(reply.clean, clean, "at {offset}");
            }
        }
    }
}

#[tokio::test]
async fn a_disconnect_waits_for_a_slow_reader() {
    let size = 16 << 20;
    let server =
        Server::start(Step::raw(200, vec![b'x'; size]).disconnect_after(Point::Bytes(size - 1)));
    let response = connect(&server).await.send_request(chat_stream()).await.unwrap();
    tokio::time::sleep(50 * MOMENT).await;
    let reply = read(response).await;
    assert_eq!((reply.body.len(), reply.clean), (size - 1, false));
}

#[tokio::test]
async fn a_stream_broken_at_a_piece_never_has_its_end() {
    let ends = [r#""stop""#, "response.completed", "end_turn", "finishReason"];
    let text = || Step::text("alpha beta");
    for (style, end) in WireStyle::ALL.into_iter().zip(ends) {
        let failing = text().fail_after(1, Step::status(500).message("Oops"));
        let server = Server::start([text(), text().cut_after(9), text().cut_after(1), failing]);
        for expected in
            [[true, true, false], [true, false, false], [false; 3], [false, false, true]]
        {
            let body = ask(&server, style, true).await.body;
            assert!(body.contains("alpha "));
            assert_eq!(
                [r#""beta""#, end, "Oops"].map(|part| body.contains(part)),
                expected,
                "{body}"
            );
        }
    }
}

#[tokio::test]
async fn a_disconnect_is_an_end_of_file_and_a_reset_an_error() {
    let server = Server::start([Step::disconnect(), Step::reset()]);
    for expected in [Ok(0), Err(ErrorKind::ConnectionReset)] {
        let mut socket = TcpStream::connect(server.addr()).await.unwrap();
        socket.write_all(b"POST /v1/messages HTTP/1.1\r\n\r\n").await.unwrap();
        assert_eq!(socket.read(&mut [0]).await.map_err(|error| error.kind()), expected);
    }
}

#[tokio::test]
async fn closes_a_reused_connection() {
    let server = Server::start([Step::text("a"), Step::disconnect()]);
    let mut sender = connect(&server).await;
    assert!(read(sender.send_request(chat_stream()).await.unwrap()).await.clean);
    sender.ready().await.unwrap();
    assert!(sender.send_request(chat_stream()).await.unwrap_err().is_incomplete_message());
    assert!(server.requests()[1].reused());
    assert_eq!(server.connections(), 1);
}

#[tokio::test]
async fn a_hang_or_stall_lasts_until_the_client_leaves() {
    for step in [Step::hang(), Step::text("a b").stall_after(1)] {
        let server = Server::start(step);
        tokio::select! {
            reply = ask(&server, Chat, true) => panic!("{reply:?}"),
            () = async {
                server.wait_for_requests(1).await;
                tokio::time::sleep(10 * MOMENT).await;
            } => assert_eq!((server.in_flight(), server.open_connections()), (1, 1)),
        }
        server.wait_until_closed().await;
        server.wait_until_idle().await;
    }
}

#[tokio::test]
async fn keep_alives_and_endless_bodies_go_on() {
    let cases = [
        (Step::hang().keep_alive(MOMENT), ": keep-alive\n\n".repeat(3)),
        (
            Step::raw(500, "[").endless_after(Point::Bytes(1), "x"),
            format!("[{}", "x".repeat(1 << 20)),
        ),
    ];
    for (step, expected) in cases {
        let server = Server::start(step);
        let mut response = connect(&server).await.send_request(chat_stream()).await.unwrap();
        let mut body = Vec::new();
        while body.len() < expected.len() {
            body.extend(response.frame().await.unwrap().unwrap().into_data().unwrap());
        }
        assert!(body.starts_with(expected.as_bytes()));
    }
}

#[tokio::test]
async fn writes_are_split_at_offsets_and_at_paced_pieces() {
    let server = Server::start([
        Step::text("a b").split_at([7, 2]),
        Step::text("a b c").pace(MOMENT).cut_after(3),
    ]);
    let mut writes = Vec::new();
    for _ in 0..2 {
        let mut response = connect(&server).await.send_request(chat_stream()).await.unwrap();
        while let Some(frame) = response.frame().await {
            writes.push(frame.unwrap().into_data().unwrap());
        }
    }
    assert_eq!(writes[..2], ["da", "ta: {"]);
    assert_eq!(writes.len(), 6);
    assert!(writes[4].starts_with(b"data: ") && (260..300).contains(&writes[4].len()));
}

#[tokio::test]
async fn stops_and_comes_back_on_the_same_port() {
    let server = Server::start(Step::text("a b").stall_after(1));
    let response = connect(&server).await.send_request(chat_stream()).await.unwrap();
    server.stop();
    let refused = TcpStream::connect(server.addr()).await.unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::ConnectionRefused);
    assert!(!read(response).await.clean);
    server.set_script(Step::text("Back"));
    server.restart().unwrap();
    assert!(ask(&server, Chat, false).await.body.contains("Back"));
    let taken = Server::builder().port(server.addr().port()).start(Step::empty());
    assert_eq!(taken.unwrap_err().kind(), ErrorKind::AddrInUse);
}
