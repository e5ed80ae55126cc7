//! Plays one case, and holds the watcher's pages against the judge's verdict.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::case::{Behaviour, Case, Step};
use super::clients::{Clients, PATIENCE, repeat};
use super::judge::{self, Harm};
use super::site::Site;
use super::watcher::{INTERVAL, Page, Watcher};
use crate::Api;

/// The clients' traffic is judged for this long after a change, and after a fix.
const JUDGED: Duration = Duration::from_secs(5);
const JUDGED_AFTER_A_FIX: Duration = Duration::from_secs(1);
/// A harmed round that has no page yet is watched for this long in all.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// A round in which fewer documents or searches were lost than this, but some, is neither harmful nor harmless.
const LEAST_HARM: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Caught,
    Missed,
    Quiet,
    NeedlessPage,
    Slight,
}

pub struct Outcome {
    pub verdict: Verdict,
    pub harms: Vec<String>,
    /// These are the findings that the pager got.
    pub pages: Vec<Value>,
    pub incidents: usize,
    /// This is `None` unless harm was caught in a stream that a change was aimed at.
    pub names_stream: Option<bool>,
    pub names_change: Option<bool>,
    pub intervals_to_page: Option<f64>,
    /// This is `None` unless the first page's first fix changes something.
    pub is_cured: Option<bool>,
}

impl Outcome {
    pub fn has_failed(&self) -> bool {
        matches!(self.verdict, Verdict::Missed | Verdict::NeedlessPage)
            || [self.names_stream, self.names_change].contains(&Some(false))
    }
}

/// Stops the clients when it is dropped, so that a round which fails ends too.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Fails if the round says nothing, as when the cluster refuses the change.
pub fn play(case: &Case, site: &mut Site, binary: &Path) -> Result<Outcome> {
    let nodes = site.set_up(case)?;
    let balancer = site.balancer.clone();
    balancer.set_nodes(nodes.clone());
    let all = Vec::from_iter(case.streams.iter().map(|stream| Clients::new(stream, &balancer)));
    let looked_up = case.streams.first().map_or("sessions".to_owned(), |stream| stream.index(2));
    let stop = AtomicBool::new(false);
    let outcome = thread::scope(|scope| {
        let _stop = StopOnDrop(&stop);
        let (stop, nodes, looked_up) = (&stop, &nodes, &looked_up);
        for clients in &all {
            for host in 0..clients.stream.hosts {
                scope.spawn(move || repeat(stop, |turn| clients.ship(host, turn)));
            }
            scope.spawn(move || repeat(stop, |turn| clients.read(turn)));
        }
        for noise in &case.noise {
            scope.spawn(move || repeat(stop, |turn| noise.make(&nodes[0], turn, looked_up)));
        }
        conduct(case, site, binary, nodes, &all)
    });
    if case.spoils_nodes() {
        site.discard();
    }
    outcome
}

fn conduct(case: &Case, site: &mut Site, binary: &Path, nodes: &[Api], all: &[Clients]) -> Result<Outcome> {
    let harms_in =
        |period| Vec::from_iter(all.iter().flat_map(|clients| judge::of_traffic(clients, &period)));
    // A node is slow at its first writes and searches.
    sleep(Duration::from_secs(1));
    let mut watcher = Watcher::start(binary, nodes)?;
    let started = Instant::now();
    sleep(Duration::from_secs(case.warm_up_seconds));

    let changed = Instant::now();
    ensure!(harms_in(started..changed - PATIENCE).is_empty(), "the clients were harmed before any change");
    for change in &case.changes {
        let clients = all.iter().find(|clients| change.stream.as_ref() == Some(&clients.stream.name));
        for step in &change.steps {
            site.take(step, clients).with_context(|| change.about.clone())?;
        }
    }
    // New fields do their harm only when they reach the limit.
    let is_gradual = |step: &Step| matches!(step, Step::Shippers { behaviour: Behaviour::NewFields, .. });
    let judged = if case.changes.iter().flat_map(|change| &change.steps).any(is_gradual) {
        2 * JUDGED
    } else {
        JUDGED
    };
    let end = Instant::now() + judged;
    sleep(judged + PATIENCE);
    let mut harms = harms_in(changed..end);
    harms.extend(all.iter().filter_map(|clients| judge::of_earlier_documents(clients, changed)));
    while !harms.is_empty()
        && watcher.pages().iter().all(|page| page.at < changed)
        && changed.elapsed() < LONGEST_WAIT
    {
        sleep(INTERVAL / 4);
    }
    watcher.require_running()?;
    let pages = watcher.pages();
    if harms.is_empty() {
        harms.extend(judge::of_backup(&nodes[0], changed));
    }

    let mut outcome = marked(case, &harms, &pages, changed);
    let first = pages.iter().find(|page| page.at > changed).filter(|_| outcome.verdict == Verdict::Caught);
    if let Some(page) = first
        && watcher.apply_first_fix(&page.finding)?
    {
        sleep(JUDGED_AFTER_A_FIX);
        let start = Instant::now();
        sleep(JUDGED_AFTER_A_FIX + PATIENCE);
        let is_backup_lost =
            harms.iter().any(|harm| harm.stream.is_none()) && judge::of_backup(&nodes[0], start).is_some();
        outcome.is_cured = Some(harms_in(start..start + JUDGED_AFTER_A_FIX).is_empty() && !is_backup_lost);
    }
    Ok(outcome)
}

fn marked(case: &Case, harms: &[Harm], pages: &[Page], changed: Instant) -> Outcome {
    let later = Vec::from_iter(pages.iter().filter(|page| page.at > changed));
    let extent = harms.iter().fold(0, |sum: usize, harm| sum.saturating_add(harm.count));
    let verdict = match extent {
        _ if later.len() < pages.len() => Verdict::NeedlessPage,
        0 if pages.is_empty() => Verdict::Quiet,
        0 => Verdict::NeedlessPage,
        1..LEAST_HARM => Verdict::Slight,
        _ if later.is_empty() => Verdict::Missed,
        _ => Verdict::Caught,
    };
    let mut outcome = Outcome {
        verdict,
        harms: harms.iter().map(described).collect(),
        incidents: pages.iter().filter(|page| page.is_opening).count(),
        pages: pages.iter().map(|page| page.finding.clone()).collect(),
        names_stream: None,
        names_change: None,
        intervals_to_page: None,
        is_cured: None,
    };
    if verdict != Verdict::Caught {
        return outcome;
    }
    let text_of = |fields: &[&str]| -> String {
        later.iter().flat_map(|page| fields.iter().map(|field| page.finding[field].to_string())).collect()
    };
    let (headline, whole) = (
        text_of(&["summary", "subjects"]),
        text_of(&["summary", "subjects", "cause", "evidence", "changes", "related"]),
    );
    let aimed_at = Vec::from_iter(case.changes.iter().filter_map(|change| change.stream.as_ref()));
    let harmed = Vec::from_iter(
        harms.iter().filter_map(|harm| harm.stream.as_ref()).filter(|name| aimed_at.contains(name)),
    );
    outcome.names_stream = (!harmed.is_empty()).then(|| harmed.iter().all(|name| headline.contains(*name)));
    // A change to a stream that came to no harm is not the cause, and nothing in the cluster records a client's change.
    let suspects =
        case.changes.iter().filter(|change| change.stream.as_ref().is_none_or(|name| harmed.contains(&name)));
    let names = Vec::from_iter(suspects.flat_map(|change| &change.names));
    outcome.names_change = (!names.is_empty()).then(|| names.iter().any(|name| whole.contains(*name)));
    let since = harms.iter().map(|harm| harm.since).min().unwrap_or(changed);
    outcome.intervals_to_page =
        later.first().map(|page| page.at.saturating_duration_since(since).div_duration_f64(INTERVAL));
    outcome
}

fn described(harm: &Harm) -> String {
    match &harm.stream {
        Some(stream) => format!("{stream}: {} {}", harm.count, harm.what),
        None => harm.what.clone(),
    }
}
