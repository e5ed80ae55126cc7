//! A request body with placeholders: one JSON value, or one for each line.

use serde::de::IgnoredAny;

use crate::cluster::Body;
use crate::core::error::{Error, Result};
use crate::expr::json;
use crate::expr::template::{Lookup, Slot, Template};

pub struct BodyTemplate {
    template: Template,
    by_line: bool,
}

impl BodyTemplate {
    pub fn parse(text: &str, by_line: bool, size_limit: usize) -> Result<Self, String> {
        let body =
            Self { template: Template::parse_with_bare_names(text.trim_start_matches('\u{feff}')), by_line };
        // A string fits wherever a value can land, and digits also fit beside other digits.
        let try_with = |sample: &'static str| {
            body.assemble(
                &body
                    .template
                    .fill_json(&|_| Ok(Some(sample.into())), size_limit)
                    .map_err(|error| error.to_string())?,
            )
        };
        try_with("sample").or_else(|_| try_with("1"))?;
        Ok(body)
    }

    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.template.slots()
    }

    pub fn fill(&self, lookup: Lookup, size_limit: usize) -> Result<Body> {
        let text = self.template.fill_json(lookup, size_limit)?;
        self.assemble(&text)
            .map_err(|why| Error::invalid(format!("With these values, [request_body] is broken: {why}")))
    }

    fn assemble(&self, text: &str) -> Result<Body, String> {
        if !self.by_line {
            serde_json::from_str::<IgnoredAny>(text).map_err(|error| format!("expected JSON: {error}"))?;
            return Ok(Body::Json(text.to_owned()));
        }
        // Values are put on one line each, however the author laid them out.
        let mut lines = String::new();
        for value in serde_json::Deserializer::from_str(text).into_iter::<&serde_json::value::RawValue>() {
            let value = value.map_err(|error| format!("expected one JSON value on each line: {error}"))?;
            lines.extend(json::compact(value.get()));
            lines.push('\n');
        }
        Ok(Body::Lines(lines))
    }
}
