//! One connection, and the hold that a reply has on it.

use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::future::select;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::Notify;

use super::respond::respond;
use super::{Counted, Shared};

#[derive(Debug, Default)]
pub(super) struct Connection {
    pub number: usize,
    pub requests: AtomicUsize,
    http2: AtomicBool,
    reset: AtomicBool,
    flushed: Notify,
    closing: Notify,
}

impl Connection {
    /// Waits until the system has everything that was sent so far.
    pub(super) async fn flush(&self) {
        if self.http2.load(Relaxed) {
            // Another task writes the frames, and its flushes say nothing about this stream.
            tokio::task::yield_now().await;
        } else {
            self.flushed.notified().await;
        }
    }

    /// Closes the socket under hyper, which would otherwise end the reply in good order.
    pub(super) async fn close<T>(&self, reset: bool) -> T {
        if self.http2.load(Relaxed) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        self.reset.store(reset, Relaxed);
        self.closing.notify_one();
        std::future::pending().await
    }
}

/// Counts the connection at once, and returns the work of serving it.
pub(super) fn open(stream: TcpStream, shared: Arc<Shared>) -> impl Future<Output = ()> {
    let mut number = 0;
    shared.counts.send_modify(|counts| {
        number = counts.accepted;
        counts.accepted += 1;
        counts.open += 1;
    });
    let counted = Counted(Arc::clone(&shared), |counts| counts.open -= 1);
    async move {
        let _counted = counted;
        let _ = stream.set_nodelay(true);
        let connection = Arc::new(Connection { number, ..Connection::default() });
        let socket = Socket { stream, connection: Arc::clone(&connection) };
        let (this, all) = (pin!(connection.closing.notified()), pin!(shared.close_all.notified()));
        select(select(this, all), pin!(serve(socket, &shared, &connection))).await;
    }
}

async fn serve(socket: Socket, shared: &Arc<Shared>, connection: &Arc<Connection>) {
    let service =
        service_fn(|request| respond(request, Arc::clone(shared), Arc::clone(connection)));
    let http1 = hyper::server::conn::http1::Builder::new();
    // Clients that hang up are what this server is for, so their errors are no news.
    #[cfg(feature = "tls")]
    if let Some(identity) = &shared.tls {
        let Ok(stream) = identity.acceptor.accept(socket).await else { return };
        let _ = if stream.get_ref().1.alpn_protocol() == Some(b"h2") {
            connection.http2.store(true, Relaxed);
            let http2 =
                hyper::server::conn::http2::Builder::new(hyper_util::rt::TokioExecutor::new());
            Box::pin(http2.serve_connection(TokioIo::new(stream), service)).await
        } else {
            Box::pin(http1.serve_connection(TokioIo::new(stream), service)).await
        };
        return;
    }
    let _ = http1.serve_connection(TokioIo::new(socket), service).await;
}

struct Socket {
    stream: TcpStream,
    connection: Arc<Connection>,
}

impl Drop for Socket {
    fn drop(&mut self) {
        if self.connection.reset.load(Relaxed) {
            let _ = self.stream.set_zero_linger();
        }
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let result = ready!(Pin::new(&mut self.stream).poll_flush(cx));
        self.connection.flushed.notify_waiters();
        Poll::Ready(result)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
