//! A call's idle timeout, its limit on length, and the cut-off at shutdown.

use std::pin::Pin;
use std::time::Duration;

use tokio::time::{Instant, Sleep, sleep_until};
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};

use crate::server::config::Limits;
use crate::server::error::ServerError;

pub struct Timeouts {
    limits: Limits,
    began: Instant,
    /// Set for the earliest moment that a limit could pass. It is moved only when it fires, since resetting a timer
    /// for every message would be costly.
    timer: Pin<Box<Sleep>>,
    cut_off: Pin<Box<WaitForCancellationFutureOwned>>,
}

impl Timeouts {
    pub fn new(limits: Limits, cut_off: &CancellationToken) -> Self {
        let began = Instant::now();
        let timer = Box::pin(sleep_until(began + limits.idle.min(limits.call_length)));
        Self { limits, began, timer, cut_off: Box::pin(cut_off.clone().cancelled_owned()) }
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// Awaits something that depends on the client, such as its next message, unless a limit passes first.
    pub async fn wait<T>(&mut self, client: impl Future<Output = T>) -> Result<T, ServerError> {
        let (mut client, idle_at) = (std::pin::pin!(client), Instant::now() + self.limits.idle);
        loop {
            tokio::select! {
                biased;
                () = &mut self.cut_off => return Err(ServerError::ShuttingDown),
                () = &mut self.timer => {}
                done = &mut client => return Ok(done),
            }
            let end = self.began + self.limits.call_length;
            match Instant::now() {
                now if now >= end => return Err(ServerError::TooLong(self.limits.call_length)),
                now if now >= idle_at => return Err(ServerError::Idle(self.limits.idle)),
                _ => self.timer.as_mut().reset(idle_at.min(end)),
            }
        }
    }
}
