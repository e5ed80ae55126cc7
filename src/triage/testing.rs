//! Quick tests of checks: take the capture of a healthy cluster, plant a fault in it, and examine it.
//!
//! The cluster has the nodes `node-1` to `node-3`, the plain index `orders`, the rollover alias `logs`
//! over `logs-000001` to `logs-000003`, the data stream `metrics`, the indexes `archive-2024` and
//! `shrunk-logs-000001`, and the snapshot `nightly-1` in `backups`. It was idle while it was captured.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::check::Check;
use super::facts::counters::Counter;
use super::facts::sample::{NodeStats, ShardStats};
use super::facts::state::Block;
use super::facts::{ClusterFacts, Fact};
use super::report::{Coverage, Finding, Report, Status};
use super::{STUCK_AFTER, capture, examine};
use crate::core::error::{Code, Error};
use crate::core::gap::Gap;

pub const CAPTURE: &str = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/capture-1.json"));

pub fn healthy() -> ClusterFacts {
    let mut facts = capture::read(CAPTURE.as_bytes()).unwrap();
    // The capture is older than these facts.
    facts.visibility = Fact::whole(Default::default());
    facts.pipelines = Fact::whole(Default::default());
    facts.templates = Fact::whole(Default::default());
    facts.failed_tasks = Fact::whole(Vec::new());
    facts.dangling_indexes = Fact::whole(Vec::new());
    facts
}

pub fn refused<T>() -> Fact<T> {
    Fact::Failed(Error::forbidden("no permissions"))
}

fn paths_of_read_facts(value: &Value, path: &str) -> Vec<String> {
    if value.get("read").is_some() {
        return vec![path.to_owned()];
    }
    let members = value.as_object().into_iter().flatten();
    members.flat_map(|(name, member)| paths_of_read_facts(member, &format!("{path}/{name}"))).collect()
}

impl ClusterFacts {
    /// Examines the facts as they come back from a capture, so that every test also checks the format.
    pub fn report(&self) -> Report {
        let mut file = Vec::new();
        capture::write(self, &mut file).unwrap();
        examine(&capture::read(&file[..]).unwrap(), STUCK_AFTER, &[])
    }

    /// Requires exactly one finding, of this check and with these words somewhere in it.
    #[track_caller]
    pub fn only_finding(&self, check: &str, words: &str) -> Finding {
        let mut findings = self.report().findings;
        let text = serde_json::to_string(&findings).unwrap();
        assert!(findings.len() == 1 && findings[0].check.name() == check && text.contains(words), "{text}");
        let finding = findings.remove(0);
        self.no_failed_read_passes_for_the_end_of(&finding);
        finding
    }

    /// Fails each read in turn. The report must not be `ok`, and must not look like the finding's end.
    #[track_caller]
    fn no_failed_read_passes_for_the_end_of(&self, finding: &Finding) {
        let coverage = |report: &Report, facts: &Self| Coverage::of(report, facts, BTreeSet::new(), false);
        let last_seen = coverage(&self.report(), self).when_finding(finding);
        let whole = json!(self);
        for path in paths_of_read_facts(&whole, "") {
            let mut facts = whole.clone();
            *facts.pointer_mut(&path).unwrap() =
                json!(Fact::<()>::Failed(Error::new(Code::Timeout, "No answer.")));
            let facts: Self = serde_json::from_value(facts).unwrap();
            let report = examine(&facts, STUCK_AFTER, &[]);
            // A fault that is worded more vaguely has another ID, but is still told.
            let is_told =
                report.findings.iter().any(|other| other.id == finding.id || other.check == finding.check);
            let may_be_hidden = coverage(&report, &facts).may_hide(finding, &last_seen, &report);
            assert!(is_told || may_be_hidden, "without {path}, {} seems to have ended", finding.summary);
            assert_ne!(report.status, Status::Ok, "without {path}, {} gives way to ok", finding.summary);
        }
    }

    /// Requires the status `ok`, and advice of this check with these words somewhere in it.
    #[track_caller]
    pub fn advice(&self, check: &str, words: &str) -> Finding {
        let report = self.report();
        let text = serde_json::to_string(&report).unwrap();
        assert_eq!(report.status, Status::Ok, "{text}");
        let fits = |advice: &Finding| {
            advice.check.name() == check && serde_json::to_string(advice).unwrap().contains(words)
        };
        report.advice.into_iter().find(fits).unwrap_or_else(|| panic!("no such advice: {text}"))
    }

    /// Requires the status `ok`, and that this check saw all that it needs and has no advice.
    #[track_caller]
    pub fn is_quiet(&self, check: &str) {
        let check = Check::named(check).unwrap_or_else(|| panic!("there is no check {check}"));
        let report = self.report();
        let is_quiet = report.status == Status::Ok
            && report.advice.iter().all(|advice| advice.check != check)
            && !report.gaps.get(&check).into_iter().flatten().any(Gap::may_hide_results);
        assert!(is_quiet, "{}", serde_json::to_string(&report).unwrap());
    }

    pub fn node_id(&self, name: &str) -> String {
        let mut nodes = self.sample.optional().unwrap().nodes.iter();
        nodes.find(|(_, node)| node.name == name).unwrap().0.clone()
    }

    /// Returns a node in the latest sample.
    pub fn node(&mut self, name: &str) -> &mut NodeStats {
        self.sample.edit().nodes.values_mut().find(|node| node.name == name).unwrap()
    }

    /// Returns an index's first primary in the latest sample.
    pub fn primary(&mut self, index: &str) -> &mut ShardStats {
        let mut shards = self.sample.edit().nodes.values_mut().flat_map(|node| &mut node.shards);
        shards.find(|shard| shard.index == index && shard.primary && shard.shard == 0).unwrap()
    }

    /// Makes a counter of `node-1` grow during the window.
    pub fn grow(&mut self, counter: Counter, by: u64) -> &mut Self {
        *self.node("node-1").counters.entry(counter).or_default() += by;
        self
    }

    pub fn set(&mut self, name: &str, value: &str) -> &mut Self {
        self.settings.edit().persistent.0.insert(name.to_owned(), value.to_owned());
        self
    }

    /// Sets an index's setting, which also makes the index known if it was not.
    pub fn set_on(&mut self, index: &str, name: &str, value: &str) -> &mut Self {
        let own = self.index_settings.edit().0.entry(index.to_owned()).or_default();
        own.0.insert(name.to_owned(), value.to_owned());
        self
    }

    pub fn block(&mut self, index: &str, number: &str) -> &mut Self {
        let block = Block { description: format!("block {number}"), levels: vec!["write".to_owned()] };
        self.state
            .edit()
            .blocks
            .indices
            .entry(index.to_owned())
            .or_default()
            .insert(number.to_owned(), block);
        self
    }
}
