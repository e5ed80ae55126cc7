//! Which hosts usually ship to each stream, and how many fields it usually has.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::pauses::Baseline;
use super::{Deviations, Look, MOST_KEPT};
use crate::time::{DAY, HOUR};
use crate::triage::facts::deviation::Kind;

/// A stream that nobody reads is searched in each of its first samples, and later once in so many.
const FIRST_SEARCHES: u32 = 100;
const SAMPLES_BETWEEN_SEARCHES: u32 = 10;
/// Fields keep coming if one kind of name has grown in this many samples of the last hour, by this much in all.
const FEWEST_RISES: usize = 3;
const FEWEST_NEW_FIELDS: usize = 50;

/// The keys are the streams' names.
#[derive(Default, Serialize, Deserialize)]
pub struct Baselines(BTreeMap<String, Sources>);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Sources {
    samples: u32,
    is_written: bool,
    hosts: BTreeMap<String, Host>,
    /// When a host last joined, if one has since the stream's first samples.
    last_arrival: Option<i64>,
    /// The most fields that any index of the stream has had under each prefix.
    most_fields: BTreeMap<String, usize>,
    rises: Vec<Rise>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Host {
    newest: i64,
    pauses: Baseline,
}

#[derive(Serialize, Deserialize)]
struct Rise {
    at: i64,
    prefix: String,
    fields: usize,
}

impl Baselines {
    pub fn due(&self) -> impl Iterator<Item = String> {
        let is_due = |sources: &Sources| {
            let is_its_turn =
                sources.samples < FIRST_SEARCHES || sources.samples.is_multiple_of(SAMPLES_BETWEEN_SEARCHES);
            sources.is_written
                && (is_its_turn || sources.hosts.values().any(|host| host.pauses.has_just_paused()))
        };
        self.0.iter().filter(move |(_, sources)| is_due(sources)).map(|(name, _)| name.clone())
    }

    pub fn learn(&mut self, look: &Look, deviations: &mut Deviations) {
        self.0.retain(|name, _| look.streams.named(name).is_some());
        deviations.all.retain(|one| {
            !matches!(one.kind, Kind::SilentHosts { .. } | Kind::NewFields { .. })
                || self.0.contains_key(&one.subject)
        });
        for stream in look.streams.iter() {
            let is_written = stream.traffic.stored > 0;
            if is_written && self.0.len() < MOST_KEPT {
                self.0.entry(stream.name.clone()).or_default();
            }
            let Some(sources) = self.0.get_mut(&stream.name) else { continue };
            sources.is_written = is_written;
            if let Some(hosts) =
                look.facts.visibility.optional().and_then(|visibility| visibility.hosts.get(&stream.name))
            {
                sources.learn_hosts(look, &stream.name, hosts, deviations);
            }
            if let Some(mapping) =
                look.facts.mappings.optional().and_then(|mappings| mappings.indexes.get(stream.live))
            {
                sources.learn_fields(look, &stream.name, &mapping.crowded_prefixes, deviations);
            }
            sources.samples = sources.samples.saturating_add(u32::from(is_written));
        }
    }
}

impl Sources {
    fn learn_hosts(
        &mut self,
        look: &Look,
        stream: &str,
        newest: &BTreeMap<String, i64>,
        deviations: &mut Deviations,
    ) {
        let has_advanced = |name: &str, host: &Host| newest.get(name).is_some_and(|time| *time > host.newest);
        let is_settled = self.hosts.values().any(|host| host.pauses.is_known());
        for name in newest.keys() {
            if is_settled && !self.hosts.contains_key(name) {
                self.last_arrival = Some(look.now);
            }
            self.hosts.entry(name.clone()).or_default();
        }
        let others = self.hosts.iter().filter(|(name, host)| has_advanced(name, host)).count();
        // When all of them are silent, that is the stream's own silence.
        if others == 0 {
            return;
        }
        for (name, host) in &mut self.hosts {
            if has_advanced(name, host) {
                host.pauses.resume(look.length, look.now / DAY);
            } else {
                host.pauses.pause(look.length);
            }
            host.newest = host.newest.max(newest.get(name).copied().unwrap_or(0));
        }
        // Where new hosts arrive, as with containers, those that go have only been replaced.
        let is_changing = self.last_arrival.is_some_and(|time| look.now - time < DAY);
        self.hosts.retain(|_, host| {
            host.pauses.quiet() < DAY && !(is_changing && host.pauses.quiet() > 20 * look.length)
        });
        let silent = self.hosts.iter().filter(|(_, host)| !is_changing && host.pauses.has_stopped_short());
        let hosts = Vec::from_iter(silent.map(|(name, host)| (name.clone(), host.pauses.quiet())));
        let holds = !hosts.is_empty();
        deviations.set(stream, Kind::SilentHosts { hosts, others }, holds);
    }

    /// A new index of the stream gains its usual fields anew, so only more than ever before is a rise.
    fn learn_fields(
        &mut self,
        look: &Look,
        stream: &str,
        crowded: &BTreeMap<String, usize>,
        deviations: &mut Deviations,
    ) {
        for (prefix, fields) in crowded {
            let most = self.most_fields.entry(prefix.clone()).or_default();
            if *fields > *most && self.samples > 0 {
                self.rises.push(Rise { at: look.now, prefix: prefix.clone(), fields: fields - *most });
            }
            *most = (*most).max(*fields);
        }
        self.rises.retain(|rise| look.now - rise.at < HOUR.min(120 * look.length));
        let mut by_prefix: BTreeMap<&str, Vec<&Rise>> = BTreeMap::new();
        for rise in &self.rises {
            by_prefix.entry(&rise.prefix).or_default().push(rise);
        }
        let gained = |rises: &[&Rise]| rises.iter().map(|rise| rise.fields).sum::<usize>();
        let growing = by_prefix
            .into_iter()
            .filter(|(_, rises)| rises.len() >= FEWEST_RISES && gained(rises) >= FEWEST_NEW_FIELDS);
        let fastest = growing.max_by_key(|(prefix, rises)| (gained(rises), prefix.len()));
        let (prefix, rises) = fastest.unwrap_or_default();
        let within = rises.first().map_or(0, |first| look.now - first.at + look.length);
        deviations.set(
            stream,
            Kind::NewFields { prefix: prefix.to_owned(), gained: gained(&rises), within },
            !rises.is_empty(),
        );
    }
}
