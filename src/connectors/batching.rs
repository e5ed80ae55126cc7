//! A model's `batch_inference_config`, which keeps each call within what its provider takes.

use serde_json::{Map, Value};

use crate::core::error::{Error, Result};
use crate::expr::json::to_text;
use crate::expr::lenient::Unread;
use crate::expr::parameters::parse_integer;

const MOST_TEXTS: &str = "max_items_per_request";
const MOST_BYTES: &str = "max_bytes_per_request";

#[derive(Clone, Copy, Default)]
pub struct BatchLimits {
    texts: Option<usize>,
    bytes: Option<usize>,
}

impl BatchLimits {
    pub fn parse(config: &Map<String, Value>) -> Result<Self> {
        let limit = |name| {
            let Some(text) = config.get(name).filter(|value| !value.is_null()).map(to_text) else {
                return Ok(None);
            };
            match parse_integer(name, &text)? {
                -1 => Ok(None),
                limit @ 1.. => Ok(Some(usize::try_from(limit).unwrap_or(usize::MAX))),
                _ => Err(Error::bad_parameter(name, &text, "expected 1 or more, or -1 for no limit")),
            }
        };
        Ok(Self { texts: limit(MOST_TEXTS)?, bytes: limit(MOST_BYTES)? })
    }

    /// Returns the fields that have no effect, such as the one that joins several callers' requests.
    pub fn unread(config: &Map<String, Value>) -> Unread {
        config.keys().filter(|name| ![MOST_TEXTS, MOST_BYTES].contains(&name.as_str())).cloned().collect()
    }

    /// Returns the texts of each call, in order. A text that is too long by itself goes alone.
    pub(super) fn split(self, texts: &[String]) -> Vec<&[String]> {
        let mut batches = Vec::new();
        let (mut start, mut bytes) = (0, 0);
        for (position, text) in texts.iter().enumerate() {
            let is_full = self.texts == Some(position - start)
                || self.bytes.is_some_and(|most| bytes + text.len() > most);
            if is_full && position > start {
                batches.push(&texts[start..position]);
                (start, bytes) = (position, 0);
            }
            bytes += text.len();
        }
        batches.push(&texts[start..]);
        batches
    }
}
