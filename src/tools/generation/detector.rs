//! `CreateAnomalyDetectorTool`, which suggests a detector's features and creates nothing.

use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::drafting::{Check, Checked, Drafter, refused};
use super::target::Target;
use crate::cluster::Request;
use crate::core::effect::Effect;
use crate::core::error::{Code, Error, Result, excerpt};
use crate::core::gap::{Gap, Notes};
use crate::core::id::new_id;
use crate::logs::DATE_TYPES;
use crate::tools::indexes::Indexes;
use crate::tools::{Arguments, Context, OpenEnded, Output};

const PROMPT: &str = "Suggest an anomaly detector for the index ${indexInfo.indexName}, which has these fields:\n\
${indexInfo.indexMapping}\nChoose up to three fields to aggregate, each with one of sum, avg, min, max and count. A field that is \
not numeric can only be counted. Choose one keyword or ip field to split by, or none. Reply in exactly this form:\n\
{category_field=host|aggregation_field=bytes,status|aggregation_method=sum,count}";
const CATEGORY_TYPES: &[&str] = &["keyword", "constant_keyword", "wildcard", "ip"];
const NUMBER_TYPES: &[&str] =
    &["long", "integer", "short", "byte", "double", "float", "half_float", "scaled_float", "unsigned_long"];
const METHODS: [&str; 5] = ["sum", "avg", "min", "max", "count"];

/// Has a model suggest an anomaly detector's features for an index, and checks them. Nothing is created.
#[derive(Deserialize, JsonSchema)]
pub struct SuggestDetector {
    /// Required. A name or a pattern that does not start with a dot. A bare name in `input` does too.
    index: Option<Indexes>,
    /// Required. The model that writes.
    model_id: Option<String>,
    /// `CLAUDE` or `OPENAI`. Both get the same prompt.
    model_type: Option<String>,
}

impl OpenEnded for SuggestDetector {
    const EFFECT: Effect = Effect::CallsOutside;
    const INPUTS: &[&str] = &["index"];

    async fn run(self, arguments: &Arguments<'_>, context: &Context<'_>) -> Result<Output> {
        let model_id = self.model_id.ok_or_else(|| Error::invalid("model_id cannot be empty."))?;
        if let Some(other) =
            self.model_type.filter(|name| !["claude", "openai"].contains(&name.to_ascii_lowercase().as_str()))
        {
            return Err(Error::invalid(format!("Unsupported model_type: {}", excerpt(&other))));
        }
        let bare_input = || Indexes::try_from(arguments.raw("input")?.to_owned()).ok();
        let indexes = self
            .index
            .or_else(bare_input)
            .ok_or_else(|| Error::invalid("Please provide index name, in [index]."))?;
        if indexes.may_be_internal() {
            return Err(Error::bad_parameter(
                "index",
                &indexes.written,
                "a name that starts with a dot may be a system index",
            ));
        }
        let target = match Target::open(context.cluster, &indexes).await {
            Err(error) if error.code == Code::IndexMissing => {
                return Err(Error::invalid(format!("The index doesn't exist: {error}")));
            }
            target => target?,
        };
        let index = target.mappings().await?.keys().next().cloned().unwrap_or_default();
        if target.fields.of_type(DATE_TYPES).is_empty() {
            return Err(Error::invalid(format!(
                "The index {index} doesn't have date type fields, cannot create an anomaly detector for it."
            )));
        }
        let mut lines = Vec::new();
        for field_type in CATEGORY_TYPES.iter().chain(NUMBER_TYPES) {
            lines.extend(
                target
                    .fields
                    .of_type(&[field_type])
                    .into_iter()
                    .map(|name| format!("- {name}: {field_type}")),
            );
        }
        let mut drafter = Drafter::new(&model_id, arguments, context);
        drafter.tell("indexInfo.indexName", &index);
        drafter.tell("indexInfo.indexMapping", target.fit(&lines.join("\n")));
        drafter.set_template("prompt", arguments.raw("prompt").unwrap_or(PROMPT));
        Ok(drafter.draft("prompt", &DetectorCheck { target: &target, index: &index }).await?.into_output())
    }
}

struct DetectorCheck<'a> {
    target: &'a Target<'a>,
    index: &'a str,
}

impl Check for DetectorCheck<'_> {
    async fn check(&self, reply: &str) -> Result<Checked> {
        let [categories, fields, methods] = suggestion_in(reply)?;
        for field in &categories {
            self.require_type(field, CATEGORY_TYPES, "A category_field is a keyword or an ip")?;
        }
        if fields.is_empty() || fields.len() != methods.len() {
            return Err(refused(
                "There has to be at least one aggregation_field, and one aggregation_method for each.",
            ));
        }
        let mut features = Map::new();
        for (number, (field, method)) in fields.iter().zip(&methods).enumerate() {
            if !METHODS.contains(&method.as_str()) {
                return Err(refused(format!(
                    "An aggregation_method is one of {}, and not [{}].",
                    METHODS.join(", "),
                    excerpt(method)
                )));
            }
            if method != "count" {
                self.require_type(
                    field,
                    NUMBER_TYPES,
                    &format!("The method {method} needs a numeric field"),
                )?;
            }
            features.insert(
                format!("feature_{number}"),
                json!({method.replace("count", "value_count"): {"field": field}}),
            );
        }
        let mut notes = Notes::default();
        let mut aggregations = features.clone();
        for (number, field) in categories.iter().enumerate() {
            aggregations.insert(format!("category_{number}"), json!({"value_count": {"field": field}}));
        }
        let mut checks =
            self.target.check_search(&json!({"size": 0, "aggs": aggregations}), &mut notes).await?;
        let dates = self.target.fields.of_type(DATE_TYPES);
        match self.validate(&categories, features, dates.first().copied().unwrap_or_default()).await {
            Ok(()) => checks.push("the Anomaly Detection plugin accepts it".to_owned()),
            Err(problem) if problem.code == Code::DraftRefused => return Err(problem),
            Err(error) if error.code == Code::RouteAbsent => {
                notes.hint("The cluster has no Anomaly Detection plugin to check it too.")
            }
            Err(error) => {
                notes.gap(Gap::Unchecked(format!("The Anomaly Detection plugin could not check it: {error}")))
            }
        }
        let data = json!({
            "index": self.index,
            "categoryField": categories.join(","),
            "aggregationField": fields.join(","),
            "aggregationMethod": methods.join(","),
            "dateFields": dates.join(","),
        });
        Ok(Checked { text: data.to_string(), data, checks, notes })
    }
}

impl DetectorCheck<'_> {
    fn require_type(&self, field: &str, types: &[&str], rule: &str) -> Result<()> {
        self.target.require_field(field)?;
        if self.target.fields.has_type(field, types) {
            return Ok(());
        }
        Err(refused(format!("{rule}, and [{}] is not.", excerpt(field))))
    }

    /// The plugin answers with an object of the detector's faults, by the member that has each.
    async fn validate(
        &self,
        categories: &[String],
        features: Map<String, Value>,
        time_field: &str,
    ) -> Result<()> {
        let feature = |(name, aggregation): (String, Value)| json!({"feature_name": name, "feature_enabled": true, "aggregation_query": {name.clone(): aggregation}});
        let mut detector = json!({
            "name": format!("draft-{}", new_id()),
            "time_field": time_field,
            "indices": [self.index],
            "feature_attributes": features.into_iter().map(feature).collect::<Value>(),
            "detection_interval": {"period": {"interval": 10, "unit": "Minutes"}},
        });
        if !categories.is_empty() {
            detector["category_field"] = categories.into();
        }
        let request = Request::post("_plugins/_anomaly_detection/detectors/_validate", &detector);
        let verdict: Value = self.target.session.fetch(request).await?;
        let mut faults = verdict["detector"].as_object().into_iter().flatten();
        match faults.next() {
            None => Ok(()),
            Some((member, fault)) => Err(refused(format!(
                "The Anomaly Detection plugin refuses its {member}: {}",
                fault["message"]
            ))),
        }
    }
}

/// Returns the categories, the fields and the methods.
fn suggestion_in(reply: &str) -> Result<[Vec<String>; 3]> {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"\{\s*category_field=([^|]*)\|\s*aggregation_field=([^|]*)\|\s*aggregation_method=([^}]*)\}",
        )
        .expect("a fixed pattern")
    });
    let Some(found) = FORM.captures(reply) else {
        let message = "The inference result from remote endpoint is not valid, cannot extract the key information from the result.";
        return Err(if reply.contains('{') { refused(message) } else { Error::internal(message) });
    };
    let names = |listed: &str| {
        let bare = listed.split(',').map(|name| name.trim().trim_matches(['"', '\'']).to_owned());
        bare.filter(|name| !name.is_empty()).collect()
    };
    Ok(found.extract().1.map(names))
}
