//! Bounds a server's connections. A new one takes the place of the one that has been idle longest,
//! so that no crowd of silent clients can keep a probe out.

use std::future::{Ready, ready};
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll};
use std::time::Instant;

use axum_server::accept::Accept;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};

use super::lock;

const MOST_CONNECTIONS: usize = 512;

#[derive(Clone, Default)]
pub(super) struct Connections(Arc<Mutex<Vec<Weak<Activity>>>>);

struct Activity {
    /// When it was opened or last answered. What a client sends does not count, since it may drip.
    last: Mutex<Instant>,
    close: CancellationToken,
}

pub(super) struct Connection {
    stream: TcpStream,
    activity: Arc<Activity>,
    closed: Pin<Box<WaitForCancellationFutureOwned>>,
}

impl<S> Accept<TcpStream, S> for Connections {
    type Stream = Connection;
    type Service = S;
    type Future = Ready<io::Result<(Connection, S)>>;

    fn accept(&self, stream: TcpStream, service: S) -> Self::Future {
        let mut open = lock(&self.0);
        open.retain(|it| it.upgrade().is_some_and(|it| !it.close.is_cancelled()));
        if open.len() >= MOST_CONNECTIONS {
            let idlest = open.iter().filter_map(Weak::upgrade).min_by_key(|it| *lock(&it.last));
            idlest.inspect(|it| it.close.cancel());
        }
        let close = CancellationToken::new();
        let closed = Box::pin(close.clone().cancelled_owned());
        let activity = Arc::new(Activity { last: Mutex::new(Instant::now()), close });
        open.push(Arc::downgrade(&activity));
        ready(stream.set_nodelay(true).map(|()| (Connection { stream, activity, closed }, service)))
    }
}

impl Connection {
    fn stream(&mut self, context: &mut Context<'_>) -> io::Result<Pin<&mut TcpStream>> {
        match self.closed.as_mut().poll(context) {
            Poll::Ready(()) => Err(io::ErrorKind::ConnectionAborted.into()),
            Poll::Pending => Ok(Pin::new(&mut self.stream)),
        }
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.stream(context)?.poll_read(context, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        *lock(&self.activity.last) = Instant::now();
        self.stream(context)?.poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
