//! Runs work that needs much CPU away from the async threads, and stops it when nobody waits for it.
//!
//! A time-out, a hang-up and a shutdown all drop the future that awaits the work. Dropping it sets
//! the [`Stop`] that the work checks.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::Semaphore;

use super::error::{Code, Error, Result};
use super::memory::Account;

/// One pass over this many bytes is too quick to be worth a change of threads.
const SMALL_INPUT: usize = 128 << 10;
/// How long work on a small input may hold an async thread.
const QUICK: Duration = Duration::from_millis(1);

/// The store and name look-ups use the same pool of blocking threads, so jobs get only part of it.
static THREADS: Semaphore = Semaphore::const_new(64);

/// Tells a job when to give up.
pub struct Stop(When);

enum When {
    Never,
    After(Instant),
    Abandoned(Arc<AtomicBool>),
}

impl Stop {
    /// This is for work on input that masthand itself chose.
    pub const NEVER: Self = Self(When::Never);

    /// Fails once the job should end. It is cheap enough to call for each item of a loop.
    pub fn check(&self) -> Result<()> {
        let is_due = match &self.0 {
            When::Never => false,
            When::After(deadline) => Instant::now() >= *deadline,
            When::Abandoned(flag) => flag.load(Ordering::Relaxed),
        };
        if is_due { Err(stopped()) } else { Ok(()) }
    }

    /// Checks before a number of steps that cannot be stopped. Many are not taken on an async thread.
    pub fn check_before(&self, steps: u64) -> Result<()> {
        if matches!(self.0, When::After(_)) && steps > SMALL_INPUT as u64 {
            return Err(stopped());
        }
        self.check()
    }

    #[cfg(test)]
    pub fn at_once() -> Self {
        Self(When::Abandoned(Arc::new(AtomicBool::new(true))))
    }
}

fn stopped() -> Error {
    Error::new(Code::Cancelled, "The work was stopped before it ended.")
}

struct AbandonOnDrop(Arc<AtomicBool>);

impl Drop for AbandonOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Runs a job on a thread of its own. The job has to check its [`Stop`] in every long loop.
pub async fn run<T: Send + 'static>(job: impl FnOnce(&Stop) -> Result<T> + Send + 'static) -> Result<T> {
    let place = THREADS.acquire().await.map_err(|_| Error::internal("No thread takes work any more."))?;
    let abandoned = AbandonOnDrop(Arc::default());
    let stop = Stop(When::Abandoned(abandoned.0.clone()));
    // The job's memory stays charged until the job has really ended.
    let account = Account::current();
    let thread = tokio::task::spawn_blocking(move || {
        let _place = place;
        stop.check()?;
        match account {
            Some(account) => account.sync_scope(|| job(&stop)),
            None => job(&stop),
        }
    });
    thread.await.map_err(|error| Error::internal(format!("The work failed: {error}")))?
}

/// Like [`run`], but a job on a small input is first tried in place, which spares most calls the
/// change of threads. If it turns out to be slow it starts again, so it must have no side effects.
pub async fn run_unless_quick<T: Send + 'static>(
    input_size: usize,
    job: impl Fn(&Stop) -> Result<T> + Send + 'static,
) -> Result<T> {
    if input_size <= SMALL_INPUT {
        match job(&Stop(When::After(Instant::now() + QUICK))) {
            Err(error) if error.code == Code::Cancelled => {}
            outcome => return outcome,
        }
    }
    run(job).await
}

/// Runs work whose time is proportional to its input, such as parsing or printing. It cannot be
/// stopped, but if the input is large, another thread takes over this thread's other requests.
pub fn linear<T>(input_size: usize, work: impl FnOnce() -> T) -> T {
    let can_hand_over =
        || Handle::try_current().is_ok_and(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread);
    if input_size > SMALL_INPUT && can_hand_over() { tokio::task::block_in_place(work) } else { work() }
}

/// Gives a request that is not a run, such as a search of stored resources, as long as a run has.
pub async fn within_run_timeout<T>(allowed: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    let timed_out =
        |_| Error::new(Code::Timeout, format!("The request timed out after {allowed:?} (--run-timeout)."));
    tokio::time::timeout(allowed, work).await.map_err(timed_out)?
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn a_job_ends_when_nobody_waits_for_it() {
        let (started, has_started) = oneshot::channel();
        let (ended, has_ended) = oneshot::channel();
        let endless = run(move |stop| {
            started.send(()).unwrap();
            while stop.check().is_ok() {}
            ended.send(()).unwrap();
            Ok(())
        });
        tokio::select! {
            _ = endless => panic!("the job ended by itself"),
            _ = has_started => {}
        }
        has_ended.await.unwrap();
    }

    #[tokio::test]
    async fn a_slow_job_on_a_small_input_moves_to_another_thread() {
        let async_thread = std::thread::current().id();
        let job = move |stop: &Stop| {
            while std::thread::current().id() == async_thread {
                stop.check()?;
            }
            Ok("moved")
        };
        assert_eq!(run_unless_quick(10, job).await.unwrap(), "moved");
    }
}
