//! IDs for stored records, runs and requests.

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::error::{Code, Error, Result};

const MAX_CHOSEN_BYTES: usize = 256;
/// ML Commons keeps this ID for a model of its own, and refuses it for every kind of record.
const RESERVED: &str = "METRICS_CORRELATION";

/// Returns a random ID in the style of upstream's. It has only letters and digits, because a
/// leading `_` would read as a route and a leading `-` as a flag.
pub fn new_id() -> String {
    nanoid::nanoid!(20, &nanoid::alphabet::SAFE[2..])
}

/// Returns 24 hexadecimal digits, which are the same whenever the text is.
pub fn of_content(text: &str) -> String {
    Sha256::digest(text).iter().take(12).map(|byte| format!("{byte:02x}")).collect()
}

/// Returns 18 random digits, which fit wherever a name or a number does.
pub fn new_number() -> String {
    nanoid::nanoid!(18, &['1', '2', '3', '4', '5', '6', '7', '8', '9'])
}

/// Reads the ID that a caller chose for a new record, by upstream's rules. `given` is the request's
/// field, and `label` names it in messages, as in `agent id`. A missing or null field chooses none.
pub fn chosen(given: Option<&Value>, label: &str) -> Result<Option<String>> {
    let id = match given {
        None | Some(Value::Null) => return Ok(None),
        Some(Value::String(text)) => text.clone(),
        // Upstream reads any scalar as text.
        Some(scalar @ (Value::Number(_) | Value::Bool(_))) => scalar.to_string(),
        Some(_) => return Err(Error::invalid(format!("{label} must be a string"))),
    };
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
    let problem = if id.trim().is_empty() {
        "is invalid".to_owned()
    } else if id.starts_with(['_', '-']) {
        format!("must not start with '{}'", &id[..1])
    } else if id.len() > MAX_CHOSEN_BYTES {
        format!("is too long, max length is {MAX_CHOSEN_BYTES}")
    } else if !id.bytes().all(is_allowed) {
        "must contain only letters, digits, underscores, and hyphens, and must start with a letter or digit"
            .to_owned()
    } else if id.eq_ignore_ascii_case(RESERVED) {
        format!("must not be a reserved id: {id}")
    } else {
        return Ok(Some(id));
    };
    Err(Error::invalid(format!("{label} {problem}")))
}

/// Returns upstream's 409 for a chosen ID that another record has.
pub fn already_exists(id: &str, label: &str) -> Error {
    Error::new(Code::InUse, format!("{label} '{id}' already exists"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_chosen_id_fits_in_one_segment_of_a_path() {
        let read = |given: Value| chosen(Some(&given), "agent id").map_err(|error| error.message);
        assert_eq!(read(json!("On-call_2")), Ok(Some("On-call_2".into())));
        assert_eq!(read(json!(7)), Ok(Some("7".into())));
        assert_eq!(read(json!("a".repeat(256))), Ok(Some("a".repeat(256))));
        assert_eq!(read(Value::Null), Ok(None));
        let refused = [
            (json!(" "), "is invalid"),
            (json!("_search"), "must not start with '_'"),
            (json!("-a"), "must not start with '-'"),
            (json!("a".repeat(257)), "is too long"),
            (json!("a/b"), "must contain only"),
            (json!("a.b"), "must contain only"),
            (json!("a\n"), "must contain only"),
            (json!("é"), "must contain only"),
            (json!("Metrics_Correlation"), "must not be a reserved id"),
            (json!(["a"]), "must be a string"),
        ];
        for (given, problem) in refused {
            let message = read(given).unwrap_err();
            assert!(message.starts_with(&format!("agent id {problem}")), "{message}");
        }
    }
}
