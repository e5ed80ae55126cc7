//! The watcher's judgement over hours and days, on a real capture that is replayed with faults planted in it.

mod clock;
mod incidents;
mod outbox;
mod streams;

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::inventory::Inventory;
use super::outbox::Round;
use super::receivers::{Endpoint, Kind, Receiver};
use super::state::State;
use super::{WatchOptions, trend};
use crate::core::error::{Code, Error};
use crate::core::gap::Unmet;
use crate::history::series::{Measure, OF_NODES, Point, Series};
use crate::history::{Entry, Episode, Event};
use crate::store::Sqlite;
use crate::time::{DAY, HOUR, Time, TimeRange};
use crate::triage::facts::counters::Counter;
use crate::triage::facts::definitions::{ByName, Definitions, SettingLayers};
use crate::triage::facts::indexes::IndexSettings;
use crate::triage::facts::sample::Disk;
use crate::triage::facts::watched::RunbookResult;
use crate::triage::facts::{ClusterFacts, Fact};
use crate::triage::testing::{healthy, refused};
use crate::triage::{Finding, Severity, disk_outlooks};
use crate::triage::{Mute, Scope};

const INTERVAL: i64 = 30_000;

struct Replay {
    state: State,
    options: WatchOptions,
    mutes: Vec<Mute>,
    now: i64,
    step: i64,
}

impl Replay {
    fn new() -> Self {
        let receiver = |name: &str, least| {
            Receiver::new(
                name.to_owned(),
                Kind::Webhook,
                Endpoint::new(&"http://127.0.0.1:1".into()).unwrap(),
                least,
            )
        };
        let options = WatchOptions {
            interval: Duration::from_millis(INTERVAL as u64),
            timeout: Duration::from_secs(10),
            overrun: Duration::from_secs(600),
            retention: None,
            receivers: vec![receiver("chat", Severity::Warning), receiver("pager", Severity::Critical)],
            heartbeat: None,
            links: Default::default(),
            runbooks: Vec::new(),
            has_canary: false,
            verify_backup_every: None,
        };
        Self {
            state: State::default(),
            options,
            mutes: Vec::new(),
            now: healthy().gathered_at,
            step: INTERVAL,
        }
    }

    /// Every sample passes through the stored form, as if the watcher were restarted after each.
    fn samples(&mut self, count: usize, plant: impl Fn(&mut ClusterFacts)) -> &mut Self {
        for _ in 0..count {
            self.now += self.step;
            let mut facts = healthy();
            facts.gathered_at = self.now;
            facts.earlier_sample.edit().at = self.now - self.step;
            facts.sample.edit().at = self.now;
            plant(&mut facts);
            self.state.advance(&mut facts, &self.mutes, &self.options);
            self.state = serde_json::from_str(&json!(self.state).to_string()).unwrap();
        }
        self
    }

    /// Delivers a receiver's messages, and returns each as its event and the number of findings in it.
    fn heard_by(&mut self, receiver: &str) -> Vec<(Event, usize)> {
        let mut heard = Vec::new();
        loop {
            let notices = self.state.outbox.next(receiver, &Round::default());
            let Some(first) = notices.first() else { return heard };
            heard.push((first.event, notices.len()));
            self.state.outbox.delivered(receiver, &notices);
        }
    }

    fn mute(&mut self, scope: Scope, samples: i64) -> &mut Self {
        let expires = Some(Time::at(self.now + samples * INTERVAL));
        self.mutes.push(Mute { id: Some("m".into()), by: None, scope, reason: "Known.".into(), expires });
        self
    }

    fn open_checks(&self) -> Vec<&str> {
        self.state.journal.open.values().map(|episode| episode.latest.finding.check.name()).collect()
    }

    fn closed_episodes(&self) -> usize {
        self.state.journal.unwritten.iter().filter(|entry| matches!(entry, Entry::Finding(_))).count()
    }

    fn fail_expectations(&mut self, steps: usize, is_critical: bool) -> &mut Self {
        let unmet =
            (0..steps).map(|step| Unmet { step: step.to_string(), expected: "a".into(), actual: "b".into() });
        let result =
            RunbookResult { name: "book".into(), is_critical, unmet: unmet.collect(), unjudged: None };
        self.state.journal.watched.runbooks = vec![result];
        self
    }
}

const OPENED: (Event, usize) = (Event::Opened, 1);
const CHANGED: (Event, usize) = (Event::Changed, 1);
const CLOSED: (Event, usize) = (Event::Closed, 1);

fn well(_: &mut ClusterFacts) {}

fn disk_with(percent_free: u64) -> impl Fn(&mut ClusterFacts) {
    move |facts| {
        for (level, value) in [("low", "85%"), ("high", "90%"), ("flood_stage", "95%")] {
            facts.set(&format!("cluster.routing.allocation.disk.watermark.{level}"), value);
        }
        facts.set("cluster.routing.allocation.disk.threshold_enabled", "true");
        for node in facts.sample.edit().nodes.values_mut() {
            let free = if node.name == "node-1" { percent_free } else { 50 };
            node.disk = Some(Disk { free: free << 30, total: 100 << 30 });
        }
    }
}

#[test]
fn a_blip_is_in_the_history_but_nobody_is_told() {
    let mut replay = Replay::new();
    replay.samples(2, well).samples(1, disk_with(8)).samples(3, well);
    assert_eq!((replay.heard_by("chat"), replay.closed_episodes()), (vec![], 1));
}

#[test]
fn each_receiver_hears_of_the_start_the_worsening_and_the_end_at_its_own_severity() {
    let mut replay = Replay::new();
    assert_eq!(replay.samples(2, disk_with(12)).heard_by("chat"), [OPENED]);
    assert_eq!(replay.samples(5, disk_with(11)).heard_by("pager"), []);
    replay.samples(4, disk_with(8)).samples(2, disk_with(12)).samples(2, disk_with(8)).samples(2, well);
    assert_eq!(replay.heard_by("chat"), [CHANGED, CLOSED]);
    assert_eq!(replay.heard_by("pager"), [OPENED, CLOSED]);
}

#[test]
fn a_fault_that_spreads_is_news_even_at_the_same_severity() {
    let mut replay = Replay::new();
    replay.samples(3, disk_with(8)).samples(3, |facts| {
        disk_with(8)(facts);
        facts.node("node-2").disk = facts.node("node-1").disk;
    });
    assert_eq!(replay.heard_by("pager"), [OPENED, CHANGED]);
}

#[test]
fn a_finding_that_eased_for_long_is_news_when_it_is_critical_again() {
    let mut replay = Replay::new();
    replay.samples(2, disk_with(8)).samples(25, disk_with(12)).samples(3, disk_with(8));
    assert_eq!(replay.heard_by("pager"), [OPENED, CHANGED]);
}

#[test]
fn no_finding_ends_when_a_fact_is_lost_a_node_leaves_or_the_state_is_empty() {
    let losses: [fn(&mut ClusterFacts); 5] = [
        |facts| facts.state = refused(),
        |facts| facts.earlier_sample = refused(),
        |facts| facts.names = refused(),
        |facts| {
            let block = serde_json::from_value(json!({"description": "state not recovered"})).unwrap();
            facts.state.edit().blocks.global.insert("1".to_owned(), block);
        },
        |facts| {
            let id = facts.node_id("node-1");
            facts.sample.edit().nodes.remove(&id);
            facts.sample.edit().silent.push(id);
        },
    ];
    for (number, lose) in losses.into_iter().enumerate() {
        // One sample without it must not be topped up by blind ones, either.
        for samples_without in [0, 1] {
            let mut replay = Replay::new();
            replay.samples(2, disk_with(8)).samples(samples_without, well).samples(4, lose);
            assert!(!replay.heard_by("chat").contains(&CLOSED), "{number}");
        }
    }
}

#[test]
fn a_known_fault_that_is_seen_less_clearly_is_no_news() {
    let red = |facts: &mut ClusterFacts| facts.health.edit().status = "red".to_owned();
    let blurred = |facts: &mut ClusterFacts| {
        red(facts);
        (facts.state, facts.allocation) = (refused(), refused());
    };
    let mut replay = Replay::new();
    let mut known = Finding::critical("A primary shard is unassigned", "").about(["orders"]);
    (known.id, known.check) = ("known".to_owned(), crate::triage::Check::UnassignedShards);
    replay.state.journal.open.insert(known.id.clone(), Episode::open(Time::at(replay.now), known));
    assert_eq!(replay.samples(3, blurred).heard_by("pager"), []);
    assert_eq!(Replay::new().samples(3, blurred).heard_by("pager"), [OPENED]);
}

#[test]
fn a_writer_that_fails_once_in_a_few_samples_is_one_finding() {
    let fail = |facts: &mut ClusterFacts| {
        *facts.node("node-1").counters.entry(Counter::WritesBroken).or_default() += 1;
    };
    let mut replay = Replay::new();
    for _ in 0..10 {
        replay.samples(1, fail).samples(2, well);
    }
    assert_eq!(replay.heard_by("chat"), [OPENED]);
    assert_eq!(replay.samples(4, well).heard_by("chat"), [CLOSED]);
}

#[test]
fn a_runbook_that_is_taken_away_does_not_read_as_a_recovery() {
    let mut replay = Replay::new();
    replay.fail_expectations(1, false).samples(2, well).heard_by("chat");
    replay.state.journal.watched.runbooks.clear();
    let ending = replay.samples(2, well).state.outbox.next("chat", &Round::default()).remove(0);
    assert!(ending.caveat.unwrap().contains("no longer run"));
}

#[test]
fn a_finding_that_ends_during_a_gap_ends_between_two_times() {
    let ending =
        |replay: &mut Replay| replay.samples(2, well).state.outbox.next("pager", &Round::default()).remove(0);
    let opened = || {
        let mut replay = Replay::new();
        replay.samples(2, disk_with(8)).heard_by("pager");
        replay
    };
    assert_eq!(ending(&mut opened()).not_before, None);

    let mut blind = opened();
    let last_seen = Some(Time::at(blind.now));
    assert_eq!(ending(blind.samples(3, |facts| facts.settings = refused())).not_before, last_seen);
}

#[test]
fn a_moment_shows_a_finding_at_its_worst_within_it() {
    let mut episode = Episode::open(Time::at(0), Finding::warning("a", ""));
    episode.see(Time::at(70), Finding::critical("b", ""), Default::default());
    episode.see(Time::at(80), Finding::warning("c", ""), Default::default());
    let summary = |first, last| &episode.worst_in(TimeRange { first, last }).summary;
    assert_eq!([summary(0, 59), summary(60, 119), summary(120, 179)], ["a", "b", "c"]);
}

#[test]
fn alertmanager_gets_an_ending_again_until_the_finding_is_back() {
    let mut replay = Replay::new();
    let endpoint = Endpoint::new(&"http://127.0.0.1:1".into()).unwrap();
    replay.options.receivers =
        vec![Receiver::new("a".into(), Kind::Alertmanager, endpoint, Severity::Warning)];
    let repeats = |replay: &mut Replay| {
        Vec::from_iter(replay.state.incidents.to_repeat("a", Time::now()).iter().map(|notice| notice.event))
    };
    assert_eq!(repeats(replay.samples(2, disk_with(8)).samples(10, well)), [Event::Closed]);
    assert_eq!(repeats(replay.samples(2, disk_with(8))), [Event::Opened]);
    assert_eq!(repeats(replay.samples(40, well)), []);
}

#[test]
fn a_message_that_is_being_retried_does_not_grow() {
    let mut replay = Replay::new();
    let first =
        replay.fail_expectations(1, false).samples(2, well).state.outbox.next("chat", &Round::default());
    replay.fail_expectations(8, false).samples(2, well);
    assert_eq!((first.len(), replay.heard_by("chat")), (1, vec![OPENED, (Event::Opened, 7)]));
}

#[test]
fn a_finding_that_flaps_stays_open_until_it_has_settled() {
    let mut replay = Replay::new();
    for _ in 0..10 {
        replay.samples(3, disk_with(8)).samples(3, well);
    }
    assert_eq!(replay.heard_by("chat"), [OPENED, CLOSED, OPENED]);
    assert_eq!((replay.samples(5, well).heard_by("chat"), replay.closed_episodes()), (vec![CLOSED], 10));
}

#[test]
fn a_storm_is_one_message_and_a_finding_that_is_crowded_out_has_not_ended() {
    let mut replay = Replay::new();
    assert_eq!(replay.fail_expectations(8, false).samples(2, well).heard_by("chat"), [(Event::Opened, 8)]);
    replay.fail_expectations(30, false).state.journal.watched.runbooks[0].unmet.reverse();
    assert_eq!(replay.samples(4, well).heard_by("chat"), [(Event::Opened, 9)]);
    assert_eq!(replay.fail_expectations(0, false).samples(2, well).heard_by("chat"), [(Event::Closed, 17)]);
}

#[test]
fn a_finding_does_not_close_while_its_check_cannot_see_and_lasting_blindness_is_told() {
    let mut replay = Replay::new();
    assert_eq!(replay.samples(2, disk_with(8)).heard_by("chat"), [OPENED]);
    let blind = |facts: &mut ClusterFacts| facts.settings = refused();
    assert_eq!(replay.samples(5, blind).heard_by("chat"), []);
    assert!(replay.state.journal.open_gap.as_ref().unwrap().checks.contains(&crate::triage::Check::Disk));
    assert_eq!(replay.samples(8, blind).heard_by("chat"), [OPENED]);
    assert_eq!(replay.open_checks(), ["disk", "watcher"]);
    assert_eq!(replay.samples(2, well).heard_by("chat"), [CLOSED, CLOSED]);
}

#[test]
fn a_cluster_that_is_down_or_refuses_the_watcher_is_critical() {
    for (code, check) in [(Code::Unreachable, "cluster"), (Code::AccountRefused, "watcher")] {
        let mut replay = Replay::new();
        replay.samples(30, |facts| {
            let error = || Error::new(code, "No.");
            (facts.state, facts.health, facts.sample) =
                (Fact::Failed(error()), Fact::Failed(error()), Fact::Failed(error()));
        });
        assert_eq!(replay.heard_by("chat"), [OPENED]);
        assert_eq!((replay.heard_by("pager"), replay.open_checks()), (vec![OPENED], vec![check]));
    }
}

#[test]
fn a_muted_finding_is_recorded_and_is_told_once_the_mute_expires() {
    let mut replay = Replay::new();
    replay.mute(Scope::Check { check: crate::triage::Check::Disk, subject: "*".into() }, 5);
    assert_eq!(replay.samples(4, disk_with(8)).heard_by("chat"), []);
    assert_eq!(replay.open_checks(), ["disk"]);
    assert_eq!(replay.samples(1, disk_with(8)).heard_by("chat"), [OPENED]);
}

#[test]
fn an_outbox_that_overflows_keeps_what_is_still_open() {
    let mut replay = Replay::new();
    replay.samples(2, disk_with(8));
    let open = replay.state.outbox.next("chat", &Round::default()).remove(0);
    for number in 0..400 {
        for event in [Event::Opened, Event::Closed] {
            let notice = super::receivers::Notice { event, opened: Time::at(number), ..open.clone() };
            replay.state.outbox.add("chat".to_owned(), notice);
        }
    }
    assert!(replay.state.outbox.waiting() <= 502);
    assert_eq!(replay.state.outbox.next("chat", &Round::default())[0].opened, open.opened);
}

#[test]
fn a_manager_that_keeps_changing_is_a_finding_and_a_rolling_restart_is_not() {
    for (samples_apart, checks) in [(3, vec!["flapping_manager"]), (12, vec![])] {
        let mut replay = Replay::new();
        for term in 10..14 {
            replay.samples(samples_apart, |facts| facts.coordination.edit().term = term);
        }
        assert_eq!(replay.open_checks(), checks);
    }
}

#[test]
fn a_stream_is_silent_only_against_its_own_baseline() {
    let writing = |indexes: &'static [&str]| {
        move |facts: &mut ClusterFacts| {
            indexes.iter().for_each(|index| facts.primary(index).work.indexed += 100)
        }
    };
    let mut replay = Replay::new();
    replay.step = HOUR;
    // `orders` rests every night, and `logs` never does.
    for _ in 0..3 {
        replay.samples(12, writing(&["orders", "logs-000003"])).samples(12, writing(&["logs-000003"]));
    }
    assert_eq!(replay.closed_episodes(), 0);
    replay.samples(4, well);
    let silences = &replay.state.journal.watched.silences;
    assert_eq!(Vec::from_iter(silences.iter().map(|silence| silence.stream.as_str())), ["logs-*"]);
    assert!(replay.open_checks().contains(&"silent_streams"));
    assert!(!replay.samples(1, writing(&["logs-000003"])).open_checks().contains(&"silent_streams"));
}

/// Returns the days until a disk of 100 GB reaches 90%, given how many GB it holds in each hour.
fn days_left(hours: i64, used: impl Fn(i64) -> f64) -> Option<f64> {
    let bytes = |hour| used(hour) * f64::from(1 << 30);
    let point = |hour| Point {
        at: Time::at(hour * HOUR),
        nodes: BTreeMap::from([(
            "node-1".to_owned(),
            BTreeMap::from([(Measure::DiskUsedBytes, bytes(hour))]),
        )]),
    };
    let mut facts = healthy();
    disk_with(0)(&mut facts);
    facts.node("node-1").disk = Some(Disk { free: (100 << 30) - bytes(hours) as u64, total: 100 << 30 });
    facts.watched = Fact::whole(Default::default());
    facts.watched.edit().disk_trends = trend::of_disks(&Vec::from_iter((0..hours).map(point)));
    let outlook =
        disk_outlooks(&facts).unwrap().into_iter().find(|outlook| outlook.node == "node-1").unwrap();
    Some((outlook.reaches_high_watermark?.millis() - facts.gathered_at) as f64 / DAY as f64)
}

#[test]
fn the_disk_forecast_allows_for_daily_deletions() {
    let daily_cycle = |hour: i64| (hour % 24) as f64;
    for hours in 120..144 {
        assert_eq!(days_left(hours, |hour| 60.0 + daily_cycle(hour)), None, "{hours}");
        // The peak is 73 GB on the fifth day and gains 2 GB a day, so it passes 90 at the end of the 14th.
        let growing = days_left(hours, |hour| 42.0 + daily_cycle(hour) + (hour / 24 * 2) as f64).unwrap();
        assert!((hours as f64 / 24.0 + growing - 14.0).abs() <= 1.0, "{hours}: {growing}");
    }
    let steady = days_left(72, |hour| 50.0 + hour as f64 / 12.0).unwrap();
    assert!((steady - 17.0).abs() < 0.2, "{steady}");
    assert_eq!(days_left(120, |hour| if hour < 70 { 40.0 } else { 80.0 }), None, "one large load");
    assert_eq!(days_left(20, |hour| 60.0 + hour as f64), None, "less than a day");
}

#[tokio::test]
async fn series_keep_the_peak_of_a_disk_and_the_mean_of_a_rate() {
    let store = Sqlite::in_memory().unwrap();
    let series = Series { store: &store, cluster: "default", tiers: OF_NODES };
    let mut previous = None;
    for number in 0..=250 {
        let value = f64::from(number % 2);
        let measures = BTreeMap::from([(Measure::DiskUsedBytes, value), (Measure::WritesPerSecond, value)]);
        let point = Point {
            at: Time::at(i64::from(number) * INTERVAL),
            nodes: BTreeMap::from([("a".to_owned(), measures)]),
        };
        series.add(&point).await.unwrap();
        series.sum_up(previous.replace(point.at), point.at).await.unwrap();
    }
    let hours = series.read(OF_NODES[2], 0, DAY).await.unwrap();
    let expected = json!({"a": {"disk_used_bytes": 1.0, "writes_per_second": 0.5}});
    assert_eq!(Vec::from_iter(hours.iter().map(|point| json!(point.nodes))), [expected.clone(), expected]);
    assert_eq!(series.read(OF_NODES[0], 0, DAY).await.unwrap().len(), 251);
    // A long range gets two hours, then the five minutes after them, and then the last sample.
    assert_eq!(series.read_range(0, 3 * DAY, 3 * DAY).await.unwrap().len(), 4);
}

fn definitions(setting: Value, pipeline: Value) -> Definitions {
    let by_name = |value: Value| serde_json::from_value::<ByName>(value).unwrap();
    Definitions {
        cluster_settings: Ok(SettingLayers { persistent: by_name(setting), transient: ByName::new() }),
        index_settings: Ok(IndexSettings::default()),
        templates: Err(Error::forbidden("no permissions")),
        index_templates: Ok(ByName::new()),
        component_templates: Ok(ByName::new()),
        pipelines: Ok(by_name(pipeline)),
        search_pipelines: Ok(ByName::new()),
    }
}

#[test]
fn changes_have_old_and_new_values_but_no_secrets() {
    let mut inventory = Inventory::default();
    let mut facts = healthy();
    let pipeline = |tag: &str| json!({"p": {"processors": [{"set": {"field": "tag", "value": tag}}]}});
    let first = inventory.compare(&facts, Some(&definitions(json!({"a.b": "1"}), pipeline("x"))));
    assert!(first.changes.is_empty() && first.unseen[0].contains("template"));

    let id = facts.node_id("node-2");
    facts.node_info.edit().get_mut(&id).unwrap().version = "9.0.0".to_owned();
    facts.state.edit().nodes.get_mut(&id).unwrap().ephemeral_id = Some("new".to_owned());
    let settings = json!({"a.apiKey": "s3cret", "a.seed": "https://me:s3cret@host/"});
    let mut pipelines = pipeline("y");
    pipelines["q"] = json!({"processors": [{"set": {"field": "auth.token", "value": "s3cret"}}]});
    let changes = inventory.compare(&facts, Some(&definitions(settings, pipelines))).changes;
    let summaries = Vec::from_iter(changes.iter().map(|change| change.summary.as_str()));
    assert_eq!(
        summaries,
        [
            "The node node-2 restarted.",
            "The node node-2 went from version 3.5.0 to 9.0.0.",
            "The persistent setting a.apiKey went from unset to (hidden).",
            "The persistent setting a.b went from 1 to unset.",
            "The persistent setting a.seed went from unset to (hidden).",
            "The pipeline p: processors.0.set.value went from x to y.",
            "The pipeline q was created.",
        ]
    );
    assert!(!json!((changes, inventory)).to_string().contains("s3cret"));
}
