//! Limits how many requests hold a large message in memory. The rest are not read until their turn comes.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::PollSemaphore;

pub const LARGE_MESSAGE_BYTES: usize = 256 << 10;
const MOST_TURNS: usize = 16;

static TURNS: LazyLock<Arc<Semaphore>> = LazyLock::new(|| Arc::new(Semaphore::new(MOST_TURNS)));

/// A turn lasts until its request ends, since a decoder keeps its buffer at the largest size that it has needed.
pub type Turn = OwnedSemaphorePermit;

pub async fn take_turn() -> Turn {
    Arc::clone(&TURNS).acquire_owned().await.expect("it is never closed")
}

/// Counts the bytes of a WebSocket's next message at its connection, since its library gives only whole messages.
#[derive(Default)]
pub struct Meter {
    is_counting: AtomicBool,
    bytes: AtomicUsize,
}

impl Meter {
    pub fn begin_message(&self) {
        self.bytes.store(0, Ordering::Relaxed);
        self.is_counting.store(true, Ordering::Relaxed);
    }
}

/// A connection that takes a turn once its [`Meter`] shows a large message.
pub struct Metered<S> {
    stream: S,
    meter: Arc<Meter>,
    turns: PollSemaphore,
    turn: Option<Turn>,
}

impl<S> Metered<S> {
    pub fn new(stream: S, meter: Arc<Meter>) -> Self {
        Self { stream, meter, turns: PollSemaphore::new(Arc::clone(&TURNS)), turn: None }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Metered<S> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        if self.turn.is_none() && self.meter.bytes.load(Ordering::Relaxed) > LARGE_MESSAGE_BYTES {
            self.turn = ready!(self.turns.poll_acquire(context));
        }
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        if self.meter.is_counting.load(Ordering::Relaxed) {
            self.meter.bytes.fetch_add(buffer.filled().len() - before, Ordering::Relaxed);
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Metered<S> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        all: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, all)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
