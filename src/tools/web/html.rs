//! Reads what a person would see on a page.

use html5gum::{DefaultEmitter, Token, Tokenizer};

/// The text inside these is not shown.
const HIDDEN: [&[u8]; 5] = [b"script", b"style", b"noscript", b"template", b"svg"];
/// These stand within a word as often as between two.
const INLINE: [&[u8]; 8] = [b"a", b"b", b"i", b"em", b"strong", b"span", b"code", b"sub"];

#[derive(Default)]
pub struct Html {
    pub title: String,
    pub text: String,
    /// Each link's classes, and its address.
    pub links: Vec<(String, String)>,
}

impl Html {
    pub fn read(source: &str) -> Self {
        let mut emitter = DefaultEmitter::default();
        emitter.naively_switch_states(true);
        let mut page = Self::default();
        let mut hidden_depth = 0usize;
        let mut is_in_title = false;
        for token in Tokenizer::new_with_emitter(source, emitter).flatten() {
            match token {
                Token::StartTag(tag) => {
                    let attribute = |name: &[u8]| {
                        tag.attributes.get(name).map(|value| String::from_utf8_lossy(value).into_owned())
                    };
                    if let Some(address) = attribute(b"href").filter(|_| **tag.name == *b"a") {
                        page.links.push((attribute(b"class").unwrap_or_default(), address));
                    }
                    is_in_title = **tag.name == *b"title";
                    hidden_depth += usize::from(HIDDEN.contains(&&tag.name[..]) && !tag.self_closing);
                    page.end_word_at(&tag.name);
                }
                Token::EndTag(tag) => {
                    is_in_title = false;
                    hidden_depth = hidden_depth.saturating_sub(usize::from(HIDDEN.contains(&&tag.name[..])));
                    page.end_word_at(&tag.name);
                }
                Token::String(text) if hidden_depth == 0 => {
                    let destination = if is_in_title { &mut page.title } else { &mut page.text };
                    destination.push_str(&String::from_utf8_lossy(&text));
                }
                _ => {}
            }
        }
        Self { title: single_spaced(&page.title), text: single_spaced(&page.text), ..page }
    }

    fn end_word_at(&mut self, tag: &[u8]) {
        if !INLINE.contains(&tag) {
            self.text.push(' ');
        }
    }
}

fn single_spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
