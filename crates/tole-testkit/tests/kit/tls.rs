use std::sync::Arc;

use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tole_testkit::{Server, Step};

use crate::client::{chat_stream, read};

#[tokio::test]
async fn serves_http2_to_a_client_that_trusts_its_authority() {
    let script = [Step::text("whole").split_at([5]), Step::text("part of it").disconnect_after(1)];
    let server = Server::builder().tls().start(script).unwrap();
    let mut roots = rustls::RootCertStore::empty();
    roots
        .add(CertificateDer::from_pem_slice(server.ca_pem().unwrap().as_bytes()).unwrap())
        .unwrap();
    #[allow(deprecated, reason = "a loopback test needs no post-quantum key exchange")]
    let ring = Arc::new(rustls::crypto::ring::default_provider());
    let builder = rustls::ClientConfig::builder_with_provider(ring);
    let builder = builder.with_safe_default_protocol_versions().unwrap();
    let mut config = builder.with_root_certificates(roots).with_no_client_auth();
    config.alpn_protocols = vec![b"h2".to_vec()];

    let socket = tokio::net::TcpStream::connect(server.addr()).await.unwrap();
    let connector = tokio_rustls::TlsConnector::from(Arc::new(config));
    let socket = connector.connect(server.addr().ip().into(), socket).await.unwrap();
    let handshake =
        hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(socket));
    let (mut sender, connection) = handshake.await.unwrap();
    tokio::spawn(connection);

    for (text, clean) in [("whole", true), ("part ", false)] {
        let mut request = chat_stream();
        *request.uri_mut() = format!("{}{}", server.url(), request.uri()).parse().unwrap();
        let reply = read(sender.send_request(request).await.unwrap()).await;
        assert!(reply.body.contains(text) && reply.clean == clean, "{reply:?}");
    }
    assert_eq!(server.requests()[0].version(), http::Version::HTTP_2);
}
