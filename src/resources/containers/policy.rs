//! How long a container keeps its memories: its own `retention_policy`, and the settings for all containers.

use std::num::{NonZeroU16, NonZeroUsize};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use serde_with::{DisplayFromStr, PickFirst, serde_as, skip_serializing_none};

use crate::core::error::{Error, Result};
use crate::expr::json::to_text;
use crate::expr::lenient;
use crate::expr::parameters::{parse_flag, parse_integer};
use crate::resources::settings::StoredSettings;
use crate::store::Store;

const ENABLED: &str = "memory.retention_enabled";
const WORKING_DAYS: &str = "memory.working_memory_ttl_days";
const ORPHAN_DAYS: &str = "memory.orphan_ttl_days";
const SESSION_DAYS: &str = "memory.default_session_retention_days";
const SESSION_COUNT: &str = "memory.default_session_max_count";
const LONG_TERM_COUNT: &str = "memory.default_long_term_max_count";
const HISTORY_COUNT: &str = "memory.default_history_max_count";
/// Each number's name, with the largest value that upstream takes.
const NUMBERS: [(&str, i64); 6] = [
    (WORKING_DAYS, 365),
    (ORPHAN_DAYS, 365),
    (SESSION_DAYS, 3650),
    (SESSION_COUNT, 1_000_000),
    (LONG_TERM_COUNT, 1_000_000),
    (HISTORY_COUNT, 10_000_000),
];
const USUAL_ORPHAN_DAYS: u16 = 7;

#[skip_serializing_none]
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RetentionPolicy {
    pub sessions: Option<Retention>,
    #[serde(rename = "long-term")]
    pub long_term: Option<Retention>,
    pub history: Option<Retention>,
}

#[serde_as]
#[skip_serializing_none]
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    #[serde_as(as = "Option<PickFirst<(_, DisplayFromStr)>>")]
    pub retention_days: Option<NonZeroU16>,
    #[serde_as(as = "Option<PickFirst<(_, DisplayFromStr)>>")]
    pub max_count: Option<NonZeroUsize>,
}

impl RetentionPolicy {
    /// Merges a request's `retention_policy` into this one. What it omits stays, and what is null goes.
    pub(super) fn merged(self, changes: &Value) -> Result<Self> {
        let mut policy = json!(self);
        for (type_name, rule) in changes.as_object().into_iter().flatten() {
            match rule.as_object() {
                Some(limits) => {
                    for (name, limit) in limits {
                        policy[type_name][name] = limit.clone();
                    }
                }
                None => policy[type_name] = rule.clone(),
            }
        }
        lenient::read(&policy)
    }
}

/// ML Commons' cluster settings for retention.
pub struct RetentionSettings {
    /// Unlike upstream's, this is on until it is switched off.
    pub is_enabled: bool,
    /// This is for containers that have no policy of their own.
    pub default_policy: Option<RetentionPolicy>,
    /// How long a container without sessions keeps a working memory.
    pub working_days: Option<u16>,
    /// How long a container with a policy keeps a working memory whose session is gone.
    pub orphan_days: u16,
}

impl RetentionSettings {
    /// Returns the value to store for a setting, or `None` if it is not one of these.
    pub fn checked(name: &str, value: &Value) -> Result<Option<Value>> {
        let largest = NUMBERS.iter().find(|(known, _)| *known == name).map(|(_, largest)| *largest);
        if name != ENABLED && largest.is_none() {
            return Ok(None);
        }
        if value.is_null() {
            return Ok(Some(Value::Null));
        }
        let text = to_text(value);
        let Some(largest) = largest else { return Ok(Some(parse_flag(&text)?.into())) };
        let number = parse_integer(name, &text)?;
        let is_unset = number == -1 && name != ORPHAN_DAYS;
        if !is_unset && !(1..=largest).contains(&number) {
            return Err(Error::bad_parameter(name, &text, format!("expected 1 to {largest}")));
        }
        Ok(Some(number.into()))
    }

    pub(super) async fn read(store: &(dyn Store + 'static)) -> Result<Self> {
        let stored = StoredSettings::read(store).await?;
        // A number that is unset is null or -1, and neither converts.
        let days = |name| u16::try_from(stored.in_force(name).as_i64()?).ok();
        let count = |name| NonZeroUsize::new(usize::try_from(stored.in_force(name).as_i64()?).ok()?);
        let rule = |retention_days, max_count| {
            Some(Retention { retention_days, max_count }).filter(|rule| *rule != Retention::default())
        };
        let policy = RetentionPolicy {
            sessions: rule(days(SESSION_DAYS).and_then(NonZeroU16::new), count(SESSION_COUNT)),
            long_term: rule(None, count(LONG_TERM_COUNT)),
            history: rule(None, count(HISTORY_COUNT)),
        };
        Ok(Self {
            is_enabled: *stored.in_force(ENABLED) != false,
            default_policy: (policy != RetentionPolicy::default()).then_some(policy),
            working_days: days(WORKING_DAYS),
            orphan_days: days(ORPHAN_DAYS).unwrap_or(USUAL_ORPHAN_DAYS),
        })
    }
}
