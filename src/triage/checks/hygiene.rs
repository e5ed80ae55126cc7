//! Heap and disk that are set up or used wastefully.

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::hosting::Hosting;
use crate::core::error::Result;
use crate::expr::java::byte_size;
use crate::triage::case::Case;
use crate::triage::facts::counters::Counter;
use crate::triage::facts::indexes::is_internal;
use crate::triage::remedy::{Action, Remedy, Risk, owned};
use crate::triage::report::{Finding, ReportBuilder};
use crate::triage::words::{count, some_of};

const FIELDDATA_SHARE: f64 = 0.1;
const DELETED_SHARE: f64 = 0.3;
const FEWEST_DELETED: u64 = 50;
/// The JVM and the system each round the heap and the memory in their own way.
const LARGEST_HEAP_SHARE: f64 = 0.55;

pub fn clear_field_data() -> Remedy {
    Remedy::new(
        Risk::Reversible,
        Action::ClearFieldData,
        "Frees the field data, until a search loads it again.",
    )
}

pub fn fielddata(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let window = facts.window()?;
    let mut text_fields = BTreeSet::new();
    let mut indexes = Vec::new();
    for (index, mapping) in facts.mappings.optional().into_iter().flat_map(|mappings| &mappings.indexes) {
        if !mapping.fielddata_fields.is_empty() {
            text_fields.extend(&mapping.fielddata_fields);
            indexes.push(index);
        }
    }
    for node in window.nodes() {
        let bytes = node.latest.fielddata_bytes;
        let is_large =
            node.latest.heap_bytes.is_some_and(|heap| bytes as f64 >= heap as f64 * FIELDDATA_SHARE);
        let evictions = node.growth(Counter::FielddataEvictions);
        if !is_large && evictions == 0 && (bytes == 0 || text_fields.is_empty()) {
            continue;
        }
        let cause = if text_fields.is_empty() {
            "Sorting or aggregating on _id, on text, or on very many different keywords loads their values into the heap.".to_owned()
        } else {
            format!(
                "The text field {} has fielddata=true, which loads all of its terms into the heap. Use a keyword field.",
                some_of(&text_fields)
            )
        };
        let advice = Finding::warning("Field data takes heap", cause)
            .about([node.name()])
            .involving(indexes.iter().copied())
            .shown_by([format!(
                "{}: {}, with {}",
                node.name(),
                byte_size(bytes),
                count(evictions as usize, "eviction")
            )])
            .fixed_by([clear_field_data()]);
        report.advise("fielddata", advice);
    }
    Ok(())
}

pub fn deleted_documents(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let mut counts: BTreeMap<&str, (u64, u64)> = BTreeMap::new();
    for shard in facts.sample.required()?.primaries().filter(|shard| !is_internal(&shard.index)) {
        let (live, deleted) = counts.entry(&shard.index).or_default();
        *live = live.saturating_add(shard.documents);
        *deleted = deleted.saturating_add(shard.deleted_documents);
    }
    counts.retain(|_, (live, deleted)| {
        *deleted >= FEWEST_DELETED && *deleted as f64 >= (*live as f64 + *deleted as f64) * DELETED_SHARE
    });
    if counts.is_empty() {
        return Ok(());
    }
    let indexes: BTreeSet<_> = counts.keys().copied().collect();
    let cause = "A deleted or updated document keeps its disk space, and slows searches, until its segment is merged.";
    let why = "Merges them away. It takes much disk activity and some free space, so choose a quiet time.";
    let advice = Finding::warning(
        format!("Many of the documents in {} are deleted ones", count(indexes.len(), "index")),
        cause,
    )
    .shown_by(
        counts
            .iter()
            .map(|(index, (live, deleted))| format!("{index}: {deleted} deleted beside {live} live")),
    )
    .fixed_by([Remedy::new(Risk::Irreversible, Action::ExpungeDeletes(owned(&indexes)), why)]);
    report.advise("deleted documents", advice.about(indexes));
    Ok(())
}

pub fn heap_size(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let sample = facts.sample.required()?;
    let nodes = facts.node_info.required()?;
    // Amazon's service sizes the heap itself.
    if facts.platform.hosting != Hosting::SelfManaged {
        return Ok(());
    }
    for (id, node) in nodes {
        let Some((heap, stats)) = node.heap_bytes.zip(sample.nodes.get(id)) else { continue };
        let mut advise = |summary: &str, cause: &str, detail: String| {
            let evidence = format!("{}: a heap of {}{detail}", node.name, byte_size(heap));
            report.advise(summary, Finding::warning(summary, cause).about([&node.name]).shown_by([evidence]));
        };
        if let Some(memory) = stats
            .memory_bytes
            .filter(|memory| stats.holds_shards() && heap as f64 > *memory as f64 * LARGEST_HEAP_SHARE)
        {
            let cause = "Searches rely on the file cache, which gets what the heap leaves. Set -Xmx to half of the memory.";
            advise(
                "The heap takes over half of the memory",
                cause,
                format!(" in {} of memory", byte_size(memory)),
            );
        }
        if node.lacks_compressed_pointers {
            let cause =
                "Past about 31 GB, each pointer takes twice the room. Stay below that, or go far above it.";
            advise("The heap is too large for compressed pointers", cause, String::new());
        }
        if let Some(initial) = node.initial_heap_bytes.filter(|initial| *initial < heap) {
            let cause =
                "A heap that grows causes pauses, and cannot be locked in memory. Set -Xms and -Xmx alike.";
            advise(
                "The heap starts smaller than it may grow",
                cause,
                format!(" that starts at {}", byte_size(initial)),
            );
        }
        if stats.swap_bytes > 0 && !node.locks_memory {
            let cause = "A garbage collection in swapped memory can take minutes. Switch swap off, or set bootstrap.memory_lock.";
            advise(
                "The heap can be swapped out",
                cause,
                format!(", not locked, beside {} of swap", byte_size(stats.swap_bytes)),
            );
        }
    }
    Ok(())
}
