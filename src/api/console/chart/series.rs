//! The series, as a lane for each measure with a line for each node or stream.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use super::Axis;
use crate::history::Reading;
use crate::history::series::Point;
use crate::views::history::{GAUGES, GAUGES_OF_STREAMS, Gauge};

/// A line is drawn in a box of this size, which is then stretched to fit.
const WIDTH: f64 = 300.0;
const HEIGHT: f64 = 100.0;
/// The style sheet has this many colours for nodes.
const COLOURS: usize = 6;

pub fn draw(axis: Axis, reading: &Reading) -> Markup {
    let points = reading.series.as_deref().unwrap_or_default();
    let nodes: BTreeSet<_> = points.iter().flat_map(|point| point.nodes.keys()).collect();
    if nodes.is_empty() {
        return html! { p.quiet { "No figures were recorded in this time." } };
    }
    let colour = |position: usize| format!("node-{}", position % COLOURS);
    html! {
        p.legend { @for (position, node) in nodes.iter().enumerate() { span class={ "key " (colour(position)) } { (node) } } }
        @for gauge in GAUGES_OF_STREAMS.iter().chain(&GAUGES) {
            @let values = points.iter().flat_map(|point| point.nodes.values()).filter_map(|node| gauge.read(node));
            @if let Some(peak) = values.reduce(f64::max) {
                @let top = if gauge.is_percentage() { peak.max(100.0) } else { peak.max(f64::MIN_POSITIVE) };
                @let lines = html! {
                    svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } preserveAspectRatio="none" {
                        @for (position, node) in nodes.iter().enumerate() {
                            path class=(colour(position)) d=(outline(axis, reading, points, node, gauge, top)) { title { (node) } }
                        }
                    }
                };
                @let highest = format!("peak {}", gauge.write(peak));
                div.series { (axis.lane(html! { (gauge.label) " " span.count { (highest) } }, &format!("{}, {highest}", gauge.label), lines)) }
            }
        }
        (axis.scale())
    }
}

/// Returns a node's line, which breaks wherever the node or the watcher gave nothing.
fn outline(axis: Axis, reading: &Reading, points: &[Point], node: &str, gauge: &Gauge, top: f64) -> String {
    let was_blind = |from, to| {
        let mut total_gaps = reading.gaps.iter().filter(|gap| gap.checks.is_empty());
        total_gaps.any(|gap| gap.start < to && gap.end.is_none_or(|end| end > from))
    };
    // Each stretch keeps the peak of every column, so that thinning it hides no spike.
    let mut stretches: Vec<BTreeMap<u32, f64>> = Vec::new();
    let mut previous = None;
    for point in points {
        let Some(value) = point.nodes.get(node).and_then(|measures| gauge.read(measures)) else {
            previous = None;
            continue;
        };
        if previous.is_none_or(|previous| was_blind(previous, point.at)) {
            stretches.push(BTreeMap::new());
        }
        previous = Some(point.at);
        if let Some(stretch) = stretches.last_mut() {
            let peak = stretch.entry((axis.place(point.at.millis()) * WIDTH).round() as u32).or_insert(value);
            *peak = peak.max(value);
        }
    }
    let mut outline = String::new();
    for stretch in stretches {
        let height = |value: f64| HEIGHT * (0.92 - 0.84 * value / top);
        let corners: Vec<_> =
            stretch.into_iter().map(|(x, value)| format!("{x} {:.1}", height(value))).collect();
        // The last step has no length, and makes a dot of a stretch that has only one point.
        outline += &format!("M{}h0", corners.join("L"));
    }
    outline
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_line_breaks_where_the_node_or_the_watcher_gave_nothing() {
        let point = |at: i64, node: &str| json!({"at": at, "nodes": {node: {"cpu_percent": 50.0}}});
        let reading: Reading = serde_json::from_value(json!({
            "cluster": "default", "since": 0, "until": 300, "still_open": [], "findings": [], "changes": [],
            "gaps": [{"kind": "not_running", "start": 40, "end": 200, "reason": ""}],
            "series": [point(0, "a"), point(10, "a"), point(20, "b"), point(30, "a"), point(40, "a"), point(200, "a")],
        }))
        .unwrap();
        let axis = Axis { start: 0, end: 300, marked: None };
        let cpu = GAUGES.iter().find(|gauge| gauge.label == "Process CPU").unwrap();
        let drawn = outline(axis, &reading, reading.series.as_ref().unwrap(), "a", cpu, 100.0);
        assert_eq!(drawn, "M0 50.0L10 50.0h0M30 50.0L40 50.0h0M200 50.0h0");
    }
}
