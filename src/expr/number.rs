//! Numbers as people read them.

use serde_json::Value;

use super::json::to_text;

/// Writes a number as [`readable`] does. Anything else is written as it is.
pub fn rounded(value: &Value) -> String {
    match value.as_f64() {
        Some(number) => readable(number),
        None if value.is_null() => String::new(),
        None => to_text(value),
    }
}

/// Writes two values so that they differ on the page if they differ at all.
pub fn rounded_apart(one: &Value, other: &Value) -> (String, String) {
    let texts = (rounded(one), rounded(other));
    match (one.as_f64(), other.as_f64()) {
        (Some(a), Some(b)) if a != b && texts.0 == texts.1 => (to_text(one), to_text(other)),
        _ => texts,
    }
}

/// Writes a number with two decimals, or four for a fraction. A small one keeps three digits, so
/// that only zero is ever written as `0`.
pub fn readable(number: f64) -> String {
    let size = number.abs();
    if size == 0.0 {
        return "0".to_owned();
    }
    if !(1e-9..1e15).contains(&size) {
        return format!("{number:.2e}");
    }
    let decimals = if size < 1.0 { (2.0 - size.log10().floor()).max(4.0) as usize } else { 2 };
    format!("{number:.decimals$}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// Writes a share from 0 to 1 in per cent. Only none is `0%`, and only all is `100%`.
pub fn percentage(share: f64) -> String {
    let percent = share * 100.0;
    if percent > 0.0 && percent < 0.1 {
        return "<0.1%".to_owned();
    }
    if percent > 99.9 && percent < 100.0 - 1e-9 {
        return ">99.9%".to_owned();
    }
    format!("{}%", format!("{percent:.1}").trim_end_matches(".0"))
}

/// Writes a number with commas between its thousands.
pub fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let mut text = String::new();
    for (position, digit) in digits.chars().enumerate() {
        if position > 0 && (digits.len() - position).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn small_and_close_values_keep_their_digits() {
        for (number, text) in [
            (0.00004, "0.00004"),
            (-0.000012345, "-0.0000123"),
            (0.92, "0.92"),
            (2480.0, "2480"),
            (4e-12, "4.00e-12"),
        ] {
            assert_eq!(readable(number), text);
        }
        let apart = rounded_apart(&json!(100.001), &json!(100.004));
        assert_eq!(apart, ("100.001".to_owned(), "100.004".to_owned()));
        let shares = [0.0, 0.00004, 0.125, 0.5, 0.99999, 1.0];
        assert_eq!(shares.map(percentage), ["0%", "<0.1%", "12.5%", "50%", ">99.9%", "100%"]);
    }

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn a_number_is_written_to_within_a_hundredth_of_itself(digits in -10.0..10.0f64, power in -30..30) {
            let number = digits * 10f64.powi(power);
            let read_back: f64 = readable(number).parse().unwrap();
            prop_assert!((read_back - number).abs() <= number.abs() / 100.0);
        }
    }
}
