//! A clock that follows a jump of the machine's clock only once the jump has lasted.

use std::time::{Duration, Instant};

use crate::time::{MINUTE, Time};

/// The machine's clock has jumped if it differs from the elapsed time by more than this.
pub const TOLERANCE: i64 = MINUTE;

/// While it distrusts the machine's clock, it counts on from its last reading by the monotonic clock.
pub struct SteadyClock {
    last: Time,
    read_at: Instant,
    holdover: Duration,
    /// This is the size of the jump that is being held off, and when it was first seen.
    jump: Option<(i64, Instant)>,
}

impl SteadyClock {
    /// The clock shows `start` at `instant`. It follows a jump that has lasted for `holdover`.
    pub fn new(start: Time, instant: Instant, holdover: Duration) -> Self {
        Self { last: start, read_at: instant, holdover, jump: None }
    }

    /// `wall` is what the machine's clock shows at `instant`.
    pub fn read(&mut self, wall: Time, instant: Instant) -> Time {
        let counted = self.last.millis() + instant.duration_since(self.read_at).as_millis() as i64;
        let offset = wall.millis() - counted;
        let same_jump = self.jump.take().filter(|(size, _)| (size - offset).abs() <= TOLERANCE);
        let (size, since) = same_jump.unwrap_or((offset, instant));
        if offset.abs() <= TOLERANCE {
            // After a small step back this waits for the machine's clock, so that readings stay in order.
            self.last = wall.max(Time::at(self.last.millis() + 1));
        } else if instant.duration_since(since) >= self.holdover {
            self.last = wall;
        } else {
            self.last = Time::at(counted);
            self.jump = Some((size, since));
        }
        self.read_at = instant;
        self.last
    }
}
