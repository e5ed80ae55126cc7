//! Disks against the watermarks.

use super::fix::Fix;
use super::words::{count, some_of};
use super::{Case, Finding, ReportBuilder, Severity, blocks, known};
use crate::core::error::Result;
use crate::expr::java::byte_size;
use crate::triage::facts::{ClusterFacts, ClusterSettings, Node};

pub const ROOT: &str = "disk";
const ENFORCED: &str = "cluster.routing.allocation.disk.threshold_enabled";
/// With less than this free, moving the watermarks would only let the disk fill up.
const LEAST_TO_SPARE: u64 = 1 << 30;

struct Watermark {
    setting: &'static str,
    stock: &'static str,
    name: &'static str,
    effect: &'static str,
}

const WATERMARKS: [Watermark; 3] = [
    Watermark {
        setting: "cluster.routing.allocation.disk.watermark.low",
        stock: "85%",
        name: "low watermark",
        effect: "no more replicas go there",
    },
    Watermark {
        setting: "cluster.routing.allocation.disk.watermark.high",
        stock: "90%",
        name: "high watermark",
        effect: "no shard goes there",
    },
    Watermark {
        setting: "cluster.routing.allocation.disk.watermark.flood_stage",
        stock: "95%",
        name: "flood stage",
        effect: "writes get blocked",
    },
];
const HIGH: usize = 1;
const FLOOD: usize = 2;

struct Disk<'a> {
    node: &'a str,
    free: u64,
    total: u64,
}

impl Disk<'_> {
    fn used_share(&self) -> f64 {
        1.0 - self.free as f64 / self.total as f64
    }

    /// A watermark is a share that may be used, or a size that has to stay free.
    fn is_past(&self, watermark: &str) -> bool {
        let watermark = watermark.trim().to_ascii_lowercase();
        let (number, unit) = watermark.split_at(
            watermark.find(|letter: char| letter == '%' || letter.is_alphabetic()).unwrap_or(watermark.len()),
        );
        let Ok(number) = number.trim().parse::<f64>() else { return false };
        match unit.chars().next() {
            None => self.used_share() > number,
            Some('%') => self.used_share() * 100.0 > number,
            Some(unit) => "bkmgtp"
                .find(unit)
                .is_some_and(|power| (self.free as f64) < number * 1024f64.powi(power as i32)),
        }
    }

    /// The highest watermark that it is past. Where they are not enforced, only the last matters.
    fn level(&self, settings: &ClusterSettings) -> Option<usize> {
        let lowest = if settings.get(ENFORCED) == Some("false") { FLOOD } else { 0 };
        (lowest..=FLOOD).rev().find(|level| self.is_past(WATERMARKS[*level].value(settings)))
    }
}

impl Watermark {
    fn value<'a>(&self, settings: &'a ClusterSettings) -> &'a str {
        settings.get(self.setting).unwrap_or(self.stock)
    }
}

fn disks(vitals: &ClusterFacts) -> Result<Vec<Disk<'_>>> {
    let holds_shards = |node: &&Node| node.roles.iter().any(|role| role.starts_with("data"));
    let nodes = known(&vitals.load)?.nodes.values().filter(holds_shards);
    Ok(nodes
        .filter_map(|node| node.disk_bytes().map(|(free, total)| Disk { node: &node.name, free, total }))
        .collect())
}

pub fn is_past_high_watermark(vitals: &ClusterFacts) -> bool {
    let past =
        |(disks, settings): (Vec<Disk>, _)| disks.iter().any(|disk| disk.level(settings) >= Some(HIGH));
    disks(vitals).ok().zip(vitals.settings.as_ref().ok()).is_some_and(past)
}

pub fn check(Case { vitals, .. }: &Case, sheet: &mut ReportBuilder) -> Result<()> {
    if let Some(finding) = full_disks(vitals)? {
        sheet.add(ROOT, finding);
    }
    Ok(())
}

pub fn full_disks(vitals: &ClusterFacts) -> Result<Option<Finding>> {
    let (disks, settings) = (disks(vitals)?, known(&vitals.settings)?);
    let Some(level) = disks.iter().filter_map(|disk| disk.level(settings)).max() else { return Ok(None) };
    let full: Vec<_> = disks.iter().filter(|disk| disk.level(settings).is_some()).collect();
    let watermark = &WATERMARKS[level];
    let worst = full.iter().filter(|disk| disk.level(settings) == Some(level)).map(|disk| disk.node);
    let effect = if settings.get(ENFORCED) == Some("false") {
        "nothing stops it from filling up"
    } else {
        watermark.effect
    };
    let summary =
        format!("Low disk space on {}: past the {}, {effect}", count(full.len(), "node"), watermark.name);
    let cause = format!(
        "The disk of {} is past {}={}.",
        some_of(worst),
        watermark.setting,
        watermark.value(settings)
    );
    let usage = |disk: &&Disk| {
        format!(
            "{}: {:.1}% used, {} free of {}",
            disk.node,
            disk.used_share() * 100.0,
            byte_size(disk.free),
            byte_size(disk.total)
        )
    };
    let lower =
        WATERMARKS[..level].iter().map(|lower| format!("{}={}", lower.setting, lower.value(settings)));
    let finding = Finding::new(Severity::critical_if(level >= HIGH), summary, cause)
        .about(full.iter().map(|disk| disk.node))
        .shown_by((level > 0).then(|| lower.collect::<Vec<_>>().join(", ")))
        .fixed_by(make_room(&disks, settings));
    let finding = if level >= HIGH { blocks::caused_by_disk(vitals, finding) } else { finding };
    Ok(Some(finding.shown_by(full.iter().map(usage))))
}

/// The three are changed together, because the cluster refuses a mix of shares and sizes.
fn make_room(disks: &[Disk], settings: &ClusterSettings) -> Option<Fix> {
    if !disks.iter().any(|disk| disk.is_past(WATERMARKS[0].stock)) {
        let stock = WATERMARKS.iter().map(|watermark| (watermark.setting, watermark.stock));
        return Some(Fix::reset(
            settings,
            stock,
            "Restores the stock watermarks, which every disk is within.",
        ));
    }
    let free = disks.iter().map(|disk| disk.free).min().filter(|free| *free >= LEAST_TO_SPARE)?;
    let sizes = WATERMARKS
        .iter()
        .zip([2, 3, 4])
        .map(|(watermark, part)| (watermark.setting, format!("{}mb", (free / part) >> 20).into()));
    Some(Fix::set(settings, sizes, "Only buys time: delete indexes or add disk, then remove these settings."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn watermarks_are_read_in_each_spelling() {
        let disk = Disk { node: "", free: 12 << 30, total: 100 << 30 };
        for past in ["85%", "87.9%", "0.85", "13gb", "12289MB", "0.5t", "13 GB"] {
            assert!(disk.is_past(past), "{past}");
        }
        for within in ["90%", "0.9", "1", "12gb", "500m", "1b", ""] {
            assert!(!disk.is_past(within), "{within}");
        }
    }
}
