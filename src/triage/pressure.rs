//! Nodes that refuse work now: thread pools, circuit breakers and the heap.

use super::fix::Fix;
use super::words::{count, some_of};
use super::{Case, Finding, ReportBuilder, Severity, known};
use crate::core::error::{Error, Result};
use crate::expr::java::byte_size;
use crate::triage::facts::{ClusterFacts, Load, Node};

const HEAP_WARNING: f64 = 0.85;
const HEAP_CRITICAL: f64 = 0.95;
/// A breaker whose limit is under this share of the heap refuses ordinary requests.
const CHOKED: f64 = 0.01;

/// The load, having written down that some nodes' is missing.
fn load_of<'a>(vitals: &'a ClusterFacts, sheet: &mut ReportBuilder) -> Result<&'a Load> {
    let load = known(&vitals.load)?;
    if !load.silent.is_empty() {
        sheet.could_not_check(&Error::internal(format!(
            "{} gave no statistics.",
            count(load.silent.len(), "node")
        )));
    }
    Ok(load)
}

/// How much a counter grew while it was watched.
fn growth(load: &Load, id: &str, now: i64, earlier: impl Fn(&Node) -> Option<i64>) -> i64 {
    load.earlier.get(id).and_then(earlier).map_or(0, |before| now.saturating_sub(before))
}

fn remark_on_the_past(sheet: &mut ReportBuilder, load: &Load, what: &str, past: Vec<String>) {
    if !past.is_empty() {
        sheet.remarks.push(format!(
            "{what} since the nodes started, but none in the {:?} watched: {}.",
            load.watched,
            some_of(past)
        ));
    }
}

pub fn rejections(Case { vitals, .. }: &Case, sheet: &mut ReportBuilder) -> Result<()> {
    let (load, mut past) = (load_of(vitals, sheet)?, Vec::new());
    for (id, node) in &load.nodes {
        for (name, pool) in node.thread_pool.iter().filter(|(_, pool)| pool.rejected > 0) {
            let new =
                growth(load, id, pool.rejected, |earlier| Some(earlier.thread_pool.get(name)?.rejected));
            if new <= 0 {
                past.push(format!("{} by {name} on {}", pool.rejected, node.name));
                continue;
            }
            let cause = format!(
                "More work arrives than the {name} pool can run or queue (thread_pool.{name}.queue_size). Slow the clients down; GET _nodes/hot_threads shows what the threads are doing."
            );
            let evidence = format!(
                "{}: {new} rejected in {:?}, {} since it started; {} running, {} queued",
                node.name, load.watched, pool.rejected, pool.active, pool.queue
            );
            let finding = Finding::new(
                Severity::critical_if(name == "write" || name == "search"),
                format!("The {name} thread pool is rejecting work"),
                cause,
            );
            sheet.add(format!("pool {name}"), finding.about([&node.name]).shown_by([evidence]));
        }
    }
    remark_on_the_past(sheet, load, "Rejections", past);
    Ok(())
}

/// The setting for a breaker's limit, and its stock value.
fn limit_setting(breaker: &str) -> Option<(&'static str, &'static str)> {
    Some(match breaker {
        "parent" => ("indices.breaker.total.limit", "95%"),
        "request" => ("indices.breaker.request.limit", "60%"),
        "fielddata" => ("indices.breaker.fielddata.limit", "40%"),
        "in_flight_requests" => ("network.breaker.inflight_requests.limit", "100%"),
        _ => return None,
    })
}

pub fn breakers(Case { vitals, .. }: &Case, sheet: &mut ReportBuilder) -> Result<()> {
    let (load, mut past) = (load_of(vitals, sheet)?, Vec::new());
    for (id, node) in &load.nodes {
        for (name, breaker) in &node.breakers {
            let new = growth(load, id, breaker.tripped, |earlier| Some(earlier.breakers.get(name)?.tripped));
            // A negative limit is none at all.
            let Ok(limit) = u64::try_from(breaker.limit_size_in_bytes) else { continue };
            let used = u64::try_from(breaker.estimated_size_in_bytes).unwrap_or(0);
            let choked = limit_setting(name).is_some()
                && node.heap_bytes().is_some_and(|heap| (limit as f64) < heap as f64 * CHOKED);
            if new <= 0 && !choked && (used < limit || breaker.tripped == 0) {
                past.extend(
                    (breaker.tripped > 0).then(|| format!("{} of {name} on {}", breaker.tripped, node.name)),
                );
                continue;
            }
            let evidence = format!(
                "{}: tripped {} times in {:?}, {} since it started; {} in use of {}",
                node.name,
                new.max(0),
                load.watched,
                breaker.tripped,
                byte_size(used),
                byte_size(limit)
            );
            sheet.add(
                format!("breaker {name}"),
                tripping(vitals, name, breaker.tripped > 0).about([&node.name]).shown_by([evidence]),
            );
        }
    }
    remark_on_the_past(sheet, load, "Breaker trips", past);
    Ok(())
}

fn tripping(vitals: &ClusterFacts, breaker: &str, has_tripped: bool) -> Finding {
    let summary = format!(
        "The {breaker} circuit breaker {}",
        if has_tripped { "is refusing requests" } else { "will refuse ordinary requests" }
    );
    let severity = Severity::critical_if(has_tripped);
    let changed = limit_setting(breaker)
        .zip(vitals.settings.as_ref().ok())
        .and_then(|(setting, all)| Some((setting, all.get(setting.0)?, all)));
    let Some((setting, value, all)) = changed else {
        let setting = limit_setting(breaker).map_or("its limit", |(name, _)| name);
        let clear = (breaker == "fielddata").then(|| {
            Fix::new(
                "POST",
                "/_cache/clear?fielddata=true",
                None,
                "Frees the field data, until a search loads it again.",
            )
        });
        return Finding::new(
            severity,
            summary,
            format!("Requests need more memory than {setting} allows. Make them smaller, or add heap."),
        )
        .fixed_by(clear);
    };
    Finding::new(severity, summary, format!("{}={value} allows less memory than requests need.", setting.0))
        .fixed_by([Fix::reset(
            all,
            [setting],
            &format!("Restores the stock limit, {} of the heap.", setting.1),
        )])
}

pub fn heap(Case { vitals, .. }: &Case, sheet: &mut ReportBuilder) -> Result<()> {
    for node in load_of(vitals, sheet)?.nodes.values() {
        let Some((old, heap)) = node.old_generation_bytes().zip(node.heap_bytes()) else {
            sheet.left_out(&format!("{} does not report an old generation.", node.name));
            continue;
        };
        let share = old as f64 / heap as f64;
        if share >= HEAP_WARNING {
            let cause = "Long-lived objects fill the heap, so garbage collection frees little. Add heap (-Xmx), or hold fewer shards and less field data.";
            let fielddata = node
                .breakers
                .get("fielddata")
                .and_then(|breaker| u64::try_from(breaker.estimated_size_in_bytes).ok())
                .unwrap_or(0);
            let evidence = format!(
                "{}: the old generation takes {:.0}% of {}; field data takes {}",
                node.name,
                share * 100.0,
                byte_size(heap),
                byte_size(fielddata)
            );
            sheet.add(
                "heap",
                Finding::new(Severity::critical_if(share >= HEAP_CRITICAL), "The heap is nearly full", cause)
                    .about([&node.name])
                    .shown_by([evidence]),
            );
        }
    }
    Ok(())
}
