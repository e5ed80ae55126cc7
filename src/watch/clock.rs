//! The times by which the watcher dates its samples and deletes old records.

use std::time::{Duration, Instant};

use super::steady_clock::{SteadyClock, TOLERANCE};
use crate::time::Time;

/// This is short, because a machine that was suspended looks like one whose clock has jumped.
const DATING_HOLDOVER: Duration = Duration::from_secs(5 * 60);
/// This is long, because a deletion cannot be undone.
const DELETING_HOLDOVER: Duration = Duration::from_secs(24 * 3600);

pub struct WatchClock {
    dating: SteadyClock,
    /// This goes on from where the last watcher left it, so a start with a wrong clock deletes nothing either.
    deleting: SteadyClock,
}

#[derive(Clone, Copy)]
pub struct SampleTime {
    /// The sample is dated by this.
    pub now: Time,
    /// This time is known to have been reached, whatever the machine's clock has done lately.
    pub confirmed: Time,
    /// The machine's clock is this far ahead of `now`, if the two disagree.
    pub jump: Option<i64>,
}

impl WatchClock {
    /// `last_sample` and `confirmed` are the times that the last watcher left.
    pub fn new(
        last_sample: Option<Time>,
        confirmed: Option<Time>,
        retention: Option<Duration>,
        wall: Time,
        instant: Instant,
    ) -> Self {
        let confirmed = confirmed.or(last_sample).unwrap_or(wall);
        let start = if is_well_before(wall, confirmed) { last_sample.unwrap_or(confirmed) } else { wall };
        let holdover = retention.map_or(DELETING_HOLDOVER, |retention| retention.min(DELETING_HOLDOVER));
        Self {
            dating: SteadyClock::new(start, instant, DATING_HOLDOVER),
            deleting: SteadyClock::new(confirmed, instant, holdover),
        }
    }

    /// `wall` is what the machine's clock shows at `instant`.
    pub fn read(&mut self, wall: Time, instant: Instant) -> SampleTime {
        let confirmed = self.deleting.read(wall, instant);
        let mut now = self.dating.read(wall, instant);
        // A step back that only undoes an unconfirmed jump ahead is a correction, and is followed at once.
        if is_well_before(wall, now) && !is_well_before(wall, confirmed) {
            self.dating = SteadyClock::new(wall, instant, DATING_HOLDOVER);
            now = wall;
        }
        let jump = Some(wall.millis() - now.millis()).filter(|offset| offset.abs() > TOLERANCE);
        SampleTime { now, confirmed, jump }
    }
}

fn is_well_before(one: Time, other: Time) -> bool {
    other.millis() - one.millis() > TOLERANCE
}
