//! Accepts connections, with TLS or without on the one port, and bounds their number, their buffers and their lives.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::serve::Listener;
use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

const MAX_CONNECTIONS: usize = 64;
const MAX_HEAD_BYTES: usize = 32 << 10;
const HEAD_PATIENCE: Duration = Duration::from_secs(10);
/// A connection takes requests for this long, and has as long again to finish its last.
const LIFETIME: Duration = Duration::from_secs(30);
/// The first byte of a TLS handshake, with which no HTTP request begins.
const HANDSHAKE: u8 = 0x16;

/// How a request has come. It is in each request's extensions.
#[derive(Clone, Copy)]
pub(super) struct Peer {
    pub(super) is_loopback: bool,
    pub(super) has_tls: bool,
}

/// In each request's extensions. A long transfer keeps its connection by it, while it gets on.
#[derive(Clone, Default)]
pub(super) struct Progress(Arc<AtomicBool>);

impl Progress {
    pub(super) fn note(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

pub(super) async fn serve(
    listener: std::net::TcpListener,
    tls: Option<TlsAcceptor>,
    router: Router,
) -> io::Result<Infallible> {
    let mut listener = TcpListener::from_std(listener)?;
    let mut open: VecDeque<JoinHandle<()>> = VecDeque::new();
    loop {
        let (stream, address) = Listener::accept(&mut listener).await;
        open.retain(|task| !task.is_finished());
        // The oldest makes room, so that stalled clients cannot lock the owner out.
        if open.len() >= MAX_CONNECTIONS
            && let Some(oldest) = open.pop_front()
        {
            oldest.abort();
        }
        let is_loopback = address.ip().to_canonical().is_loopback();
        open.push_back(tokio::spawn(greet(
            stream,
            is_loopback,
            tls.clone(),
            router.clone(),
        )));
    }
}

async fn greet(stream: TcpStream, is_loopback: bool, tls: Option<TlsAcceptor>, router: Router) {
    let _ = stream.set_nodelay(true);
    let mut first = [0];
    let Ok(Ok(_)) = timeout(HEAD_PATIENCE, stream.peek(&mut first)).await else {
        return;
    };
    let tls = tls.filter(|_| first == [HANDSHAKE]);
    let has_tls = tls.is_some();
    let router = router.layer(Extension(Peer {
        is_loopback,
        has_tls,
    }));
    let Some(tls) = tls else {
        return converse(stream, router).await;
    };
    if let Ok(Ok(stream)) = timeout(HEAD_PATIENCE, tls.accept(stream)).await {
        converse(stream, router).await;
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, router: Router) {
    let progress = Progress::default();
    let router = router.layer(Extension(progress.clone()));
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_PATIENCE)
            .max_header_size(MAX_HEAD_BYTES)
            .max_buf_size(2 * MAX_HEAD_BYTES)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router))
    );
    if timeout(LIFETIME, connection.as_mut()).await.is_err() {
        connection.as_mut().graceful_shutdown();
        while timeout(LIFETIME, connection.as_mut()).await.is_err()
            && progress.0.swap(false, Ordering::Relaxed)
        {}
    }
}
