//! Puts a streamed reply together into the reply that the provider would have sent whole.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Interface, items};

pub struct Assembly {
    interface: Interface,
    text: String,
    /// OpenAI's tool calls or Anthropic's blocks, by index, each with the JSON of its arguments so far.
    parts: BTreeMap<u64, (Value, String)>,
    stop: Option<String>,
    usage: Value,
}

impl Interface {
    /// Changes a request's body to ask for a stream. `None` if replies only come whole.
    pub fn start_stream(self, body: &mut Value) -> Option<Assembly> {
        let members = body.as_object_mut().filter(|_| matches!(self, Self::OpenAi | Self::Anthropic))?;
        members.insert("stream".to_owned(), true.into());
        members.extend(
            (self == Self::OpenAi).then(|| ("stream_options".to_owned(), json!({"include_usage": true}))),
        );
        Some(Assembly {
            interface: self,
            text: String::new(),
            parts: BTreeMap::new(),
            stop: None,
            usage: json!({}),
        })
    }
}

impl Assembly {
    /// Returns the words that the chunk adds to the answer.
    pub fn add<'a>(&mut self, chunk: &'a Value) -> Option<&'a str> {
        for (name, count) in
            [&chunk["usage"], &chunk["message"]["usage"]].into_iter().filter_map(Value::as_object).flatten()
        {
            self.usage[name] = count.clone();
        }
        let stop = chunk["choices"][0]["finish_reason"].as_str().or(chunk["delta"]["stop_reason"].as_str());
        self.stop = stop.map(str::to_owned).or(self.stop.take());
        if self.interface == Interface::OpenAi {
            self.add_delta(&chunk["choices"][0]["delta"])
        } else {
            self.add_event(chunk)
        }
        .filter(|words| !words.is_empty())
    }

    fn add_delta<'a>(&mut self, delta: &'a Value) -> Option<&'a str> {
        for piece in items(&delta["tool_calls"]) {
            // Some servers send each call whole, without an index.
            let index = piece["index"].as_u64().unwrap_or(self.parts.len() as u64);
            let first = || {
                (
                    json!({"id": piece["id"], "type": "function", "function": {"name": piece["function"]["name"]}}),
                    String::new(),
                )
            };
            self.parts.entry(index).or_insert_with(first).1.extend(piece["function"]["arguments"].as_str());
        }
        delta["content"].as_str().inspect(|words| self.text.push_str(words))
    }

    fn add_event<'a>(&mut self, event: &'a Value) -> Option<&'a str> {
        let (index, delta) = (event["index"].as_u64()?, &event["delta"]);
        if event["content_block"].is_object() {
            self.parts.insert(index, (event["content_block"].clone(), String::new()));
        }
        let (block, arguments) = self.parts.get_mut(&index)?;
        arguments.extend(delta["partial_json"].as_str());
        for member in ["text", "thinking", "signature"] {
            match (block.get_mut(member), delta[member].as_str()) {
                (Some(Value::String(so_far)), Some(more)) => so_far.push_str(more),
                (_, Some(first)) => block[member] = first.into(),
                _ => {}
            }
        }
        delta["text"].as_str()
    }

    /// `None` if the stream never said that the reply had ended.
    pub fn finish(self) -> Option<Value> {
        let stop = self.stop?;
        let whole = self.parts.into_values().map(|(mut part, arguments)| {
            match self.interface {
                Interface::OpenAi => part["function"]["arguments"] = arguments.into(),
                _ if !arguments.is_empty() => {
                    part["input"] = serde_json::from_str(&arguments).unwrap_or(arguments.into())
                }
                _ => {}
            }
            part
        });
        let parts: Vec<_> = whole.collect();
        if self.interface == Interface::Anthropic {
            return Some(json!({"content": parts, "stop_reason": stop, "usage": self.usage}));
        }
        let mut message = json!({"role": "assistant", "content": self.text});
        if !parts.is_empty() {
            message["tool_calls"] = parts.into();
        }
        Some(json!({"choices": [{"finish_reason": stop, "message": message}], "usage": self.usage}))
    }
}
