//! Parameters as upstream keeps them, all as text, and how that text is read as people type it.

use crate::core::error::{Error, Result, excerpt};

/// Every value is text. One that was not a string is held as its JSON.
pub type Parameters = indexmap::IndexMap<String, String>;

/// Returns a parameter, unless it is blank or JSON's null.
pub fn given<'a>(parameters: &'a Parameters, name: &str) -> Option<&'a str> {
    parameters.get(name).map(String::as_str).filter(|text| !is_blank(text))
}

/// Whether a value counts as not given. JSON's null arrives as text.
pub fn is_blank(text: &str) -> bool {
    matches!(text.trim(), "" | "null")
}

/// `5`, `5.0` and `5e0` are all five.
pub fn whole_number(text: &str) -> Option<u64> {
    let number = text.trim().parse::<f64>().ok()?;
    (number >= 0.0 && number.fract() == 0.0).then_some(number as u64)
}

pub fn parse_whole(name: &str, text: &str) -> Result<usize> {
    let number = whole_number(text).and_then(|number| usize::try_from(number).ok());
    number.ok_or_else(|| Error::bad_parameter(name, text, "expected a whole number, 0 or more"))
}

/// Unlike [`parse_whole`], this takes negative numbers too.
pub fn parse_integer(name: &str, text: &str) -> Result<i64> {
    match text.trim().parse::<f64>() {
        Ok(number) if number.fract() == 0.0 => Ok(number as i64),
        _ => Err(Error::bad_parameter(name, text, "expected a whole number")),
    }
}

pub fn parse_flag(text: &str) -> Result<bool> {
    text.trim().to_ascii_lowercase().parse().map_err(|_| {
        Error::invalid(format!(
            "Failed to parse value [{}] as only [true] or [false] are allowed.",
            excerpt(text)
        ))
    })
}

/// A flag that is not given is false.
pub fn parse_optional_flag(text: Option<&str>) -> Result<bool> {
    text.map_or(Ok(false), parse_flag)
}
