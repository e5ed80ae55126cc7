//! The English words that tell the miner what a place in a line is for.

use std::collections::HashSet;
use std::sync::LazyLock;

/// A line with one of these words is taken to tell of a failure.
pub const FAILURE_WORDS: &str = "abort aborted aborting aborts bug bugs can't cannot conflict conflicts corrupt \
    corrupted corruption couldn't crash crashed crashes crashing critical deadlock deadlocked deadlocks denied died \
    down emergency err errored error errors errs exceeded exceeds exception exceptions exhausted fail failed failing \
    fails failure failures fatal fault faults forbidden invalid killed missing oom overflow overflowed overflows panic \
    panicked panics refused refusing rejected rejecting rejection rejections segfault severe stacktrace terminated \
    timed timeout timeouts traceback unable unauthorized unavailable unexpected unhandled unreachable";

/// A set of words that ignores letter case.
pub struct Words(LazyLock<HashSet<&'static str>>);

impl Words {
    pub fn contains(&self, word: &str) -> bool {
        self.0.contains(word.to_ascii_lowercase().as_str())
    }
}

macro_rules! words {
    ($list:expr) => {
        Words(LazyLock::new(|| $list.split_whitespace().collect()))
    };
}

pub static FAILURES: Words = words!(FAILURE_WORDS);

/// These say how something went, so two lines that differ in one are never the same event.
pub static OUTCOMES: Words = words!(
    "ok success successful successfully succeeded unsuccessful healthy unhealthy degraded warn warning not no never \
     lost broken expired dropped stopped closed disabled disconnected offline"
);

/// These are actions, states and the small words of a sentence. Verbs in -ed and -ing need no entry.
pub static PROSE: Words = words!(
    "get put post delete head patch start stop restart begin end finish open close read write send sent receive \
     add remove create update insert set reset clear enable disable connect disconnect acquire release lock unlock \
     load unload mount unmount pause resume suspend cancel commit rollback login logout enter exit init show hide \
     hit miss found done complete ready up on off online in out full empty high low new old true false \
     a an the is are was were be been has have had will can to from for of at by with without into as and or \
     but if than then now all any already too"
);

/// The word after one of these is usually a name, as in `user alice`.
pub static BEFORE_NAMES: Words = words!(
    "user username account host hostname table topic queue index bucket tenant namespace interface volume package \
     database repository group role module plugin named"
);

/// The value of one of these keys is the event itself, as in `msg="cache warm"`.
pub static EVENT_KEYS: Words =
    words!("msg message event level severity error err reason result outcome success ok failed healthy");

/// A number after one of these may be an HTTP status.
pub static BEFORE_STATUSES: Words = words!("status code status_code statuscode returned responded http");

/// After a number these are part of it, so that `900 ms` and `2 s` are the same kind of thing.
pub static UNITS: Words = words!(
    "b kb mb gb tb kib mib gib tib k m g byte bytes ns us µs ms s sec secs second seconds millis milliseconds \
     min mins minute minutes h hour hours d day days am pm utc gmt z cet cest bst est edt cst cdt mst mdt pst pdt jst ist"
);

/// Beside a number these are part of a date.
pub static CALENDAR: Words = words!(
    "jan feb mar apr may jun jul aug sep sept oct nov dec january february march april june july august september \
     october november december mon tue wed thu fri sat sun monday tuesday wednesday thursday friday saturday sunday"
);
