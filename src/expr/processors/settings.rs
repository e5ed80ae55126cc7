//! Builds processors from their JSON settings, refusing any that could never work.

use std::str::FromStr;

use serde_json::Value;

use super::condition::Condition;
use super::pattern::Pattern;
use super::{Chain, Processor};
use crate::expr::json;

const MAX_PROCESSORS: usize = 100;

impl Chain {
    pub fn parse(settings: &Value) -> Result<Self, String> {
        if count(settings) > MAX_PROCESSORS {
            return Err(format!("[output_processors] may hold at most {MAX_PROCESSORS} processors"));
        }
        chain(settings)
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

fn chain(settings: &Value) -> Result<Chain, String> {
    let items = settings.as_array().map_or(std::slice::from_ref(settings), Vec::as_slice);
    items.iter().map(processor).collect::<Result<_, _>>().map(Chain)
}

fn processor(settings: &Value) -> Result<Processor, String> {
    let kind = settings["type"].as_str().ok_or("Each processor must be an object with a [type]")?;
    match build(&kind.to_ascii_lowercase(), Settings(settings)) {
        Ok(Some(processor)) => Ok(processor),
        Ok(None) => Err(format!("Invalid ML processor type: {kind}")),
        Err(why) => Err(format!("Invalid [{kind}] processor: {why}")),
    }
}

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

    fn flag(self, name: &str, default: &str) -> Result<bool, String> {
        self.text(name, default)
            .to_ascii_lowercase()
            .parse()
            .map_err(|_| format!("[{name}] must be true or false"))
    }

    fn list(self, name: &str) -> Result<&'a Vec<Value>, String> {
        self.required(name)?.as_array().ok_or_else(|| format!("[{name}] must be an array"))
    }

    fn pattern(self) -> Result<Pattern, String> {
        Pattern::new(&json::to_text(self.required("pattern")?))
    }
}

fn path<T: FromStr<Err = String>>(value: &Value) -> Result<T, String> {
    json::to_text(value).parse().map_err(|why| format!("the path {value} cannot be used: {why}"))
}

fn build(kind: &str, settings: Settings) -> Result<Option<Processor>, String> {
    let default = settings.optional("default");
    Ok(Some(match kind {
        "to_string" => Processor::ToString { escape: settings.flag("escape_json", "false")? },
        "regex_replace" => {
            let pattern = settings.pattern()?;
            let replacement = pattern.replacement(&settings.text("replacement", ""))?;
            Processor::Replace { pattern, replacement, all: settings.flag("replace_all", "true")? }
        }
        "regex_capture" => {
            let pattern = settings.pattern()?;
            let group = |text: &str| {
                text.trim_matches([' ', '"']).parse().ok().filter(|group| *group < pattern.group_count())
            };
            let groups = settings
                .text("groups", "1")
                .trim_matches(['[', ']'])
                .split(',')
                .map(group)
                .collect::<Option<_>>();
            Processor::Capture {
                groups: groups.ok_or("[groups] must be numbers of groups that the pattern has")?,
                pattern,
            }
        }
        "jsonpath_filter" => {
            Processor::Filter { path: path(settings.required("path")?)?, default: default.cloned() }
        }
        "extract_json" => Processor::Extract {
            openers: match settings.text("extract_type", "auto").to_ascii_lowercase().as_str() {
                "auto" => &['{', '['],
                "object" => &['{'],
                "array" => &['['],
                _ => return Err("[extract_type] must be auto, object or array".to_owned()),
            },
            default: default.cloned(),
        },
        "remove_jsonpath" => {
            Processor::Remove(settings.list("paths")?.iter().map(path).collect::<Result<_, _>>()?)
        }
        "set_field" => {
            let to = path(settings.required("path")?)?;
            match (settings.0.get("value"), settings.optional("source_path")) {
                (Some(value), None) => Processor::Set { to, from: None, value: Some(value.clone()) },
                (None, Some(from)) => Processor::Set { to, from: Some(path(from)?), value: default.cloned() },
                _ => return Err("give either [value] or [source_path]".to_owned()),
            }
        }
        "process_and_set" => Processor::ProcessAndSet {
            to: path(settings.required("path")?)?,
            chain: chain(settings.required("processors")?)?,
        },
        "for_each" => Processor::ForEach {
            path: path(settings.required("path")?)?,
            chain: chain(settings.required("processors")?)?,
        },
        "conditional" => {
            let mut routes = Vec::new();
            for route in settings.list("routes")? {
                for (condition, processors) in route.as_object().ok_or("each route must be an object")? {
                    routes.push((Condition::parse(condition)?, chain(processors)?));
                }
            }
            Processor::Conditional {
                path: settings.optional("path").map(path).transpose()?,
                routes,
                default: default.map(chain).transpose()?,
            }
        }
        _ => return Ok(None),
    }))
}
