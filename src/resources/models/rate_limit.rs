//! A model's `rate_limiter`, which allows a burst of one unit's calls.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};

use crate::core::error::{Error, Result};
use crate::expr::parameters::Parameters;

const UNITS: [(&str, Duration); 5] = [
    ("milliseconds", Duration::from_millis(1)),
    ("seconds", Duration::from_secs(1)),
    ("minutes", Duration::from_secs(60)),
    ("hours", Duration::from_secs(3600)),
    ("days", Duration::from_secs(86_400)),
];

pub type Limiter = Arc<DefaultDirectRateLimiter>;

/// The limiter of each model that has one, by the model's ID.
#[derive(Default)]
pub struct RateLimits(Mutex<HashMap<String, Kept>>);

struct Kept {
    /// When the model was created, which tells it from a deleted one that had its ID.
    created: i64,
    quota: Quota,
    limiter: Limiter,
}

impl RateLimits {
    /// A model whose limit has changed starts afresh.
    pub fn limiter(&self, model_id: &str, created: i64, settings: &Parameters) -> Result<Limiter> {
        let quota = quota(settings)?;
        let mut limiters = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(kept) = limiters.get(model_id)
            && kept.created == created
            && kept.quota == quota
        {
            return Ok(kept.limiter.clone());
        }
        let limiter = Arc::new(RateLimiter::direct(quota));
        limiters.insert(model_id.to_owned(), Kept { created, quota, limiter: limiter.clone() });
        Ok(limiter)
    }
}

pub fn quota(settings: &Parameters) -> Result<Quota> {
    let read = || {
        let (_, unit) = UNITS
            .iter()
            .find(|(name, _)| settings.get("unit").is_some_and(|unit| unit.eq_ignore_ascii_case(name)))?;
        let limit =
            settings.get("limit")?.parse::<f64>().ok().filter(|limit| (0.001..1e9).contains(limit))?;
        let interval = unit.div_f64(limit).max(Duration::from_nanos(1));
        Some(
            Quota::with_period(interval)?
                .allow_burst(NonZeroU32::new(limit as u32).unwrap_or(NonZeroU32::MIN)),
        )
    };
    read().ok_or_else(|| {
        let expected = "expected a limit above 0, and a unit from MILLISECONDS to DAYS";
        Error::bad_parameter("rate_limiter", &serde_json::json!(settings).to_string(), expected)
    })
}
