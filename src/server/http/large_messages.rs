//! Limits how many requests hold a large message in memory. The rest are not read until their turn comes.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, ready};

use bytes::BytesMut;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::io::poll_read_buf;
use tokio_util::sync::PollSemaphore;
use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::OpCode;

pub const LARGE_MESSAGE_BYTES: usize = 256 << 10;
pub const READ_BYTES: usize = 16 << 10;
const MOST_TURNS: usize = 16;

static TURNS: LazyLock<Arc<Semaphore>> = LazyLock::new(|| Arc::new(Semaphore::new(MOST_TURNS)));

/// A turn lasts until its request ends, since a decoder keeps its buffer at the largest size that it has needed.
pub type Turn = OwnedSemaphorePermit;

pub async fn take_turn() -> Turn {
    Arc::clone(&TURNS).acquire_owned().await.expect("it is never closed")
}

/// Tells a request's connection that it has become a WebSocket.
#[derive(Clone, Default)]
pub struct Meter(Arc<AtomicBool>);

impl Meter {
    pub fn start(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// A connection that holds back the header of a large WebSocket message until it has a turn. The WebSocket library
/// gives only whole messages, and makes room for one as soon as it sees its length.
pub struct Metered<S> {
    stream: S,
    meter: Meter,
    unread: BytesMut,
    /// How many more bytes may pass before the next frame's header.
    allowed: usize,
    /// Of the present message's earlier frames.
    message_bytes: usize,
    turns: PollSemaphore,
    turn: Option<Turn>,
}

impl<S> Metered<S> {
    pub fn new(stream: S, meter: Meter) -> Self {
        let turns = PollSemaphore::new(Arc::clone(&TURNS));
        Self { stream, meter, unread: BytesMut::new(), allowed: 0, message_bytes: 0, turns, turn: None }
    }

    /// Allows the next frame once its header has come, and it has any turn that it needs.
    fn poll_allow_frame(&mut self, context: &mut Context) -> Poll<()> {
        let mut cursor = io::Cursor::new(&self.unread[..]);
        match FrameHeader::parse(&mut cursor) {
            Ok(None) => {}
            Ok(Some((header, length)))
                if length.saturating_add(self.message_bytes as u64) <= LARGE_MESSAGE_BYTES as u64 =>
            {
                self.allowed = (cursor.position() + length) as usize;
                if matches!(header.opcode, OpCode::Data(_)) {
                    self.message_bytes = if header.is_final { 0 } else { self.message_bytes + length as usize };
                }
            }
            Ok(Some(_)) => (self.turn, self.allowed) = (ready!(self.turns.poll_acquire(context)), usize::MAX),
            // The library refuses it too.
            Err(_) => self.allowed = usize::MAX,
        }
        Poll::Ready(())
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Metered<S> {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        if !this.meter.0.load(Ordering::Relaxed) {
            return Pin::new(&mut this.stream).poll_read(context, buffer);
        }
        loop {
            if this.allowed == 0 {
                ready!(this.poll_allow_frame(context));
            }
            let passing = this.allowed.min(this.unread.len());
            if passing > 0 {
                let bytes = this.unread.split_to(passing.min(buffer.remaining()));
                this.allowed -= bytes.len();
                buffer.put_slice(&bytes);
                return Poll::Ready(Ok(()));
            }
            this.unread.reserve(READ_BYTES);
            if ready!(poll_read_buf(Pin::new(&mut this.stream), context, &mut this.unread))? == 0 {
                return Poll::Ready(Ok(()));
            }
        }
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
