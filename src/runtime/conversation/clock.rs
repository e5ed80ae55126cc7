//! Tells a model the time, for an agent with `inject_datetime`.

use crate::core::error::{Error, Result};
use crate::expr::java;
use crate::expr::parameters::parse_optional_flag;

/// Returns the line for the system prompt, if the agent's options ask for one.
pub fn current_time<'a>(option: impl Fn(&str) -> Option<&'a str>) -> Result<Option<String>> {
    if !parse_optional_flag(option("inject_datetime"))? {
        return Ok(None);
    }
    let now = jiff::Timestamp::now();
    let time = match option("datetime_format") {
        Some(pattern) => java::date_time(pattern, now)
            .map_err(|why| Error::bad_parameter("datetime_format", pattern, why))?,
        None => format!("{now:.0}"),
    };
    Ok(Some(format!("Current date and time: {time}")))
}
