//! `ReadApiTool`: a `DynamicTool` whose request comes with each call, and so may only read.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::core::error::Result;
use crate::tools::output::Output;
use crate::tools::{Arguments, Context, Origin, Typed};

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
    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let literal = |text: String| text.replace("${", "$${");
        let method = if matches!(self.method, Some(Verb::Post)) { "POST" } else { "GET" };
        let parts = [
            ("method", Some(method.to_owned())),
            ("uri", Some(literal(self.uri))),
            ("request_body", self.body.map(literal)),
            ("response_filter", self.filter),
        ];
        let mut request = Arguments::default();
        request.push(
            Origin::Given,
            Cow::Owned(
                parts.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect(),
            ),
        );
        let mut cluster = context.cluster.clone();
        cluster.permit.restrict_to_reads("ReadApiTool only reads");
        super::build(&request)?.run(&Arguments::default(), &Context { cluster: &cluster, ..*context }).await
    }
}
