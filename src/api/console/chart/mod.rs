//! Charts are lanes on one axis of time. They are SVG in per cent, so their labels keep their size on a phone.

pub mod activity;
pub mod record;
mod series;

use maud::{Markup, html};

use super::parts::{along, time};
use crate::time::{DAY, MINUTE, Time};

const MOST_TICKS: i64 = 8;
const TICK_SECONDS: [i64; 5] = [1, 5, 10, 15, 30];
const TICK_MINUTES: [i64; 14] = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2 * 1440, 7 * 1440];
/// A moment is drawn this wide, as a share of the axis.
const NARROWEST_BAR: f64 = 0.005;

/// A chart covers these times, in epoch milliseconds.
#[derive(Clone, Copy)]
pub struct Axis {
    pub start: i64,
    pub end: i64,
    /// A line marks this time in every lane.
    pub marked: Option<i64>,
}

struct Tick {
    place: String,
    label: String,
    /// A narrow screen has room for every other label. Counting from midnight keeps the dates among them.
    is_minor: bool,
}

impl Axis {
    /// Returns where a time lies, from 0 to 1.
    fn place(self, millis: i64) -> f64 {
        (millis.saturating_sub(self.start) as f64 / self.length() as f64).clamp(0.0, 1.0)
    }

    fn length(self) -> i64 {
        self.end.saturating_sub(self.start).max(1)
    }

    /// Returns where a bar begins and how wide it is. One without an end reaches the edge.
    fn extent(self, start: i64, end: Option<i64>) -> (String, String) {
        let from = self.place(start).min(1.0 - NARROWEST_BAR);
        let to = end.map_or(1.0, |end| self.place(end));
        (along(from), along((to - from).max(NARROWEST_BAR)))
    }

    fn ticks(self) -> Vec<Tick> {
        let least = self.length() / MOST_TICKS;
        let mut steps =
            TICK_SECONDS.map(|seconds| seconds * 1000).into_iter().chain(TICK_MINUTES.map(|n| n * MINUTE));
        let step = steps.find(|step| *step >= least).unwrap_or((least / DAY + 1) * DAY);
        let mut ticks = Vec::new();
        for millis in (self.start / step + 1..=self.end / step).map(|number| number * step) {
            let format = if step > 30 * DAY {
                "%b %Y"
            } else if millis % DAY == 0 {
                "%b %d"
            } else if step < MINUTE {
                "%T"
            } else {
                "%H:%M"
            };
            // A label at the very edge would be cut off.
            if (0.05..0.95).contains(&self.place(millis)) {
                ticks.push(Tick {
                    place: along(self.place(millis)),
                    label: Time::at(millis).timestamp().strftime(format).to_string(),
                    is_minor: millis / step % 2 == 1,
                });
            }
        }
        ticks
    }

    /// `description` is what a screen reader says in place of the marks.
    fn lane(self, label: Markup, description: &str, marks: Markup) -> Markup {
        html! {
            div.lane {
                div.name { (label) }
                svg.plot role="img" aria-label=(description) {
                    @for Tick { place, .. } in self.ticks() { line.grid x1=(place) x2=(place) y2="100%" {} }
                    g.marks { (marks) }
                    @if let Some(marked) = self.marked {
                        line.marker x1=(along(self.place(marked))) x2=(along(self.place(marked))) y2="100%" {}
                    }
                }
            }
        }
    }

    fn scale(self) -> Markup {
        let ticks = self.ticks();
        html! {
            div.lane.scale {
                div.name {}
                svg aria-hidden="true" {
                    @for tick in &ticks { text.minor[tick.is_minor && ticks.len() > 3] x=(tick.place) y="16" { (tick.label) } }
                }
            }
        }
    }

    /// Each key is a class and the word for it.
    fn caption(self, title: &str, keys: &[(&str, &str)]) -> Markup {
        html! {
            figcaption {
                strong { (title) }
                span.quiet.period { (time(Time::at(self.start))) " to " (time(Time::at(self.end))) " UTC" }
                @for (class, word) in keys { span class={ "key " (class) } { (word) } }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_narrow_screen_keeps_the_dates() {
        for start in [DAY / 4, 3 * DAY / 4] {
            let ticks = Axis { start, end: start + 2 * DAY, marked: None }.ticks();
            let dates: Vec<_> = ticks.iter().filter(|tick| tick.label.starts_with("Jan")).collect();
            assert!(dates.len() == 2 && dates.iter().all(|tick| !tick.is_minor));
        }
    }

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn any_range_has_few_enough_ticks_to_read(start in 0..2_000_000_000_000i64, power in 0..42u32) {
            let ticks = Axis { start, end: start + (1 << power), marked: None }.ticks();
            prop_assert!(ticks.len() <= MOST_TICKS as usize + 1);
            prop_assert!(power < 13 || !ticks.is_empty());
        }
    }
}
