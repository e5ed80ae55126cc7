//! The heap, its garbage collection, and the circuit breakers that guard it.

use super::hygiene::clear_field_data;
use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::expr::java::byte_size;
use crate::triage::case::Case;
use crate::triage::facts::counters::Counter;
use crate::triage::facts::settings::ClusterSettings;
use crate::triage::remedy::{Remedy, Risk};
use crate::triage::report::{Finding, Harm, ReportBuilder, Severity};
use crate::triage::words::{count, some_of};

const HEAP_WARNING: f64 = 0.85;
const HEAP_CRITICAL: f64 = 0.95;
/// One pause can take a tenth of a short window on a healthy node, so that much is only advice.
const GC_ADVICE: f64 = 0.1;
const GC_WARNING: f64 = 0.5;
/// A breaker whose limit is under this share of the heap refuses ordinary requests.
const CHOKED: f64 = 0.01;

pub fn heap(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    for node in report.sample(facts)?.nodes.values() {
        let Some((old, heap)) = node.old_generation_bytes.zip(node.heap_bytes) else {
            report.gap(Gap::MissingDetails(format!("{} does not report an old generation.", node.name)));
            continue;
        };
        let share = old as f64 / heap as f64;
        if share >= HEAP_WARNING {
            let cause = "Long-lived objects fill the heap, so garbage collection frees little. Add heap (-Xmx), or hold fewer shards and less field data.";
            let evidence = format!(
                "{}: the old generation takes {:.0}% of {}; field data takes {}",
                node.name,
                share * 100.0,
                byte_size(heap),
                byte_size(node.fielddata_bytes)
            );
            let finding =
                Finding::new(Severity::critical_if(share >= HEAP_CRITICAL), "The heap is nearly full", cause);
            report.add("heap", finding.about([&node.name]).shown_by([evidence]).causing([Harm::TakesHeap]));
        }
    }
    Ok(())
}

pub fn garbage_collection(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    for node in report.window(facts)?.nodes() {
        let elapsed = node.growth(Counter::JvmClock);
        let paused = node.growth(Counter::GcMillis);
        let full = node.growth(Counter::OldCollections);
        let share = paused as f64 / elapsed.max(1) as f64;
        if share < GC_ADVICE {
            continue;
        }
        let cause = "The node stands still while it frees heap. Add heap (-Xmx), or make aggregations and bulk requests smaller.";
        let evidence = format!(
            "{}: paused for {paused} of {elapsed} ms, with {}",
            node.name(),
            count(full as usize, "full collection")
        );
        let finding = Finding::warning("Garbage collection takes much of a node's time", cause)
            .about([node.name()])
            .shown_by([evidence]);
        // A long window averages single pauses away.
        if full > 0 || share >= GC_WARNING || elapsed >= 20_000 {
            report.add_symptom(Harm::TakesHeap, "garbage collection", finding.causing([Harm::TakesThreads]));
        } else {
            report.advise("garbage collection", finding);
        }
    }
    Ok(())
}

struct BreakerSettings {
    limit: &'static str,
    stock_limit: &'static str,
    overhead: &'static str,
    stock_overhead: &'static str,
}

impl BreakerSettings {
    fn of(breaker: &str) -> Option<Self> {
        let (limit, stock_limit, overhead, stock_overhead) = match breaker {
            "parent" => ("indices.breaker.total.limit", "95%", "", ""),
            "request" => ("indices.breaker.request.limit", "60%", "indices.breaker.request.overhead", "1.0"),
            "fielddata" => {
                ("indices.breaker.fielddata.limit", "40%", "indices.breaker.fielddata.overhead", "1.03")
            }
            "in_flight_requests" => (
                "network.breaker.inflight_requests.limit",
                "100%",
                "network.breaker.inflight_requests.overhead",
                "2.0",
            ),
            _ => return None,
        };
        Some(Self { limit, stock_limit, overhead, stock_overhead })
    }

    /// Returns the cause and the fix if someone has made the breaker stricter than it comes. A limit
    /// that was raised is never reset, because that would refuse even more.
    fn tightened(&self, settings: &ClusterSettings, share_of_heap: Option<f64>) -> Option<(String, Remedy)> {
        let number = |text: &str| text.trim_end_matches('%').parse::<f64>().ok();
        // Without real memory accounting, the parent's stock limit is lower.
        let estimates = settings.get("indices.breaker.total.use_real_memory") == Some("false");
        let stock_limit = if self.overhead.is_empty() && estimates { "70%" } else { self.stock_limit };
        let is_lower =
            share_of_heap.zip(number(stock_limit)).is_some_and(|(share, stock)| share * 100.0 < stock - 0.5);
        if let Some(value) = settings.get(self.limit).filter(|_| is_lower) {
            let why = format!("Restores the stock limit, {stock_limit} of the heap.");
            let cause = format!("{}={value} allows less memory than requests need.", self.limit);
            return Some((
                cause,
                Remedy::reset(Risk::Reversible, settings, [(self.limit, stock_limit)], &why),
            ));
        }
        let value =
            settings.get(self.overhead).filter(|value| number(value) > number(self.stock_overhead))?;
        let cause = format!("{}={value} multiplies what each request is thought to need.", self.overhead);
        Some((
            cause,
            Remedy::reset(
                Risk::Reversible,
                settings,
                [(self.overhead, self.stock_overhead)],
                "Restores the stock factor.",
            ),
        ))
    }
}

pub fn breakers(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let window = report.window(facts)?;
    let mut past = Vec::new();
    for node in window.nodes() {
        for (name, breaker) in &node.latest.breakers {
            let Ok(limit) = u64::try_from(breaker.limit_size_in_bytes) else { continue };
            let used = u64::try_from(breaker.estimated_size_in_bytes).unwrap_or(0);
            let trips = node.growth_of(|node| Some(node.breakers.get(name)?.tripped));
            let share_of_heap = node.latest.heap_bytes.map(|heap| limit as f64 / heap as f64);
            let is_choked =
                BreakerSettings::of(name).is_some() && share_of_heap.is_some_and(|share| share < CHOKED);
            let has_tripped = breaker.tripped > 0;
            if trips == 0 && !is_choked && !(has_tripped && used >= limit) {
                if has_tripped {
                    past.push(format!("{} of {name} on {}", breaker.tripped, node.name()));
                }
                continue;
            }
            let evidence = format!(
                "{}: tripped {trips} times in {:?}, {} since it started; {} in use of {}",
                node.name(),
                window.length(),
                breaker.tripped,
                byte_size(used),
                byte_size(limit)
            );
            let finding = tripping(facts.settings.optional(), name, has_tripped, share_of_heap)
                .about([node.name()])
                .shown_by([evidence]);
            if name == "parent" {
                report.add_symptom(Harm::TakesHeap, "breaker parent", finding);
            } else {
                report.add(format!("breaker {name}"), finding);
            }
        }
    }
    if !past.is_empty() {
        report.remarks.push(format!(
            "Breaker trips since the nodes started, but none in the {:?} watched: {}.",
            window.length(),
            some_of(past)
        ));
    }
    Ok(())
}

fn tripping(
    settings: Option<&ClusterSettings>,
    breaker: &str,
    has_tripped: bool,
    share_of_heap: Option<f64>,
) -> Finding {
    let state = if has_tripped { "is refusing requests" } else { "will refuse ordinary requests" };
    let known = BreakerSettings::of(breaker);
    let limit = known.as_ref().map_or("its limit".to_owned(), |known| {
        match settings.and_then(|all| all.get(known.limit)) {
            Some(value) => format!("{}={value}", known.limit),
            None => known.limit.to_owned(),
        }
    });
    let cause = format!("Requests need more memory than {limit} allows. Make them smaller, or add heap.");
    let mut finding = Finding::new(
        Severity::critical_if(has_tripped),
        format!("The {breaker} circuit breaker {state}"),
        cause,
    );
    if let Some((cause, fix)) =
        known.zip(settings).and_then(|(known, settings)| known.tightened(settings, share_of_heap))
    {
        finding.cause = cause;
        finding = finding.fixed_by([fix]);
    } else if breaker == "fielddata" {
        finding = finding.fixed_by([clear_field_data()]);
    }
    match breaker {
        "parent" | "in_flight_requests" => finding.causing([Harm::FailsSearches, Harm::FailsWrites]),
        _ => finding.causing([Harm::FailsSearches]),
    }
}
