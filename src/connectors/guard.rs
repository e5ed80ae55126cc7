//! What a model's guard is shown of a request or a reply: the text as its reader will get it,
//! whatever the spelling or the pieces in which it travels.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use indexmap::{IndexMap, IndexSet};
use regex::{Captures, Regex};
use serde_json::Value;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::connector::Action;
use super::payload::Payload;
use crate::cluster::Session;
use crate::core::error::Result;
use crate::core::memory::{COPIES, Charge};
use crate::core::work;
use crate::llm;

/// A body may hold a message that is JSON, with a tool's arguments as JSON, which hold a query as JSON.
const DEEPEST_ESCAPING: usize = 5;
/// Providers give a model's words under these names, often in several parts or events.
const NAMES_OF_WORDS: &str = "text|content|response|answer|output|generated_text|completion|outputText|token|delta|arguments|partial_json|thinking|reasoning|reasoning_content";

#[derive(Clone, Copy)]
pub enum Side {
    Input,
    Output,
}

/// Judges what goes to a model and what comes back.
#[async_trait]
pub trait Guard: Sync {
    fn checks(&self, side: Side) -> bool;

    /// An error refuses the call.
    async fn check(&self, side: Side, passage: &Passage, session: &Session) -> Result<()>;
}

/// Whose call it is, and what judges it.
#[derive(Clone, Copy)]
pub struct CallContext<'a> {
    /// This holds the permit, and runs the scripts.
    pub session: &'a Session,
    pub guard: Option<&'a dyn Guard>,
}

impl CallContext<'_> {
    pub(super) fn checks(&self, side: Side) -> bool {
        self.guard.is_some_and(|guard| guard.checks(side))
    }

    /// The passage is made only if a guard wants it.
    pub(super) async fn check(&self, side: Side, passage: impl FnOnce() -> Result<Passage>) -> Result<()> {
        let Some(guard) = self.guard.filter(|guard| guard.checks(side)) else { return Ok(()) };
        guard.check(side, &passage()?, self.session).await
    }
}

/// A request or a reply, as a guard sees it.
pub struct Passage {
    /// The ways in which it can be read. A pattern or a stop word refuses it if it is in any of them.
    pub readings: Arc<[String]>,
    /// The one text that a judge is asked about, unless no judge is to be asked.
    pub for_judge: Option<String>,
    _charge: Charge,
}

impl Passage {
    pub(super) fn of_request(body: &str, action: &Action, payload: &Payload) -> Result<Self> {
        let in_url = payload.values_in(&action.url)?;
        work::linear(body.len(), || {
            let for_judge = match payload.lone_question(action) {
                Some(question) => question.to_owned(),
                None => [&in_url[..], &[plain(body)]].concat().join("\n"),
            };
            Self::new([body.to_owned(), joined_words(body)].into_iter().chain(in_url), Some(for_judge))
        })
    }

    /// `reply` is what was read from `body`.
    pub(super) fn of_reply(body: &str, reply: &Value) -> Result<Self> {
        work::linear(body.len(), || {
            let words = joined_words(body);
            let mut for_judge = plain(&reply.to_string());
            let plain_words = plain(&words);
            if !for_judge.contains(&plain_words) {
                for_judge += &format!("\n{plain_words}");
            }
            let answer = llm::text_of(reply);
            let final_answer = llm::text::read(&answer.as_str().into()).text;
            Self::new([body.to_owned(), words, answer, final_answer], Some(for_judge))
        })
    }

    /// A judge is not asked about a failure, which would double the calls while a provider is down.
    pub(super) fn of_error(message: &str) -> Result<Self> {
        Self::new([message.to_owned()], None)
    }

    pub(super) fn without_judge(self) -> Self {
        Self { for_judge: None, ..self }
    }

    fn new(texts: impl IntoIterator<Item = String>, for_judge: Option<String>) -> Result<Self> {
        let mut charge = Charge::default();
        let mut readings = IndexSet::new();
        for reading in texts.into_iter().filter(|text| !text.is_empty()).flat_map(at_every_depth) {
            charge.grow_now(reading.len() * COPIES)?;
            // A letter and its accent look the same whether they come as one character or as two.
            if !is_nfc(&reading) {
                charge.grow_now(reading.len() * COPIES)?;
                readings.insert(reading.nfc().collect());
            }
            readings.insert(reading);
        }
        Ok(Self { readings: readings.into_iter().collect(), for_judge, _charge: charge })
    }
}

/// Returns a text as it is, and after each further reading of its escapes.
fn at_every_depth(text: String) -> impl Iterator<Item = String> {
    let deeper = |text: &String| match unescaped(text) {
        Cow::Owned(deeper) if deeper != *text => Some(deeper),
        _ => None,
    };
    std::iter::successors(Some(text), deeper).take(DEEPEST_ESCAPING + 1)
}

fn plain(text: &str) -> String {
    at_every_depth(text.to_owned()).last().unwrap_or_default()
}

/// Reads JSON's escapes wherever they stand, because a model's JSON may be broken or have prose around it.
fn unescaped(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}|\\u[[:xdigit:]]{4}|\\["\\/bfnrt]"#)
            .expect("a fixed pattern")
    });
    // Half of a surrogate pair stands for no character, and stays as it is.
    ESCAPE.replace_all(text, |escape: &Captures| {
        serde_json::from_str(&format!("\"{}\"", &escape[0])).unwrap_or_else(|_| escape[0].to_owned())
    })
}

/// Puts the pieces of each kind of words together, one kind to a line. They keep their escapes.
fn joined_words(body: &str) -> String {
    const STRING: &str = r#""(?:[^"\\]|\\.)*""#;
    static PIECE: LazyLock<Regex> = LazyLock::new(|| Regex::new(STRING).expect("a fixed pattern"));
    static MEMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(r#""({NAMES_OF_WORDS})"\s*:\s*({STRING}|\[(?:\s*{STRING}\s*,?)+)"#))
            .expect("a fixed pattern")
    });
    let mut by_name: IndexMap<&str, String> = IndexMap::new();
    for (_, [name, value]) in MEMBER.captures_iter(body).map(|member| member.extract()) {
        for piece in PIECE.find_iter(value) {
            by_name.entry(name).or_default().push_str(&value[piece.start() + 1..piece.end() - 1]);
        }
    }
    by_name.into_values().collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    /// Writes a JSON string with every character escaped.
    fn in_escapes(text: &str) -> String {
        format!("\"{}\"", text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect::<String>())
    }

    fn is_read_in(body: &str, text: &str) -> bool {
        let reply = serde_json::from_str(body).unwrap_or_else(|_| Value::from(body));
        Passage::of_reply(body, &reply).unwrap().readings.iter().any(|reading| reading.contains(text))
    }

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn a_text_is_read_at_any_depth_and_in_any_spelling(text in r#"(\PC|["\\\n]|\\u00fc){1,12}"#, depth in 0..4) {
            let mut body = format!(r#"{{"said": {}}}"#, in_escapes(&text));
            for _ in 0..depth {
                body = json!({"inner": format!("Here it is: {body}")}).to_string();
            }
            prop_assert!(is_read_in(&body, &text), "{}", body);
        }

        #[test]
        fn a_text_is_read_across_its_pieces(pieces in prop::collection::vec(r#"(\PC|["\\\n]){1,4}"#, 1..6)) {
            let events: String = pieces.iter().map(|piece| format!("data: {}\n\n", json!({"id": "a", "content": piece}))).collect();
            let parts = json!({"content": pieces.iter().map(|piece| json!({"type": "text", "text": piece})).collect::<Value>()});
            prop_assert!(is_read_in(&events, &pieces.concat()) && is_read_in(&parts.to_string(), &pieces.concat()));
            let list = json!({"output": pieces}).to_string();
            prop_assert!(is_read_in(&list, &pieces.concat()));
        }
    }
}
