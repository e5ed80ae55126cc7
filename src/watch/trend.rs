//! Makes the nodes' and the streams' series out of samples, and the disks' trends out of the series.

use std::collections::BTreeMap;

use crate::history::series::{Measure, Point, rounded};
use crate::time::{HOUR, Time};
use crate::triage::facts::ClusterFacts;
use crate::triage::facts::counters::Counter;
use crate::triage::facts::flow::Flows;
use crate::triage::facts::watched::DiskTrend;
use crate::triage::facts::window::{NodeWindow, Window};

const FAILURES: [Counter; 4] =
    [Counter::WritesRefused, Counter::WritesBroken, Counter::SearchesRefused, Counter::SearchesBroken];

pub fn point_of(facts: &ClusterFacts) -> Point {
    let mut point = Point { at: Time::at(facts.gathered_at), nodes: BTreeMap::new() };
    let Ok(window) = facts.window() else { return point };
    for node in window.nodes() {
        let stats = node.latest;
        let heap = stats.old_generation_bytes.zip(stats.heap_bytes);
        let mut measures = vec![
            (Measure::DiskUsedBytes, stats.disk.map(|disk| disk.total.saturating_sub(disk.free) as f64)),
            (Measure::DiskTotalBytes, stats.disk.map(|disk| disk.total as f64)),
            (Measure::HeapPercent, heap.map(|(old, all)| 100.0 * old as f64 / all as f64)),
            (Measure::CpuPercent, stats.process_cpu_percent.map(|percent| percent as f64)),
        ];
        // The counters of a node that has just started say nothing about the window.
        if node.earlier.uptime_millis < stats.uptime_millis {
            measures.extend(rates(&node, &window));
        }
        let known = measures.into_iter().filter_map(|(measure, value)| Some((measure, rounded(value?))));
        point.nodes.insert(node.name().to_owned(), known.collect());
    }
    point
}

pub fn point_of_streams(facts: &ClusterFacts) -> Point {
    let mut point = Point { at: Time::at(facts.gathered_at), nodes: BTreeMap::new() };
    // Without a node's shards, a stream would seem to have lost documents.
    let Some(window) = facts
        .window()
        .ok()
        .filter(|window| window.latest.silent.is_empty() && window.earlier.silent.is_empty())
    else {
        return point;
    };
    let catalog = facts.catalog();
    let streams = facts.streams(&catalog);
    let mut arrivals = BTreeMap::new();
    for flow in Flows::new(&window, facts.index_settings.optional(), &streams)
        .0
        .into_values()
        .filter(|flow| flow.streams.len() == 1)
    {
        for name in flow.streams {
            let most = arrivals.entry(name).or_default();
            *most = flow.growth.documents.max(*most);
        }
    }
    let rate = |count: u64| count as f64 / window.seconds_of_shards();
    let rate_of_arrival = |count: u64| count as f64 / window.length().as_secs_f64();
    for stream in streams.iter() {
        let newest =
            facts.visibility.optional().and_then(|visibility| visibility.names.get(&stream.name)?.newest);
        let measures = [
            (Measure::ArrivedPerSecond, arrivals.get(stream.name.as_str()).copied().map(rate_of_arrival)),
            (Measure::StoredPerSecond, Some(rate(stream.traffic.stored))),
            (Measure::VisibleDocuments, Some(stream.traffic.documents as f64)),
            (
                Measure::LagSeconds,
                newest.map(|time| facts.gathered_at.saturating_sub(time).max(0) as f64 / 1000.0),
            ),
            (Measure::SearchesPerSecond, Some(rate(stream.traffic.queries))),
        ];
        let known = measures.into_iter().filter_map(|(measure, value)| Some((measure, rounded(value?))));
        point.nodes.insert(stream.name.clone(), known.collect());
    }
    point.keep_the_busiest_streams();
    point
}

fn rates(node: &NodeWindow, window: &Window) -> [(Measure, Option<f64>); 5] {
    let seconds = window.seconds_of_shards();
    let (mut writes, mut write_millis, mut queries, mut query_millis) = (0.0, 0.0, 0.0, 0.0);
    for (_, work) in node.shards() {
        writes += work.indexed as f64;
        write_millis += work.index_millis as f64;
        queries += work.queries as f64;
        query_millis += work.query_millis as f64;
    }
    let failures: f64 = FAILURES.iter().map(|counter| node.growth(*counter) as f64).sum();
    [
        (Measure::WritesPerSecond, Some(writes / seconds)),
        (Measure::SearchesPerSecond, Some(queries / seconds)),
        (Measure::WriteMillis, (writes > 0.0).then(|| write_millis / writes)),
        (Measure::SearchMillis, (queries > 0.0).then(|| query_millis / queries)),
        (Measure::FailuresPerSecond, Some(failures / window.length().as_secs_f64())),
    ]
}

/// Returns the trend of each node that has more than a day of hourly points.
pub fn of_disks(hours: &[Point]) -> BTreeMap<String, DiskTrend> {
    let mut by_node: BTreeMap<&String, BTreeMap<i64, i64>> = BTreeMap::new();
    for point in hours {
        for (node, measures) in &point.nodes {
            if let Some(used) = measures.get(&Measure::DiskUsedBytes) {
                by_node.entry(node).or_default().insert(point.at.millis() / HOUR, *used as i64);
            }
        }
    }
    by_node.into_iter().filter_map(|(node, used)| Some((node.clone(), of_disk(&used)?))).collect()
}

/// Each hour is compared with the same hour of the day before, which cancels out whatever happens daily.
/// Medians keep one clean-up or one large load from setting the trend.
fn of_disk(used_by_hour: &BTreeMap<i64, i64>) -> Option<DiskTrend> {
    let (first, last) = (*used_by_hour.first_key_value()?.0, *used_by_hour.last_key_value()?.0);
    let growths = used_by_hour.iter().filter_map(|(hour, used)| Some(used - used_by_hour.get(&(hour - 24))?));
    let day_up_to = |end: i64| used_by_hour.range(end - 24..=end).map(|(_, used)| *used);
    let day_ends = (first + 24..=last).rev().step_by(24);
    let swings = day_ends.filter_map(|end| Some(day_up_to(end).max()? - day_up_to(end).min()?));
    Some(DiskTrend {
        daily_growth: median(growths.collect())?,
        peak: day_up_to(last).max()?,
        daily_swing: median(swings.collect())?,
        observed: (last - first) * HOUR,
    })
}

/// Of two middle values, this takes the lower.
fn median(mut values: Vec<i64>) -> Option<i64> {
    values.sort_unstable();
    values.get(values.len().checked_sub(1)? / 2).copied()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::triage::testing::healthy;

    #[test]
    fn shards_that_were_read_late_have_their_rates_by_their_own_time() {
        let mut facts = healthy();
        let started = facts.earlier_sample.edit().at;
        let sample = facts.sample.edit();
        (sample.at, sample.delay_of_shards) = (started + 30_000, 10_000);
        facts.primary("orders").work.indexed += 400;
        assert_eq!(point_of_streams(&facts).nodes["orders"][&Measure::StoredPerSecond], 10.0);
    }
}
