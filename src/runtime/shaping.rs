//! What a step does to its tool's output: processors, then a filter, then naming it for the reply.

use serde_json::{Value, json};

use crate::core::error::{Error, Result};
use crate::expr::fields::parse_flag;
use crate::expr::json::{Document, parse_structure};
use crate::expr::jsonpath::JsonPath;
use crate::expr::processors::Chain;
use crate::tools::{Arguments, Content, Entry, is_blank};

/// A setting that cannot be read fails a registration. In a run it is skipped, as upstream skips
/// it, and noted.
type Readable<T> = Option<Result<T>>;

pub struct Shaping {
    processors: Readable<Chain>,
    filter: Readable<JsonPath>,
    as_map: bool,
}

impl Shaping {
    pub fn read(arguments: &Arguments) -> Result<Self> {
        let filter = arguments.filled("output_filter")?.filter(|text| !is_blank(text));
        // Not filled: `${name}` means something else in a regex's replacement, and a value must not become a pattern.
        let processors = arguments.raw("output_processors").filter(|text| !is_blank(text));
        Ok(Self {
            processors: match processors.map(|text| (text, serde_json::from_str::<Value>(text))) {
                Some((_, Ok(settings))) => Some(Ok(Chain::parse(&settings).map_err(Error::invalid)?)),
                Some((text, Err(_))) => {
                    Some(Err(Error::bad_parameter("output_processors", text, "expected a JSON array")))
                }
                None => None,
            },
            filter: filter
                .map(|text| text.parse().map_err(|why| Error::bad_parameter("output_filter", &text, why))),
            as_map: arguments
                .raw("return_data_as_map")
                .filter(|text| !is_blank(text))
                .map_or(Ok(false), parse_flag)?,
        })
    }

    pub fn check(registered: &Arguments) -> Result<()> {
        let known = registered.without(registered.is_template("output_filter").then_some("output_filter"));
        let Self { processors, filter, .. } = Self::read(&known)?;
        processors.transpose().and(filter.transpose()).map(drop)
    }

    /// Returns the step's output as text, and its entries for the reply. A step that runs `alone`
    /// is named `response` and is not filtered.
    pub fn apply(
        self,
        content: Content,
        step: &str,
        alone: bool,
        notes: &mut Vec<String>,
    ) -> Result<(String, Vec<Entry>)> {
        let mut skipped =
            |what, why: &str| notes.push(format!("The {what} of step [{step}] was not applied: {why}"));
        let (mut output, mut own_entries) = match content {
            Content::Text(text) => (text, None),
            Content::Entries(entries) => (Entry::envelope(&entries).to_string(), Some(entries)),
        };
        match self.processors {
            Some(Ok(chain)) => {
                output = chain
                    .run(output)
                    .map_err(|why| Error::invalid(format!("The output_processors failed: {why}")))?;
                own_entries = None;
            }
            Some(Err(error)) => skipped("output_processors", &error.message),
            None => {}
        }
        let output_name = format!("{step}.output");
        let entries = match (self.filter.filter(|_| !alone), own_entries) {
            (Some(filter), _) => {
                match filter.map_err(|error| error.message).and_then(|path| filtered(&output, &path)) {
                    Ok(part) => output = part,
                    Err(why) => skipped("output_filter", &why),
                }
                vec![Entry::text(output_name, &output)]
            }
            (None, Some(entries)) => entries,
            _ if self.as_map && !alone => {
                let parsed = parse_structure(&output);
                vec![Entry::data(
                    output_name,
                    json!({"output": parsed.unwrap_or_else(|| output.as_str().into())}),
                )]
            }
            _ => vec![Entry::text(if alone { "response" } else { step }, &output)],
        };
        Ok((output, entries))
    }
}

/// Of an output with one JSON value on each line, upstream reads the first.
fn filtered(output: &str, path: &JsonPath) -> Result<String, String> {
    let document =
        Document::parse(output).or_else(|_| Document::parse(output.lines().next().unwrap_or_default()));
    let document = document.map_err(|_| "the output is not JSON; give the tool \"format\": \"json\"")?;
    path.select(document.root())
        .map(|selection| selection.to_text(&document))
        .map_err(|miss| miss.to_string())
}
