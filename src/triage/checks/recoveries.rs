//! Copies of shards that do not catch up.

use std::time::Duration;

use super::routine;
use crate::core::error::Result;
use crate::expr::java::byte_size;
use crate::time::{HOUR, span};
use crate::triage::case::Case;
use crate::triage::facts::settings::{ClusterSettings, parse_bytes};
use crate::triage::remedy::{Remedy, Risk};
use crate::triage::report::{Finding, RECOVERING, ReportBuilder, Work};

const RECOVERY_RATE: &str = "indices.recovery.max_bytes_per_sec";
const REPLICATION_RATE: &str = "indices.replication.max_bytes_per_sec";
const STOCK_RATE: f64 = (40 << 20) as f64;
/// No real shard is copied in a useful time at less than this many bytes a second.
const CHOKED_RATE: f64 = (1 << 20) as f64;
const LONGEST_RECOVERY_MILLIS: i64 = HOUR;
const LONGEST_LAG: Duration = Duration::from_secs(300);
/// Under a choked rate, there is no need to wait longer than this to see that a copy is stuck.
const CHOKED_MILLIS: i64 = 2000;

/// A limit on the rate of copying that is lower than the stock one.
struct LowRate {
    is_choked: bool,
    cause: String,
    fix: Remedy,
}

fn low_rate(settings: &ClusterSettings, setting: &'static str, stock: &'static str) -> Option<LowRate> {
    let value = settings.get(setting)?;
    // Zero and less mean that this setting puts no limit on it.
    let rate = parse_bytes(value).filter(|rate| *rate > 0.0 && *rate < STOCK_RATE)?;
    Some(LowRate {
        is_choked: rate < CHOKED_RATE,
        cause: format!("{setting}={value} limits how fast shards are copied."),
        fix: Remedy::reset(
            Risk::Reversible,
            settings,
            [(setting, stock)],
            "Restores the stock rate. A copy that is under way speeds up after its current pause.",
        ),
    })
}

pub fn stuck(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    for recovery in facts.recoveries.required()? {
        let limit = facts.settings.optional().and_then(|settings| low_rate(settings, RECOVERY_RATE, "40mb"));
        let is_choked =
            limit.as_ref().is_some_and(|limit| limit.is_choked) && recovery.copied_bytes < recovery.bytes;
        if recovery.running_millis < if is_choked { CHOKED_MILLIS } else { LONGEST_RECOVERY_MILLIS } {
            continue;
        }
        let summary = "A shard's recovery is stuck or very slow";
        let finding = match limit {
            Some(limit) => Finding::warning(summary, limit.cause).fixed_by([limit.fix]),
            None => Finding::warning(
                summary,
                "It has run for over an hour. Look at the network, and at the disks of both nodes.",
            )
            .fixed_by([Remedy::look("/_cat/recovery?v&active_only=true", "Shows whether it is getting on.")])
            .part_of(Work::Recovery, routine::stage_of_recovery(facts)),
        };
        let evidence = format!(
            "{}[{}] to {}: {} of {} in {}, at the stage {}",
            recovery.index,
            recovery.shard,
            recovery.target,
            byte_size(recovery.copied_bytes),
            byte_size(recovery.bytes),
            span(recovery.running_millis),
            recovery.stage
        );
        report.add_cause(
            RECOVERING,
            finding.about([&recovery.index]).involving([&recovery.target]).shown_by([evidence]),
        );
    }
    Ok(())
}

pub fn replica_lag(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    for lag in case.facts.replica_lag.required()? {
        let limit = case.facts.settings.optional().and_then(|settings| {
            // Unless it has a rate of its own, replication goes at the rate of recoveries.
            let has_own_rate =
                settings.get(REPLICATION_RATE).and_then(parse_bytes).is_some_and(|rate| rate >= 0.0);
            if has_own_rate {
                low_rate(settings, REPLICATION_RATE, "-1b")
            } else {
                low_rate(settings, RECOVERY_RATE, "40mb")
            }
        });
        let is_choked = limit.as_ref().is_some_and(|limit| limit.is_choked);
        if lag.millis_behind < if is_choked { CHOKED_MILLIS } else { case.patience(LONGEST_LAG) } {
            continue;
        }
        let summary = "A segment replica is behind its primary, so searches on it miss recent documents";
        let finding = match limit {
            Some(limit) => Finding::warning(summary, limit.cause).fixed_by([limit.fix]),
            None => Finding::warning(
                summary,
                "Segments are written faster than they are copied. Look at the network, and at the replica's node.",
            ),
        };
        let evidence = format!(
            "{} on {}: {} and {} behind",
            lag.index,
            lag.node,
            span(lag.millis_behind),
            byte_size(lag.bytes_behind)
        );
        report.add_effect(
            RECOVERING,
            "replica lag",
            finding.about([&lag.index]).involving([&lag.node]).shown_by([evidence]),
        );
    }
    Ok(())
}
