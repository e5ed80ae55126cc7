//! What a step does to its tool's output: processors, then a filter, then naming it for the reply.

use serde_json::{Value, json};

use crate::core::error::{Error, Result};
use crate::core::gap::Notes;
use crate::expr::json::{Document, parse_structure};
use crate::expr::jsonpath::JsonPath;
use crate::expr::parameters::{is_blank, parse_flag};
use crate::expr::processors::Chain;
use crate::tools::{Arguments, Content, Context, Entry};

/// The parameters that any step takes, to shape its output.
pub const SHAPING_PARAMETERS: [&str; 3] = ["output_processors", "output_filter", "return_data_as_map"];

pub struct StepOutput {
    /// What later steps see as `<name>.output`.
    pub text: String,
    in_reply: InReply,
}

/// How an output appears in a run's reply.
enum InReply {
    Text { name: String },
    Data { name: String },
    Entries(Vec<Entry>),
}

impl StepOutput {
    pub fn plain(name: &str, text: String) -> Self {
        Self { text, in_reply: InReply::Text { name: name.to_owned() } }
    }

    pub fn into_entries(self) -> Vec<Entry> {
        match self.in_reply {
            InReply::Text { name } => vec![Entry::text(name, self.text)],
            InReply::Data { name } => {
                let output = parse_structure(&self.text).unwrap_or_else(|| self.text.into());
                vec![Entry::data(name, json!({"output": output}))]
            }
            InReply::Entries(entries) => entries,
        }
    }
}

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
        // These are not filled, because `${name}` means something else in a regex's replacement, and a value must not become a pattern.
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
        let known = registered.hiding(registered.is_template("output_filter").then_some("output_filter"));
        let Self { processors, filter, .. } = Self::read(&known)?;
        processors.transpose().and(filter.transpose()).map(drop)
    }

    /// A step that runs `alone` is named `response` and is not filtered.
    pub fn apply(
        self,
        content: Content,
        context: &Context,
        alone: bool,
        notes: &mut Notes,
    ) -> Result<StepOutput> {
        let step = context.step;
        let mut skipped =
            |what, why: &str| notes.hint(format!("The {what} of step [{step}] was not applied: {why}"));
        let (mut output, mut own_entries) = match content {
            Content::Text(text) => (text, None),
            Content::Entries(entries) => (context.host.entries_as_text(&entries), Some(entries)),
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
        let name = format!("{step}.output");
        let in_reply = match (self.filter.filter(|_| !alone), own_entries) {
            (Some(filter), _) => {
                match filter.map_err(|error| error.message).and_then(|path| filtered(&output, &path)) {
                    Ok(part) => output = part,
                    Err(why) => skipped("output_filter", &why),
                }
                InReply::Text { name }
            }
            (None, Some(entries)) => InReply::Entries(entries),
            _ if self.as_map && !alone => InReply::Data { name },
            _ => InReply::Text { name: if alone { "response" } else { step }.to_owned() },
        };
        Ok(StepOutput { text: output, in_reply })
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
