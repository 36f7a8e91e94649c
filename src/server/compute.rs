//! Runs CPU-bound work off the async runtime. A panic in such work fails only its own request.

use std::num::NonZero;
use std::panic::AssertUnwindSafe;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::runtime::{Builder, Runtime};
use tokio::sync::{Semaphore, oneshot};

use super::error::ServerError;
use crate::store::Actor;

static HEAVY_PERMITS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(cores()));
static HEAVY_QUEUE: AtomicUsize = AtomicUsize::new(0);

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// How many blocking threads a runtime needs, so that quick work finds one free even while heavy work fills every core.
pub fn blocking_threads() -> usize {
    2 * cores() + 1
}

pub async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, ServerError> {
    Ok(tokio::task::spawn_blocking(work).await?)
}

/// Runs heavy work, such as a network or building a voiceprint. It queues, so that each core has at most one piece.
pub async fn compute_heavy<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, ServerError> {
    let permit = {
        let _queued = Queued::new();
        HEAVY_PERMITS.acquire().await.expect("it is never closed")
    };
    compute(move || (work(), drop(permit)).0).await
}

/// Runs long work, and all that it does in parallel, on threads of its own. Calls and enrolments never queue behind it.
pub async fn compute_in_background<T: Send + 'static>(
    threads: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, ServerError> {
    let threads = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    let (threads, (sender, result)) =
        (threads.map_err(|error| ServerError::Job(error.to_string()))?, oneshot::channel());
    threads.spawn(move || _ = sender.send(std::panic::catch_unwind(AssertUnwindSafe(work))));
    match result.await {
        Ok(Ok(done)) => Ok(done),
        // Work is stopped on purpose only once nobody waits here, so this is a real panic.
        _ => Err(ServerError::Job("the work failed on an internal error; see the trainer's log".into())),
    }
}

/// Runs a call's transaction on a runtime of its own. A transaction is many round trips, and on the main runtime each
/// would wait behind every call's audio while the store's lock was held.
pub async fn on_store_runtime<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let runtime =
            Builder::new_multi_thread().worker_threads(cores().div_ceil(4)).thread_name("store").enable_all().build();
        runtime.expect("a thread can be started")
    });
    RUNTIME
        .spawn(Actor::current().act(work))
        .await
        .unwrap_or_else(|fault| std::panic::resume_unwind(fault.into_panic()))
}

/// How many pieces of heavy work are waiting for a core.
pub fn heavy_queue() -> usize {
    HEAVY_QUEUE.load(Ordering::Relaxed)
}

struct Queued(());

impl Queued {
    fn new() -> Self {
        HEAVY_QUEUE.fetch_add(1, Ordering::Relaxed);
        Self(())
    }
}

impl Drop for Queued {
    fn drop(&mut self) {
        HEAVY_QUEUE.fetch_sub(1, Ordering::Relaxed);
    }
}
