//! `ReadApiTool`: a `DynamicTool` whose request comes with each call, and so may only read.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::tools::output::Output;
use crate::tools::{Arguments, Context, Typed};

/// Reads any cluster API, such as `_cat/nodes?format=json`. `filter` is a JSONPath. Writes are refused.
#[derive(Deserialize, JsonSchema)]
pub struct ReadApi {
    /// The path and query.
    uri: String,
    /// Default `GET`.
    method: Option<Verb>,
    /// JSON, or NDJSON for `_msearch`.
    body: Option<String>,
    /// A JSONPath that picks part of the reply.
    filter: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum Verb {
    Get,
    Post,
}

impl Typed for ReadApi {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let literal = |text: String| text.replace("${", "$${");
        let method = if matches!(self.method, Some(Verb::Post)) { "POST" } else { "GET" };
        let parts = [
            ("method", Some(method.to_owned())),
            ("uri", Some(literal(self.uri))),
            ("request_body", self.body.map(literal)),
            ("response_filter", self.filter),
        ];
        let given = parts.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
        let request = Arguments::of_values(given, context.limits().template_size);
        super::build(&request, context.limits())?.run(&request, context).await
    }
}
