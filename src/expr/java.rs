//! Values spelled as Java prints them, which is what programs written for upstream parse.

use std::fmt::{Display, Write};

use jiff::Timestamp;
use serde_json::{Map, Number, Value};

/// Spells a number as `Double.toString` does.
pub fn double(value: f64) -> String {
    let plain = value == 0.0 || (1e-3..1e7).contains(&value.abs());
    let text = if plain { format!("{value}") } else { format!("{value:E}") };
    if text.contains('.') {
        return text;
    }
    match text.split_once('E') {
        Some((digits, exponent)) => format!("{digits}.0E{exponent}"),
        None => text + ".0",
    }
}

/// An integer stays one, and any other number is spelled as a double.
pub fn number(number: &Number) -> String {
    number.as_f64().filter(|_| number.is_f64()).map_or_else(|| number.to_string(), double)
}

/// Writes a time in UTC by a pattern of Java's `DateTimeFormatter`, such as `EEEE, MMMM d, yyyy 'at' h:mm a`.
pub fn date_time(pattern: &str, time: Timestamp) -> Result<String, String> {
    let mut format = String::new();
    for (position, part) in pattern.split('\'').enumerate() {
        if position % 2 == 1 {
            format += &if part.is_empty() { "'".to_owned() } else { part.replace('%', "%%") };
            continue;
        }
        let letters: Vec<char> = part.chars().collect();
        for run in letters.chunk_by(|letter, next| letter == next) {
            format += match (run[0], run.len()) {
                ('y' | 'u', 2) => "%y",
                ('y' | 'u', _) => "%Y",
                ('M', 1) => "%-m",
                ('M', 2) => "%m",
                ('M', 3) => "%b",
                ('M', _) => "%B",
                ('d', 1) => "%-d",
                ('d', _) => "%d",
                ('E', 4..) => "%A",
                ('E', _) => "%a",
                ('H', 1) => "%-H",
                ('H', _) => "%H",
                ('h', 1) => "%-I",
                ('h', _) => "%I",
                ('m', _) => "%M",
                ('s', _) => "%S",
                ('S', _) => "%3f",
                ('a', _) => "%p",
                ('z' | 'V', _) => "UTC",
                ('X', _) => "Z",
                ('Z', _) => "+0000",
                ('x', _) => "+00:00",
                (letter, _) if letter.is_ascii_alphabetic() => {
                    return Err(format!("masthand cannot write [{letter}]"));
                }
                _ => {
                    format += &String::from_iter(run).replace('%', "%%");
                    continue;
                }
            };
        }
    }
    jiff::fmt::strtime::format(&format, time).map_err(|error| error.to_string())
}

/// Spells a size as `ByteSizeValue.toString` does, with one decimal that is cut rather than rounded.
pub fn byte_size(bytes: u64) -> String {
    let power = bytes.checked_ilog(1024).unwrap_or(0).min(5);
    let tenths = u128::from(bytes) * 10 / 1024u128.pow(power);
    let unit = ["b", "kb", "mb", "gb", "tb", "pb"][power as usize];
    if tenths.is_multiple_of(10) {
        format!("{}{unit}", tenths / 10)
    } else {
        format!("{}.{}{unit}", tenths / 10, tenths % 10)
    }
}

pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut text = String::from("[");
    for (position, item) in items.into_iter().enumerate() {
        if position > 0 {
            text += ", ";
        }
        // Writing to a string cannot fail.
        let _ = write!(text, "{item}");
    }
    text + "]"
}

pub fn nullable(value: Option<impl Display>) -> String {
    value.map_or_else(|| "null".to_owned(), |value| value.to_string())
}

/// Spells parsed JSON as `toString` does, with maps in their source order.
pub fn value(json: &Value) -> String {
    spell(json, |members| members.iter().collect())
}

/// Spells parsed JSON as `toString` does, with maps in the order of a `HashMap`.
pub fn hashed_value(json: &Value) -> String {
    spell(json, hash_order)
}

type Order = fn(&Map<String, Value>) -> Vec<(&String, &Value)>;

fn spell(json: &Value, order: Order) -> String {
    match json {
        Value::String(text) => text.clone(),
        Value::Number(value) => number(value),
        Value::Array(items) => list(items.iter().map(|item| spell(item, order))),
        Value::Object(members) => {
            let pairs: Vec<_> = order(members)
                .into_iter()
                .map(|(key, value)| format!("{key}={}", spell(value, order)))
                .collect();
            format!("{{{}}}", pairs.join(", "))
        }
        other => other.to_string(),
    }
}

/// Upstream parses into a map of the default size, then copies that into one just large enough.
fn hash_order(members: &Map<String, Value>) -> Vec<(&String, &Value)> {
    let buckets = (members.len() * 4).div_ceil(3).next_power_of_two();
    let mut ordered: Vec<_> = members.iter().collect();
    ordered.sort_by_cached_key(|(key, _)| {
        let hash =
            key.encode_utf16().fold(0u32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
        let spread = (hash ^ (hash >> 16)) as usize;
        (spread % buckets, spread % buckets.max(16))
    });
    ordered
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn times_follow_javas_patterns() {
        let time = "2026-03-05T14:07:09.250Z".parse().unwrap();
        assert_eq!(
            date_time("EEEE, MMMM d, yyyy 'at' h:mm a z", time).unwrap(),
            "Thursday, March 5, 2026 at 2:07 PM UTC"
        );
        assert_eq!(
            date_time("yyyy-MM-dd'T'HH:mm:ss.SSSX 100%", time).unwrap(),
            "2026-03-05T14:07:09.250Z 100%"
        );
        assert_eq!(date_time("QQ", time).unwrap_err(), "masthand cannot write [Q]");
    }

    #[test]
    fn doubles_switch_to_exponents_where_java_does() {
        for (value, text) in [
            (0.0, "0.0"),
            (1.0, "1.0"),
            (0.001, "0.001"),
            (0.00099, "9.9E-4"),
            (-0.0001, "-1.0E-4"),
            (9999999.0, "9999999.0"),
            (1e7, "1.0E7"),
            (0.9403051246569198, "0.9403051246569198"),
        ] {
            assert_eq!(double(value), text);
        }
    }

    #[test]
    fn sizes_are_cut_to_one_decimal() {
        assert_eq!([0, 1023, 1024, 5119, 3 << 30].map(byte_size), ["0b", "1023b", "1kb", "4.9kb", "3gb"]);
    }

    #[test]
    fn maps_print_in_source_or_hash_order() {
        let json = json!({"zone": "b", "host": [1, 2.5, null]});
        assert_eq!(value(&json), "{zone=b, host=[1, 2.5, null]}");
        assert_eq!(hashed_value(&json), "{host=[1, 2.5, null], zone=b}");
    }

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn doubles_read_back_exactly(value in prop::num::f64::NORMAL | prop::num::f64::SUBNORMAL) {
            let text = double(value);
            prop_assert!(text.contains('.'));
            prop_assert_eq!(text.parse::<f64>().unwrap(), value);
        }
    }
}
