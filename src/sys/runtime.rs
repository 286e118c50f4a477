//! A Tokio runtime that can say whether all of its tasks are waiting.

use std::{
    io,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering},
    },
};

use nix::unistd::{Pid, getpid, gettid};
use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};

use super::threads::Thread;

/// Polls `work` on the caller's thread, with its tasks, timers and sockets on another runtime.
pub async fn within<T>(runtime: &Handle, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    std::future::poll_fn(|context| {
        let _runtime = runtime.enter();
        work.as_mut().poll(context)
    })
    .await
}

/// A runtime with threads of its own. Dropping it stops its tasks, and does not wait for that.
pub struct WatchedRuntime {
    runtime: Option<Runtime>,
    pub workers: Arc<Workers>,
}

/// The worker threads of a [`WatchedRuntime`].
pub struct Workers {
    pub handle: Handle,
    parking: Arc<Parking>,
    count: usize,
    threads: Mutex<Vec<Thread>>,
}

/// What the workers report as they park and wake.
#[derive(Default)]
struct Parking {
    parked: AtomicUsize,
    wakes: AtomicU64,
    ids: Mutex<Vec<Pid>>,
}

impl WatchedRuntime {
    pub fn new(count: usize) -> io::Result<Self> {
        thread_local!(static IS_LISTED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
        let parking = Arc::<Parking>::default();
        let (on_park, on_wake) = (parking.clone(), parking.clone());
        let runtime = Builder::new_multi_thread()
            .worker_threads(count)
            .enable_all()
            .on_thread_park(move || {
                if !IS_LISTED.replace(true) {
                    on_park.ids.lock().push(gettid());
                }
                on_park.parked.fetch_add(1, Ordering::SeqCst);
            })
            .on_thread_unpark(move || {
                on_wake.parked.fetch_sub(1, Ordering::SeqCst);
                on_wake.wakes.fetch_add(1, Ordering::SeqCst);
            })
            .build()?;
        let (handle, threads) = (runtime.handle().clone(), Mutex::default());
        let workers = Arc::new(Workers { handle, parking, count, threads });
        Ok(Self { runtime: Some(runtime), workers })
    }
}

impl Drop for WatchedRuntime {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Workers {
    /// How many times a worker has woken to run tasks.
    pub fn wakes(&self) -> u64 {
        self.parking.wakes.load(Ordering::SeqCst)
    }

    /// Whether every worker is out of tasks, and the kernel has woken none of them since. The answer
    /// counts only if [`Self::wakes`] is the same before and after.
    pub fn are_asleep(&self) -> bool {
        let are_parked = || self.parking.parked.load(Ordering::SeqCst) == self.count;
        if !are_parked() {
            return false;
        }
        let mut threads = self.threads.lock();
        if threads.len() < self.count {
            let ids = self.parking.ids.lock();
            *threads = ids.iter().filter_map(|id| Thread::open(getpid(), *id).ok()).collect();
        }
        // A worker can wake another without waking to run a task itself, so each is read twice.
        let mut none_is_busy = || threads.iter_mut().all(|it| it.is_busy().is_ok_and(|is| !is));
        none_is_busy() && (self.count == 1 || none_is_busy()) && are_parked()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn a_task_that_blocks_its_worker_is_not_asleep() {
        let runtime = WatchedRuntime::new(2).unwrap();
        let ((begin, has_begun), (end, is_over)) = (mpsc::channel(), mpsc::channel::<()>());
        runtime.workers.handle.spawn(async move {
            begin.send(()).unwrap();
            _ = is_over.recv();
        });
        has_begun.recv().unwrap();
        for _ in 0..20 {
            std::thread::sleep(std::time::Duration::from_millis(1));
            assert!(!runtime.workers.are_asleep());
        }
        drop(end);
        while !runtime.workers.are_asleep() {
            std::thread::yield_now();
        }
    }
}
