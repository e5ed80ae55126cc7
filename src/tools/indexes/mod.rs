//! The tools that read ordinary indexes, and the parameter that names those.

pub mod around;
mod hits;
pub mod insight;
pub mod list;
pub mod mapping;
pub(super) mod remote_mapping;
pub mod search;
pub mod vectors;
pub mod visualizations;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::expr::uri;

/// Index names, aliases or patterns.
#[derive(Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Indexes {
    /// As it was written, which upstream's "no results" messages repeat.
    pub(super) written: String,
    /// One escaped path segment. Empty for an empty list.
    pub(super) segment: String,
}

impl TryFrom<String> for Indexes {
    type Error = &'static str;

    fn try_from(written: String) -> Result<Self, Self::Error> {
        let names: Vec<_> =
            super::list(&written)?.into_iter().filter(|name| !name.trim().is_empty()).collect();
        let segment = if names.is_empty() { Some(String::new()) } else { uri::segment(&names.join(",")) };
        Ok(Self { segment: segment.ok_or("expected names of indexes")?, written })
    }
}

impl JsonSchema for Indexes {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Indexes".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        Vec::<String>::json_schema(generator)
    }
}

impl Indexes {
    /// Whether any of the names starts with a dot, as those of system indexes do.
    pub(super) fn may_be_internal(&self) -> bool {
        super::list(&self.written).unwrap_or_default().iter().any(|name| name.trim().starts_with('.'))
    }

    /// An empty path would search every index.
    pub(super) fn search_target(&self) -> crate::core::error::Result<String> {
        if self.segment.is_empty() {
            return Err(crate::core::error::Error::bad_parameter(
                "index",
                &self.written,
                "expected at least one index",
            ));
        }
        Ok(format!("{}/_search", self.segment))
    }
}

fn no_results(parameter: &str, indexes: Option<&Indexes>) -> String {
    let written = indexes.map_or("null", |indexes| &indexes.written);
    format!("There were no results searching the {parameter} parameter [{written}].")
}
