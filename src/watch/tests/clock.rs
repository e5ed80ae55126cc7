//! The history under a machine's clock that jumps.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{INTERVAL, Replay, disk_with, well};
use crate::history::{History, Period, Question, Reading};
use crate::store::{Sqlite, Store};
use crate::time::{DAY, HOUR, MINUTE, Time, TimeRange};
use crate::triage::facts::ClusterFacts;
use crate::triage::testing::healthy;
use crate::watch::lease::Election;
use crate::watch::recorder::Recorder;
use crate::watch::{WatchOptions, trend};

const RETENTION: Duration = Duration::from_secs(30 * 24 * 3600);

struct Machine {
    store: Arc<dyn Store>,
    options: WatchOptions,
    start: i64,
    /// This much time has really passed.
    elapsed: i64,
}

impl Machine {
    /// It has one finding that has ended in its history.
    async fn new() -> Self {
        let options = WatchOptions { retention: Some(RETENTION), ..Replay::new().options };
        let store = Arc::new(Sqlite::in_memory().unwrap());
        let mut machine = Self { store, options, start: Time::now().millis() - 50 * DAY, elapsed: 0 };
        machine.watch(&[0; 2], disk_with(8)).await;
        machine.watch(&[0; 2], well).await;
        machine
    }

    fn now(&self) -> i64 {
        self.start + self.elapsed
    }

    /// Starts a watcher, which takes one sample with each of these errors of the clock, and stops it.
    async fn watch(&mut self, errors: &[i64], plant: impl Fn(&mut ClusterFacts)) {
        let store = self.store.clone();
        let election = Election::new(&*store, "default", "replica", self.options.interval);
        let lease = election.acquire(|_| ()).await;
        let mut recorder = Recorder::new(&lease, self.options.retention).await;
        let mut instant = Instant::now();
        let wall = Time::at(self.now() + errors[0]);
        let mut clock = lease.lock().await.state.clock(self.options.retention, wall, instant);
        for error in errors {
            self.elapsed += INTERVAL;
            instant += self.options.interval;
            let time = clock.read(Time::at(self.now() + error), instant);
            let mut facts = healthy();
            facts.gathered_at = time.now.millis();
            facts.earlier_sample.edit().at = facts.gathered_at - INTERVAL;
            facts.sample.edit().at = facts.gathered_at;
            plant(&mut facts);
            let mut leased = lease.lock().await;
            leased.state.begin_sample(time, &self.options);
            leased.state.advance(&mut facts, &[], &self.options);
            lease.save(&mut leased).await;
            drop(leased);
            recorder.write(&[trend::point_of(&facts), trend::point_of_streams(&facts)], None).await.unwrap();
        }
        lease.release().await;
    }

    async fn read(&self, first: i64, last: i64) -> Reading {
        let history = History::new(self.store.clone());
        let period = Period { range: TimeRange { first, last }, is_moment: false };
        let question = Question {
            cluster: "default",
            period,
            most: 100,
            with_series: false,
            stream: None,
            incident: None,
        };
        history.read(history.journal("default").await.unwrap(), &question).await.unwrap().0
    }

    async fn has_its_first_finding(&self) -> bool {
        !self.read(self.start, self.start + MINUTE).await.findings.is_empty()
    }
}

#[tokio::test]
async fn a_jump_either_way_erases_nothing_and_leaves_no_lasting_trace() {
    for jump in [40 * DAY, -40 * DAY] {
        let runs: [&[&[i64]]; 4] = [
            &[&[0, jump, jump, 0, 0]],
            &[&[jump, jump, 0, 0]],
            &[&[jump, jump], &[0, 0]],
            &[&[[0].as_slice(), &[jump; 20], &[0; 20]].concat()],
        ];
        for (number, runs) in runs.into_iter().enumerate() {
            let mut machine = Machine::new().await;
            for errors in runs {
                machine.watch(errors, disk_with(8)).await;
            }
            assert!(machine.has_its_first_finding().await, "{jump} {number}");
            let last_sample = machine.read(machine.now(), machine.now()).await;
            assert_eq!(last_sample.still_open.len(), 1, "{jump} {number}");
            assert_eq!(last_sample.last_sample, Some(Time::at(machine.now())), "{jump} {number}");
            let tomorrow = machine.read(machine.now() + DAY, machine.now() + DAY).await;
            assert!(tomorrow.gaps.iter().all(|gap| gap.end.is_none()), "{jump} {number}");
        }
    }
}

#[tokio::test]
async fn time_that_really_passed_counts_once_the_clock_has_stayed_there() {
    let mut machine = Machine::new().await;
    machine.options.retention = Some(Duration::from_secs(3600));
    machine.elapsed += 40 * DAY;
    machine.watch(&[0; 2], well).await;
    assert!(machine.has_its_first_finding().await);
    machine.watch(&[0; (2 * HOUR / INTERVAL) as usize + 2], well).await;
    assert!(!machine.has_its_first_finding().await);
}

#[tokio::test]
async fn a_lease_is_neither_kept_nor_taken_by_a_wrong_clock() {
    let store = Sqlite::in_memory().unwrap();
    let interval = Duration::from_millis(100);
    let (first, second) =
        (Election::new(&store, "default", "a", interval), Election::new(&store, "default", "b", interval));
    let holder = first.acquire(|_| ()).await;
    let store: &dyn Store = &store;
    for error in [-40 * DAY, 40 * DAY] {
        let misdate = |record: &mut crate::store::Record| {
            record.body["journal"]["running_until"] = (Time::now().millis() + error).into();
            Ok(())
        };
        store.update(crate::store::Collection::Watches, "default/state", misdate).await.unwrap();
        let stood_by = tokio::sync::Notify::new();
        tokio::select! {
            _ = second.acquire(|state| {
                assert!(!state.journal.is_running(Time::now()));
                stood_by.notify_one();
            }) => panic!("the lease was taken without a wait"),
            () = stood_by.notified() => {}
        }
    }
    drop(holder);
    second.acquire(|_| ()).await;
}
