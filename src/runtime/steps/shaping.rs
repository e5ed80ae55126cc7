//! What a step does to its tool's output: processors, then a filter, then naming it for the reply.

use std::sync::Arc;

use crate::core::error::{Error, Result};
use crate::core::gap::Notes;
use crate::core::limits::Limits;
use crate::core::work::{self, Stop};
use crate::expr::json::{Printer, RawJson, Style, parse_tree};
use crate::expr::jsonpath::{JsonPath, Miss};
use crate::expr::parameters::{is_blank, parse_flag};
use crate::expr::pattern::CompileBudget;
use crate::expr::processors::Chain;
use crate::tools::{Arguments, Content, Context, Entry, Statements};

/// The parameters that any step takes, to shape its output.
pub const SHAPING_PARAMETERS: [&str; 3] = ["output_processors", "output_filter", "return_data_as_map"];

pub struct StepOutput {
    /// What later steps see as `<name>.output`.
    pub text: String,
    /// What the tool found, in a few words, if a model called it.
    pub gist: Option<String>,
    /// The same output as sentences, if a model called a summary.
    pub statements: Option<Box<Statements>>,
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
        Self { text, gist: None, statements: None, in_reply: InReply::Text { name: name.to_owned() } }
    }

    pub fn into_entries(self) -> Vec<Entry> {
        match self.in_reply {
            InReply::Text { name } => vec![Entry::text(name, self.text)],
            InReply::Data { name } => {
                vec![Entry::raw_data(name, work::linear(self.text.len(), || as_map(&self.text)))]
            }
            InReply::Entries(entries) => entries,
        }
    }
}

/// Returns the data that `return_data_as_map` asks for.
fn as_map(output: &str) -> String {
    let mut out = Printer::unlimited(Style::SOURCE, output.len());
    out.push(r#"{"output":"#);
    out.push_structure_or_string(output);
    out.push("}");
    out.into_text()
}

/// A setting that cannot be read fails a registration. In a run it is skipped, as upstream skips
/// it, and noted.
type Setting<T> = Option<Result<T>>;

pub struct Shaping {
    processors: Setting<Chain>,
    filter: Setting<JsonPath>,
    as_map: bool,
}

impl Shaping {
    /// What the processors and the filter compile to is taken from `budget`.
    pub fn read(arguments: &Arguments, limits: &Limits, budget: &mut CompileBudget) -> Result<Self> {
        let given = |name| arguments.raw(name).filter(|text| !is_blank(text));
        let mut processors = None;
        // These are not filled, because `${name}` means something else in a regex's replacement, and
        // a value must not become a pattern.
        if let Some(text) = given("output_processors") {
            processors = Some(match parse_tree(text)? {
                Some(settings) => {
                    let chain = Chain::parse(&settings, limits, budget);
                    budget.require_memory()?;
                    Ok(chain.map_err(Error::invalid)?)
                }
                None => Err(Error::bad_parameter("output_processors", text, "expected a JSON array")),
            });
        }
        let mut filter = None;
        if let Some(text) = arguments.filled("output_filter")?.filter(|text| !is_blank(text)) {
            let path = JsonPath::parse(&text, limits, budget);
            budget.require_memory()?;
            filter = Some(path.map_err(|why| Error::bad_parameter("output_filter", &text, why)));
        }
        Ok(Self { processors, filter, as_map: given("return_data_as_map").map_or(Ok(false), parse_flag)? })
    }

    pub fn check(registered: &Arguments, limits: &Limits, budget: &mut CompileBudget) -> Result<()> {
        let known = registered.hiding(registered.is_template("output_filter").then_some("output_filter"));
        let Self { processors, filter, .. } = Self::read(&known, limits, budget)?;
        processors.transpose().and(filter.transpose()).map(drop)
    }

    /// A step that runs `alone` is named `response` and is not filtered.
    pub async fn apply(
        self,
        content: Content,
        context: &Context<'_>,
        alone: bool,
        notes: &mut Notes,
    ) -> Result<StepOutput> {
        let step = context.step;
        let limits = *context.limits();
        let mut note_skipped =
            |what, why: &str| notes.hint(format!("The {what} of step [{step}] was not applied: {why}"));
        let (mut output, mut own_entries) = match content {
            Content::Text(text) => (text, None),
            Content::Entries(entries) => (context.host.entries_as_text(&entries), Some(entries)),
        };
        match self.processors {
            Some(Ok(chain)) => {
                own_entries = None;
                let processed =
                    work::run_unless_quick(output.len(), move |stop| chain.run(&output, &limits, stop));
                output = Box::pin(processed)
                    .await
                    .map_err(|error| error.during("The output_processors failed"))?;
            }
            Some(Err(error)) => note_skipped("output_processors", &error.message),
            None => {}
        }
        let name = format!("{step}.output");
        let in_reply = match (self.filter.filter(|_| !alone), own_entries) {
            (Some(Ok(path)), _) => {
                let whole = Arc::new(output);
                let input = whole.clone();
                let filtered =
                    work::run_unless_quick(whole.len(), move |stop| filter(&input, &path, &limits, stop));
                output = Box::pin(filtered).await?.unwrap_or_else(|why| {
                    note_skipped("output_filter", &why);
                    Arc::unwrap_or_clone(whole)
                });
                InReply::Text { name }
            }
            (Some(Err(error)), _) => {
                note_skipped("output_filter", &error.message);
                InReply::Text { name }
            }
            (None, Some(entries)) => InReply::Entries(entries),
            _ if self.as_map && !alone => InReply::Data { name },
            _ => InReply::Text { name: if alone { "response" } else { step }.to_owned() },
        };
        Ok(StepOutput { text: output, gist: None, statements: None, in_reply })
    }
}

/// Returns what the path selects, or why the filter is skipped.
fn filter(output: &str, path: &JsonPath, limits: &Limits, stop: &Stop) -> Result<Result<String, String>> {
    // Of an output with one JSON value on each line, upstream reads the first.
    let Some(root) = RawJson::parse(output).or_else(|| RawJson::parse(output.lines().next()?)) else {
        return Ok(Err(r#"the output is not JSON; give the tool "format": "json""#.to_owned()));
    };
    match path.select(root, limits, stop) {
        Ok(selection) => Ok(Ok(selection.into_text())),
        Err(Miss::Aborted(error)) => Err(error.during("The output_filter cannot be applied")),
        Err(miss) => Ok(Err(miss.to_string())),
    }
}
