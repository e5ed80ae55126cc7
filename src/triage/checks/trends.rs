//! The checks that need the watcher's record of time. Without it, they find nothing.

use serde::{Deserialize, Serialize};

use super::disk;
use super::membership::ELECTIONS;
use crate::core::error::Result;
use crate::expr::java::byte_size;
use crate::time::{DAY, HOUR, MINUTE, Time, span};
use crate::triage::case::Case;
use crate::triage::facts::ClusterFacts;
use crate::triage::facts::watched::DiskTrend;
use crate::triage::remedy::Remedy;
use crate::triage::report::{Finding, MISSING_NODES, ReportBuilder};
use crate::triage::words::count;

/// Each pair is a number of elections and a time. Restarting three managers in turn takes fewer, or longer.
const FLAPPING: [(usize, i64); 2] = [(3, 5 * MINUTE), (5, HOUR)];
/// One large load can pass for the growth of a single day, so a finding needs more days than that.
const FIRM_TREND: i64 = 3 * DAY;

pub fn flapping_manager(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let Some(watched) = report.read(&case.facts.watched) else { return Ok(()) };
    for (fewest, period) in FLAPPING {
        let recent: Vec<_> = watched.elections.iter().filter(|time| case.now - **time <= period).collect();
        if recent.len() < fewest {
            continue;
        }
        let summary = format!(
            "The cluster manager keeps changing: {} in {}",
            count(recent.len(), "election"),
            span(period)
        );
        let cause = "A manager that misses its peers' checks is replaced. \
            Look for long garbage collections on the nodes that can be the manager, and at the network between them.";
        let evidence =
            recent.iter().rev().map(|time| format!("A manager was elected at {}.", Time::at(**time)));
        report.add_effect(MISSING_NODES, ELECTIONS, Finding::warning(summary, cause).shown_by(evidence));
        break;
    }
    Ok(())
}

/// Where a node's disk is heading.
#[derive(Clone, Serialize, Deserialize)]
pub struct DiskOutlook {
    pub node: String,
    pub used_bytes: u64,
    pub total_bytes: u64,
    /// This is null until the disk has been watched for more than a day.
    pub daily_growth_bytes: Option<i64>,
    /// This is null if the disk is not growing, or if that is not known yet.
    pub reaches_high_watermark: Option<Time>,
}

pub fn disk_outlooks(facts: &ClusterFacts) -> Result<Vec<DiskOutlook>> {
    let settings = facts.settings.required()?;
    let mut outlooks = Vec::new();
    for (node, disk) in disk::disks(facts.sample.required()?) {
        let trend = facts.watched.optional().and_then(|watched| watched.disk_trends.get(node));
        let room = disk::room_before_high_watermark(disk, settings);
        let used_bytes = disk.total.saturating_sub(disk.free);
        let time_left = trend.zip(room).and_then(|(trend, room)| time_left(used_bytes as i64, room, trend));
        outlooks.push(DiskOutlook {
            node: node.to_owned(),
            used_bytes,
            total_bytes: disk.total,
            daily_growth_bytes: trend.map(|trend| trend.daily_growth),
            reaches_high_watermark: time_left.map(|left| Time::at(facts.gathered_at.saturating_add(left))),
        });
    }
    Ok(outlooks)
}

/// A disk that is emptied every night reaches the watermark with its daily peak, before its mean does.
fn time_left(used: i64, room: f64, trend: &DiskTrend) -> Option<i64> {
    // After a clean-up, yesterday's peak is further off than one day's swing can reach.
    let rise = (trend.peak + trend.daily_growth - used).min(trend.daily_swing).max(0) as f64;
    let days = if room <= 0.0 {
        0.0
    } else if room <= rise {
        room / rise
    } else if trend.daily_growth > 0 {
        1.0 + (room - rise) / trend.daily_growth as f64
    } else {
        return None;
    };
    (days < 3650.0).then_some((days * DAY as f64) as i64)
}

pub fn filling_disks(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let Some(watched) = report.read(&case.facts.watched) else { return Ok(()) };
    let trends = &watched.disk_trends;
    if trends.is_empty() {
        return Ok(());
    }
    report.sample(case.facts)?;
    for outlook in disk_outlooks(case.facts)? {
        let Some((date, trend)) = outlook.reaches_high_watermark.zip(trends.get(&outlook.node)) else {
            continue;
        };
        let left = date.millis() - case.now;
        let evidence = format!(
            "{}: about {date}. It uses {} of {}, and gains {} a day after deletions, over the last {}.",
            outlook.node,
            byte_size(outlook.used_bytes),
            byte_size(outlook.total_bytes),
            byte_size(trend.daily_growth.max(0).unsigned_abs()),
            span(trend.observed)
        );
        let finding = |within: &str| {
            let why = "Add disk, or keep indexes for less time. This lists the largest first.";
            Finding::warning(
                format!("A disk will reach the high watermark within {within}"),
                "At its fullest, it will hold more than the cluster allows, and shards will have to leave it.",
            )
            .about([&outlook.node])
            .shown_by([&evidence])
            .fixed_by([Remedy::look(disk::LARGEST_INDEXES, why)])
        };
        if left <= 2 * DAY && trend.observed >= FIRM_TREND {
            report.add_effect(disk::ROOT, "filling disk", finding("two days"));
        } else if left > 0 && left <= 30 * DAY {
            report.advise("filling disk", finding("a month"));
        }
    }
    Ok(())
}
