//! How long the daemon waits on a client.

use std::pin::Pin;
use std::time::Duration;

use tokio::time::{Instant, Sleep, sleep_until};
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};

use crate::server::config::Limits;
use crate::server::error::ServerError;

pub struct Patience {
    limits: Limits,
    began: Instant,
    /// Set for the earliest that a limit can pass, and moved only when it rings, since messages are many.
    alarm: Pin<Box<Sleep>>,
    cut_off: Pin<Box<WaitForCancellationFutureOwned>>,
}

impl Patience {
    pub fn new(limits: Limits, cut_off: &CancellationToken) -> Self {
        let began = Instant::now();
        let alarm = Box::pin(sleep_until(began + limits.idle.min(limits.call_length)));
        Self { limits, began, alarm, cut_off: Box::pin(cut_off.clone().cancelled_owned()) }
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// `client` is something that only the client can bring about.
    pub async fn wait<T>(&mut self, client: impl Future<Output = T>) -> Result<T, ServerError> {
        let (mut client, idle_at) = (std::pin::pin!(client), Instant::now() + self.limits.idle);
        loop {
            tokio::select! {
                biased;
                () = &mut self.cut_off => return Err(ServerError::ShuttingDown),
                () = &mut self.alarm => {}
                done = &mut client => return Ok(done),
            }
            let end = self.began + self.limits.call_length;
            match Instant::now() {
                now if now >= end => return Err(ServerError::TooLong(self.limits.call_length)),
                now if now >= idle_at => return Err(ServerError::Idle(self.limits.idle)),
                _ => self.alarm.as_mut().reset(idle_at.min(end)),
            }
        }
    }
}
