//! Builds processors from their JSON settings, refusing any that could never work.

use serde_json::Value;

use super::condition::Condition;
use super::data::Data;
use super::replacement::Replacement;
use super::{Chain, Processor};
use crate::core::limits::Limits;
use crate::expr::json;
use crate::expr::jsonpath::{Destination, JsonPath};
use crate::expr::pattern::{CompileBudget, Pattern};

const MAX_PROCESSORS: usize = 100;
/// A parsed path or replacement takes up to a hundred times its text.
const PARSED_SIZE_PER_BYTE: usize = 100;

impl Chain {
    /// What the processors compile is taken from `budget`.
    pub fn parse(settings: &Value, limits: &Limits, budget: &mut CompileBudget) -> Result<Self, String> {
        if count(settings) > MAX_PROCESSORS {
            return Err(format!("[output_processors] may hold at most {MAX_PROCESSORS} processors"));
        }
        Builder { limits, budget }.chain(settings)
    }
}

fn count(settings: &Value) -> usize {
    match settings {
        Value::Array(items) => items.iter().map(count).sum(),
        Value::Object(members) => {
            usize::from(members.contains_key("type")) + members.values().map(count).sum::<usize>()
        }
        _ => 0,
    }
}

/// The settings of one processor.
#[derive(Clone, Copy)]
struct Settings<'a>(&'a Value);

impl<'a> Settings<'a> {
    fn optional(self, name: &str) -> Option<&'a Value> {
        self.0.get(name).filter(|value| !value.is_null())
    }

    fn required(self, name: &str) -> Result<&'a Value, String> {
        self.optional(name).ok_or_else(|| format!("[{name}] is required"))
    }

    fn text(self, name: &str, default: &str) -> String {
        self.optional(name).map_or_else(|| default.to_owned(), json::to_text)
    }

    fn flag(self, name: &str, default: bool) -> Result<bool, String> {
        let Some(value) = self.optional(name) else { return Ok(default) };
        json::to_text(value)
            .to_ascii_lowercase()
            .parse()
            .map_err(|_| format!("[{name}] must be true or false"))
    }

    fn list(self, name: &str) -> Result<&'a Vec<Value>, String> {
        self.required(name)?.as_array().ok_or_else(|| format!("[{name}] must be an array"))
    }

    fn default_value(self) -> Option<Data<'static>> {
        self.optional("default").map(Data::of_setting)
    }

    fn groups(self, pattern: &Pattern) -> Result<Vec<usize>, String> {
        let group = |text: &str| {
            text.trim_matches([' ', '"']).parse().ok().filter(|group| *group < pattern.group_count())
        };
        let groups: Option<_> =
            self.text("groups", "1").trim_matches(['[', ']']).split(',').map(group).collect();
        groups.ok_or_else(|| "[groups] must be numbers of groups that the pattern has".to_owned())
    }

    fn openers(self) -> Result<&'static [char], String> {
        match self.text("extract_type", "auto").to_ascii_lowercase().as_str() {
            "auto" => Ok(&['{', '[']),
            "object" => Ok(&['{']),
            "array" => Ok(&['[']),
            _ => Err("[extract_type] must be auto, object or array".to_owned()),
        }
    }
}

struct Builder<'a> {
    limits: &'a Limits,
    budget: &'a mut CompileBudget,
}

impl Builder<'_> {
    fn chain(&mut self, settings: &Value) -> Result<Chain, String> {
        let mut processors = Vec::new();
        for item in settings.as_array().map_or(std::slice::from_ref(settings), Vec::as_slice) {
            let kind = item["type"].as_str().ok_or("Each processor must be an object with a [type]")?;
            match self.processors(&kind.to_ascii_lowercase(), Settings(item)) {
                Ok(Some(built)) => processors.extend(built),
                Ok(None) => return Err(format!("Invalid ML processor type: {kind}")),
                Err(why) => return Err(format!("Invalid [{kind}] processor: {why}")),
            }
        }
        Ok(Chain(processors))
    }

    /// Returns `None` for an unknown type. A removal becomes one processor for each of its paths.
    fn processors(&mut self, kind: &str, settings: Settings) -> Result<Option<Vec<Processor>>, String> {
        let processor = match kind {
            // Upstream's tutorial for gpt-oss names one `path`.
            "remove_jsonpath"
                if settings.optional("paths").is_none() && settings.optional("path").is_some() =>
            {
                Processor::Remove(self.path(settings.required("path")?)?)
            }
            "remove_jsonpath" => {
                let removals =
                    settings.list("paths")?.iter().map(|path| self.path(path).map(Processor::Remove));
                return removals.collect::<Result<_, _>>().map(Some);
            }
            "to_string" => Processor::ToString { escape: settings.flag("escape_json", false)? },
            "regex_replace" => {
                let pattern = self.pattern(settings)?;
                let text = settings.text("replacement", "");
                self.budget.spend(text.matches('$').count() * PARSED_SIZE_PER_BYTE)?;
                let replacement = Replacement::parse(&text, pattern.group_count())?;
                Processor::Replace { pattern, replacement, all: settings.flag("replace_all", true)? }
            }
            "regex_capture" => {
                let pattern = self.pattern(settings)?;
                Processor::Capture { groups: settings.groups(&pattern)?, pattern }
            }
            "jsonpath_filter" => Processor::Filter {
                path: self.path(settings.required("path")?)?,
                default: settings.default_value(),
            },
            "extract_json" => {
                Processor::Extract { openers: settings.openers()?, default: settings.default_value() }
            }
            "set_field" => {
                let to = self.destination(settings.required("path")?)?;
                match (settings.0.get("value"), settings.optional("source_path")) {
                    (Some(value), None) => {
                        Processor::Set { to, from: None, value: Some(Data::of_setting(value)) }
                    }
                    (None, Some(from)) => {
                        Processor::Set { to, from: Some(self.path(from)?), value: settings.default_value() }
                    }
                    _ => return Err("give either [value] or [source_path]".to_owned()),
                }
            }
            "process_and_set" => Processor::ProcessAndSet {
                to: self.destination(settings.required("path")?)?,
                chain: self.chain(settings.required("processors")?)?,
            },
            "for_each" => Processor::ForEach {
                path: self.path(settings.required("path")?)?,
                chain: self.chain(settings.required("processors")?)?,
            },
            "conditional" => self.conditional(settings)?,
            _ => return Ok(None),
        };
        Ok(Some(vec![processor]))
    }

    fn conditional(&mut self, settings: Settings) -> Result<Processor, String> {
        let mut routes = Vec::new();
        for route in settings.list("routes")? {
            for (condition, processors) in route.as_object().ok_or("each route must be an object")? {
                routes.push((Condition::parse(condition, self.budget)?, self.chain(processors)?));
            }
        }
        Ok(Processor::Conditional {
            path: settings.optional("path").map(|path| self.path(path)).transpose()?,
            routes,
            default: settings.optional("default").map(|default| self.chain(default)).transpose()?,
        })
    }

    /// Upstream's dot matches newlines too.
    fn pattern(&mut self, settings: Settings) -> Result<Pattern, String> {
        Pattern::anywhere(&json::to_text(settings.required("pattern")?), "s", self.budget)
    }

    fn path(&mut self, setting: &Value) -> Result<JsonPath, String> {
        self.any_path(setting, JsonPath::parse)
    }

    fn destination(&mut self, setting: &Value) -> Result<Destination, String> {
        self.any_path(setting, Destination::parse)
    }

    fn any_path<T>(
        &mut self,
        setting: &Value,
        parse: fn(&str, &Limits, &mut CompileBudget) -> Result<T, String>,
    ) -> Result<T, String> {
        let text = json::to_text(setting);
        let path = parse(&text, self.limits, self.budget)
            .map_err(|why| format!("the path {setting} cannot be used: {why}"))?;
        self.budget.spend(text.len() * PARSED_SIZE_PER_BYTE)?;
        Ok(path)
    }
}
