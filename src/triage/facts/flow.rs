//! How many documents went through each ingest pipeline during the window, and where they left it.

use std::collections::{BTreeMap, BTreeSet};

use super::indexes::{INGEST_PIPELINES, IndexSettings};
use super::pipelines::Pipelines;
use super::sample::{Pipeline, ProcessorStats};
use super::streams::{Stream, Streams};
use super::window::Window;

#[derive(Default)]
pub struct Flow<'a> {
    /// These are the counters' growth, on all nodes together.
    pub growth: Pipeline,
    /// These are the counters since the nodes started.
    pub lifetime: Pipeline,
    /// The names of the streams whose indexes name this pipeline in their settings.
    pub streams: BTreeSet<&'a str>,
}

/// The keys are the pipelines' names.
pub struct Flows<'a>(pub BTreeMap<&'a str, Flow<'a>>);

impl Pipeline {
    /// An edit gives a pipeline new processors, whose counters start again.
    fn add_growth(&mut self, earlier: Option<&Self>, latest: &Self) {
        let grown = |sum: &mut u64, before: Option<u64>, now: u64| {
            *sum = sum.saturating_add(now - before.filter(|before| *before <= now).unwrap_or(0));
        };
        grown(&mut self.documents, earlier.map(|earlier| earlier.documents), latest.documents);
        grown(&mut self.failed, earlier.map(|earlier| earlier.failed), latest.failed);
        let names = |pipeline: &Self| Vec::from_iter(pipeline.processors.iter().map(|one| one.name.clone()));
        let earlier = earlier.filter(|earlier| names(earlier) == names(latest));
        self.processors
            .resize_with(self.processors.len().max(latest.processors.len()), ProcessorStats::default);
        for (position, (sum, now)) in self.processors.iter_mut().zip(&latest.processors).enumerate() {
            let before = earlier.and_then(|earlier| earlier.processors.get(position));
            sum.name.clone_from(&now.name);
            grown(&mut sum.documents, before.map(|before| before.documents), now.documents);
            grown(&mut sum.failed, before.map(|before| before.failed), now.failed);
        }
    }

    pub fn passed(&self) -> u64 {
        self.documents.saturating_sub(self.failed)
    }
}

impl<'a> Flows<'a> {
    pub fn new(window: &Window<'a>, settings: Option<&IndexSettings>, streams: &'a Streams) -> Self {
        let mut flows: BTreeMap<_, Flow> = BTreeMap::new();
        for node in window.nodes() {
            for (name, latest) in node.latest.ingest_pipelines.iter().flatten() {
                let flow = flows.entry(name.as_str()).or_default();
                flow.growth
                    .add_growth(node.earlier.ingest_pipelines.as_ref().and_then(|all| all.get(name)), latest);
                flow.lifetime.add_growth(None, latest);
            }
        }
        for stream in streams.iter() {
            for name in INGEST_PIPELINES.iter().filter_map(|setting| settings?.value(stream.live, setting)) {
                if let Some(flow) = flows.get_mut(name) {
                    flow.streams.insert(&stream.name);
                }
            }
        }
        Self(flows)
    }

    /// Returns the streams whose documents pass through a pipeline, also by way of another.
    pub fn streams_through<'s>(
        &self,
        name: &str,
        pipelines: Option<&Pipelines>,
        streams: &'s Streams,
    ) -> Vec<&'s Stream<'s>> {
        let leads_there = |entry: &str| {
            entry == name || pipelines.is_some_and(|all| all.reached_from(entry).contains(name))
        };
        let flows = self.0.iter().filter(|(entry, flow)| !flow.streams.is_empty() && leads_there(entry));
        let names = BTreeSet::from_iter(flows.flat_map(|(_, flow)| &flow.streams));
        names.into_iter().filter_map(|name| streams.named(name)).collect()
    }
}

impl Flow<'_> {
    /// Returns how many documents its streams stored, or `None` if only requests and other pipelines name it.
    pub fn stored(&self, streams: &Streams) -> Option<u64> {
        let own = self.streams.iter().filter_map(|name| streams.named(name));
        (!self.streams.is_empty())
            .then(|| own.map(|stream| stream.traffic.stored).fold(0, u64::saturating_add))
    }
}
