//! The server's one memory budget (`--max-memory`), and each request's share of it.
//!
//! A request has an [`Account`]. Whatever holds many bytes for the request takes a [`Charge`] on it
//! first. The account reserves the most that its charges ever came to, and keeps that until the
//! request ends, so the reservation also covers what was made from a reply that is gone.
//!
//! The account follows the request's task, as a tracing span does. That way every reply is
//! counted, whichever tool, store or connector reads it. Work outside any account is not counted.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;

use super::error::{Code, Error, Result};
use super::limits;

/// A body or a reply is charged this many times its size, to cover what is made from it.
pub const COPIES: usize = 5;
/// An account may use this much without asking the budget, so small calls never wait.
const UNCOUNTED: usize = 1 << 20;
/// A tree of JSON this short fits into what is not counted.
const TOO_SMALL_TO_MEASURE: usize = 4 << 10;
const LONGEST_WAIT: Duration = Duration::from_secs(10);

tokio::task_local! {
    static CURRENT: Account;
}

pub struct Budget {
    size: usize,
    state: Mutex<BudgetState>,
    changed: Notify,
}

struct BudgetState {
    free: usize,
    /// Whether an account that holds memory is waiting for more. Two such accounts could each wait
    /// for the other's share, so only one may. Until it is served, no new account is.
    holder_is_waiting: bool,
}

impl Budget {
    pub fn new(size: usize) -> Arc<Self> {
        let state = Mutex::new(BudgetState { free: size, holder_is_waiting: false });
        Arc::new(Self { size, state, changed: Notify::new() })
    }

    pub fn open_account(self: &Arc<Self>) -> Account {
        Account(Arc::new(AccountState {
            budget: self.clone(),
            usage: Mutex::default(),
            turn_to_wait: tokio::sync::Mutex::default(),
        }))
    }

    fn give_back(&self, bytes: usize) {
        if bytes > 0 {
            lock(&self.state).free += bytes;
            self.changed.notify_waiters();
        }
    }

    fn exhausted(&self) -> Error {
        let size = limits::size(self.size);
        let message =
            format!("Other requests are using the {size} of memory (--max-memory). Try again shortly.");
        Error::new(Code::Throttled, message)
    }

    fn too_small(&self) -> Error {
        let size = limits::size(self.size);
        Error::invalid(format!(
            "The request needs more than all {size} of memory (--max-memory). Ask for less."
        ))
    }
}

/// The right to wait while holding memory.
struct WaitingHolder<'a>(&'a Budget);

impl<'a> WaitingHolder<'a> {
    fn claim(budget: &'a Budget) -> Result<Self> {
        let is_taken = std::mem::replace(&mut lock(&budget.state).holder_is_waiting, true);
        if is_taken { Err(budget.exhausted()) } else { Ok(Self(budget)) }
    }
}

impl Drop for WaitingHolder<'_> {
    fn drop(&mut self) {
        lock(&self.0.state).holder_is_waiting = false;
        self.0.changed.notify_waiters();
    }
}

/// One request's share of the budget, which is given back when the last clone is dropped.
#[derive(Clone)]
pub struct Account(Arc<AccountState>);

struct AccountState {
    budget: Arc<Budget>,
    usage: Mutex<Usage>,
    /// Steps that run side by side wait one after the other, so that the account waits only once.
    turn_to_wait: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Usage {
    charged: usize,
    reserved: usize,
}

impl Account {
    pub fn current() -> Option<Self> {
        CURRENT.try_with(Self::clone).ok()
    }

    /// Makes this the account of everything that `work` does.
    pub fn scope<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, work)
    }

    pub fn sync_scope<T>(self, work: impl FnOnce() -> T) -> T {
        CURRENT.sync_scope(self, work)
    }

    pub fn holds_memory(&self) -> bool {
        lock(&self.0.usage).reserved > 0
    }

    /// Gives back all but `bytes`, unless some of the request's work is still going on.
    pub fn shrink_to(&mut self, bytes: usize) {
        let Some(state) = Arc::get_mut(&mut self.0) else { return };
        let mut usage = lock(&state.usage);
        let spare = usage.reserved.saturating_sub(bytes);
        usage.reserved -= spare;
        state.budget.give_back(spare);
    }

    /// Adds to the charges, if the budget has room at this moment.
    fn try_charge(&self, bytes: usize) -> Result<bool> {
        let budget = &self.0.budget;
        let mut usage = lock(&self.0.usage);
        let charged = usage.charged.saturating_add(bytes);
        let needed = charged.saturating_sub(UNCOUNTED);
        if needed > budget.size {
            return Err(budget.too_small());
        }
        if needed > usage.reserved {
            let mut state = lock(&budget.state);
            let must_give_way = state.holder_is_waiting && usage.reserved == 0;
            if must_give_way || needed - usage.reserved > state.free {
                return Ok(false);
            }
            state.free -= needed - usage.reserved;
            usage.reserved = needed;
        }
        usage.charged = charged;
        Ok(true)
    }

    async fn wait_to_charge(&self, bytes: usize) -> Result<()> {
        let budget = &self.0.budget;
        let _turn = self.0.turn_to_wait.lock().await;
        let mut waiting_holder = None;
        loop {
            let changed = budget.changed.notified();
            if self.try_charge(bytes)? {
                return Ok(());
            }
            if waiting_holder.is_none() && self.holds_memory() {
                waiting_holder = Some(WaitingHolder::claim(budget)?);
            }
            changed.await;
        }
    }
}

impl Drop for AccountState {
    fn drop(&mut self) {
        self.budget.give_back(lock(&self.usage).reserved);
    }
}

/// Makes work that will be spawned count towards the current request.
pub fn carry<F: Future>(work: F) -> impl Future<Output = F::Output> {
    within(Account::current(), work)
}

/// Makes work count towards an account, if there is one.
pub async fn within<F: Future>(account: Option<Account>, work: F) -> F::Output {
    // Without the box, the future would hold the work several times over.
    let work = Box::pin(work);
    match account {
        Some(account) => account.scope(work).await,
        None => work.await,
    }
}

/// Bytes that are in use for the current request, until this is dropped.
#[derive(Default)]
pub struct Charge {
    account: Option<Account>,
    bytes: usize,
}

impl Charge {
    /// Charges `bytes` without waiting.
    pub fn now(bytes: usize) -> Result<Self> {
        let mut charge = Self::default();
        charge.grow_now(bytes)?;
        Ok(charge)
    }

    /// Raises the charge to `bytes`. It waits a while for other requests to end, then fails with a 429.
    pub async fn grow(&mut self, bytes: usize) -> Result<()> {
        let Some((account, more)) = self.shortfall(bytes) else { return Ok(()) };
        if !account.try_charge(more)? {
            let waiting = Box::pin(tokio::time::timeout(LONGEST_WAIT, account.wait_to_charge(more)));
            waiting.await.map_err(|_| account.0.budget.exhausted())??;
        }
        self.bytes = bytes;
        Ok(())
    }

    /// Raises the charge to `bytes`, or fails with a 429 at once.
    pub fn grow_now(&mut self, bytes: usize) -> Result<()> {
        let Some((account, more)) = self.shortfall(bytes) else { return Ok(()) };
        if !account.try_charge(more)? {
            return Err(account.0.budget.exhausted());
        }
        self.bytes = bytes;
        Ok(())
    }

    /// Leaves the bytes charged until the request ends.
    pub fn keep(mut self) {
        self.bytes = 0;
    }

    fn shortfall(&mut self, bytes: usize) -> Option<(&Account, usize)> {
        let more = bytes.checked_sub(self.bytes)?;
        if self.account.is_none() {
            self.account = Account::current();
        }
        Some((self.account.as_ref()?, more))
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        if let Some(account) = &self.account {
            lock(&account.0.usage).charged -= self.bytes;
        }
    }
}

/// Estimates the memory that JSON takes as a tree of values.
pub fn tree_size(json: &[u8]) -> usize {
    if json.len() < TOO_SMALL_TO_MEASURE {
        return 0;
    }
    let mut size = 0;
    let mut is_in_string = false;
    let mut is_escaped = false;
    for byte in json {
        size += if is_in_string { 1 } else { size_in_tree(byte) };
        is_in_string ^= *byte == b'"' && !is_escaped;
        is_escaped = *byte == b'\\' && !is_escaped;
    }
    size
}

/// Estimates the same for JSON whose strings may be parsed in their turn, as parameters are.
pub fn nested_tree_size(json: &[u8]) -> usize {
    if json.len() < TOO_SMALL_TO_MEASURE { 0 } else { json.iter().map(size_in_tree).sum() }
}

/// An object or an array starts with room for four values.
fn size_in_tree(byte: &u8) -> usize {
    match byte {
        b'{' => 400,
        b'[' => 300,
        b',' => 100,
        b':' => 60,
        _ => 1,
    }
}

/// Nothing panics while it holds these locks, and the counts stay usable if something did.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::FutureExt;

    use super::*;

    const MB: usize = 1 << 20;

    async fn charge(account: &Account, bytes: usize) -> Result<Charge> {
        let mut charge = Charge::default();
        account.clone().scope(charge.grow(bytes)).await?;
        Ok(charge)
    }

    #[tokio::test]
    async fn a_request_waits_until_another_has_ended_and_a_small_one_never_does() {
        let budget = Budget::new(10 * MB);
        let [first, second, small] = [(); 3].map(|()| budget.open_account());
        drop(charge(&first, 11 * MB).await.unwrap());

        let mut waiting = pin!(charge(&second, 2 * MB));
        assert!(waiting.as_mut().now_or_never().is_none());
        assert!(charge(&small, MB).now_or_never().unwrap().is_ok());
        drop(first);
        assert!(waiting.await.is_ok());
    }

    #[tokio::test]
    async fn of_two_requests_that_need_each_others_memory_one_is_refused_at_once() {
        let budget = Budget::new(10 * MB);
        let [first, second, newcomer] = [(); 3].map(|()| budget.open_account());
        charge(&first, 5 * MB).await.unwrap().keep();
        charge(&second, 5 * MB).await.unwrap().keep();

        let mut waiting = pin!(charge(&first, 4 * MB));
        assert!(waiting.as_mut().now_or_never().is_none());
        assert!(charge(&newcomer, 2 * MB).now_or_never().is_none(), "it overtook the request that waits");
        let refusal = charge(&second, 4 * MB).now_or_never().unwrap().err().unwrap();
        assert_eq!(refusal.code, Code::Throttled);
        drop(second);
        assert!(waiting.await.is_ok());
    }

    #[tokio::test]
    async fn what_could_never_fit_is_not_told_to_try_again() {
        let account = Budget::new(10 * MB).open_account();
        for _ in 0..3 {
            charge(&account, 8 * MB).await.unwrap();
        }
        assert_eq!(charge(&account, 12 * MB).await.err().unwrap().code, Code::Invalid);
    }
}
