//! A bare HTTP client, and a valid request in each style.

use http::{HeaderMap, Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tole_testkit::{Server, WireStyle};

#[derive(Debug)]
pub(crate) struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
    /// Whether HTTP ended in good order.
    pub clean: bool,
}

impl Reply {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

pub(crate) fn hello(style: WireStyle) -> Value {
    let messages = json!([{"role": "user", "content": "Hi"}]);
    match style {
        WireStyle::Chat => json!({"model": "m", "messages": messages}),
        WireStyle::Responses => json!({"model": "m", "input": messages}),
        WireStyle::Anthropic => json!({"model": "m", "max_tokens": 2048, "messages": messages}),
        _ => json!({"contents": [{"role": "user", "parts": [{"text": "Hi"}]}]}),
    }
}

pub(crate) fn request(style: WireStyle, stream: bool, mut body: Value) -> Request<String> {
    let post = Request::builder().method("POST");
    if stream && style != WireStyle::Gemini {
        body["stream"] = true.into();
    }
    let post = match style {
        WireStyle::Chat => post.uri("/v1/chat/completions").header("authorization", "Bearer k3y"),
        WireStyle::Responses => post.uri("/v1/responses").header("authorization", "Bearer k3y"),
        WireStyle::Anthropic => post
            .uri("/v1/messages")
            .header("x-api-key", "k3y")
            .header("anthropic-version", "2023-06-01"),
        _ if stream => post.uri("/v1beta/models/m:streamGenerateContent?alt=sse&key=k3y"),
        _ => post.uri("/v1beta/models/m:generateContent").header("x-goog-api-key", "k3y"),
    };
    post.body(body.to_string()).unwrap()
}

pub(crate) fn chat_stream() -> Request<String> {
    request(WireStyle::Chat, true, hello(WireStyle::Chat))
}

pub(crate) async fn connect(server: &Server) -> SendRequest<String> {
    let socket = TcpStream::connect(server.addr()).await.unwrap();
    let (sender, connection) = http1::handshake(TokioIo::new(socket)).await.unwrap();
    tokio::spawn(connection);
    sender
}

pub(crate) async fn read(response: Response<Incoming>) -> Reply {
    let (head, mut incoming) = response.into_parts();
    let (mut body, mut clean) = (Vec::new(), true);
    while clean && let Some(frame) = incoming.frame().await {
        match frame {
            Ok(frame) => body.extend(frame.into_data().unwrap()),
            Err(_) => clean = false,
        }
    }
    let body = String::from_utf8(body).unwrap();
    Reply { status: head.status.as_u16(), headers: head.headers, body, clean }
}

pub(crate) async fn send(server: &Server, request: Request<String>) -> Reply {
    read(connect(server).await.send_request(request).await.unwrap()).await
}

pub(crate) async fn ask(server: &Server, style: WireStyle, stream: bool) -> Reply {
    send(server, request(style, stream, hello(style))).await
}
