//! Request URIs with placeholders. A value can fill a path segment or a query value, and no more.

use std::borrow::Cow;
use std::fmt::Display;

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};

use super::template::{FillError, Lookup, Piece, Slot, Template};

/// `,` and `*` stay, so that lists and patterns of indexes work.
const IN_VALUE: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b',').remove(b'*');
/// What an author may leave unescaped although a URI cannot hold it.
const IN_LITERAL: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'\\');

pub fn query_value(value: &str) -> impl Display {
    utf8_percent_encode(value, IN_VALUE)
}

/// Escapes a value that is a whole path segment. `None` if no escaping can make it one.
pub fn segment(value: &str) -> Option<String> {
    (!matches!(value, "" | "." | "..")).then(|| in_path(value))
}

/// OpenSearch picks the route before it decodes the path. With its underscore escaped, a value
/// such as `_flush` is always a name and never a route, while `_all` and `_local` still work.
fn in_path(value: &str) -> String {
    match value.strip_prefix('_') {
        Some(rest) => format!("%5F{}", query_value(rest)),
        None => query_value(value).to_string(),
    }
}

fn is_dot_or_empty(segment: &str) -> bool {
    matches!(segment.to_ascii_lowercase().replace("%2e", ".").as_str(), "" | "." | "..")
}

#[derive(Debug)]
pub struct UriTemplate {
    segments: Vec<Vec<Piece>>,
    query: Vec<Piece>,
}

impl UriTemplate {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let text = text.trim();
        let path = text.split('?').next().unwrap_or_default();
        if text.is_empty() || path.contains("://") || path.starts_with("//") || path.contains('\\') {
            return Err(
                "expected a path on the cluster, such as _cluster/health, without a scheme or a host",
            );
        }
        let mut segments = Vec::new();
        let mut current = Vec::new();
        let mut query: Option<Vec<Piece>> = None;
        for piece in Template::parse_with_bare_names(text.strip_prefix('/').unwrap_or(text)).pieces {
            match (piece, &mut query) {
                (piece, Some(query)) => query.push(piece),
                (Piece::Literal(text), None) => {
                    let (path, rest) =
                        text.split_once('?').map_or((&*text, None), |(path, rest)| (path, Some(rest)));
                    for (position, part) in path.split('/').enumerate() {
                        if position > 0 {
                            segments.push(std::mem::take(&mut current));
                        }
                        current.push(Piece::Literal(part.to_owned()));
                    }
                    query = rest.map(|rest| vec![Piece::Literal(rest.to_owned())]);
                }
                (slot, None) => current.push(slot),
            }
        }
        segments.push(current);
        let climbs = |pieces: &Vec<Piece>| matches!(&pieces[..], [Piece::Literal(text)] if !text.is_empty() && is_dot_or_empty(text));
        if segments.iter().any(climbs) {
            return Err("a path cannot hold the segments . or ..");
        }
        Ok(Self { segments, query: query.unwrap_or_default() })
    }

    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.segments.iter().flatten().chain(&self.query).filter_map(Piece::as_slot)
    }

    /// Returns the path and query, escaped, without a leading slash.
    pub fn fill(&self, lookup: Lookup, size_limit: usize) -> Result<String, FillError> {
        let mut uri = String::new();
        for (position, pieces) in self.segments.iter().enumerate() {
            if position > 0 {
                uri.push('/');
            }
            append(pieces, lookup, size_limit, &mut uri, |slot, value| {
                // A list of names, such as an earlier step gives, means what it does with commas.
                let list = serde_json::from_str::<Vec<String>>(value).ok().map(|names| names.join(","));
                let value = list.as_deref().unwrap_or(value);
                // Empty is refused even beside other text: `logs-${day}*` must not widen to every index.
                let defaulted = value.is_empty() && slot.default.is_some() && has_text(pieces);
                segment(value).or_else(|| defaulted.then(String::new)).ok_or_else(|| {
                    FillError::UnsafeSegment { name: slot.name.clone(), value: value.to_owned() }
                })
            })?;
        }
        if !self.query.is_empty() {
            uri.push('?');
            append(&self.query, lookup, size_limit, &mut uri, |_, value| Ok(query_value(value).to_string()))?;
        }
        Ok(uri)
    }
}

fn has_text(pieces: &[Piece]) -> bool {
    pieces.iter().any(|piece| matches!(piece, Piece::Literal(text) if !is_dot_or_empty(text)))
}

fn append(
    pieces: &[Piece],
    lookup: Lookup,
    size_limit: usize,
    uri: &mut String,
    escape: impl Fn(&Slot, &str) -> Result<String, FillError>,
) -> Result<(), FillError> {
    for piece in pieces {
        match piece {
            Piece::Literal(text) => uri.extend(utf8_percent_encode(text, IN_LITERAL)),
            Piece::Slot(slot) => {
                let value = lookup(slot)?.or_else(|| slot.default.clone().map(Cow::Owned));
                uri.push_str(&escape(slot, &value.ok_or_else(|| FillError::Unfilled(slot.name.clone()))?)?);
            }
        }
        if uri.len() > size_limit {
            return Err(FillError::TooLarge(size_limit));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use percent_encoding::percent_decode_str;
    use proptest::prelude::*;
    use url::Url;

    use super::*;

    fn fill(template: &str, value: &str) -> Result<String, FillError> {
        UriTemplate::parse(template)
            .unwrap()
            .fill(&|slot| Ok((slot.name == "v").then(|| value.into())), 1 << 20)
    }

    #[test]
    fn values_are_escaped_for_their_place() {
        assert_eq!(
            fill("/${v}/_search?q=${parameters.v}", "a/b?c&d").unwrap(),
            "a%2Fb%3Fc%26d/_search?q=a%2Fb%3Fc%26d"
        );
        assert_eq!(fill("${v}/_count", "logs-*,web").unwrap(), "logs-*,web/_count");
        assert_eq!(fill("/logs/${v}", "_flush").unwrap(), "logs/%5Fflush");
        assert_eq!(fill("_cat/${w:-indices}/logs${w:-}?h=a b#", "").unwrap(), "_cat/indices/logs?h=a%20b%23");
        assert_eq!(fill("/", "").unwrap(), "");
    }

    #[test]
    fn values_that_would_move_or_widen_the_path_are_refused() {
        for value in ["", ".", ".."] {
            for template in ["/${v}/_search", "logs-${v}*", "${v}${v}"] {
                assert!(
                    matches!(fill(template, value), Err(FillError::UnsafeSegment { .. })),
                    "{template} {value}"
                );
            }
        }
        assert!(fill("/${w:-}/_search", "").is_err());
    }

    #[test]
    fn a_uri_cannot_name_a_host_or_climb() {
        for uri in ["http://other/x", "//other/x", "\\\\other", "/a/../b", "%2E%2e/b", " "] {
            assert!(UriTemplate::parse(uri).is_err(), "{uri}");
        }
        assert!(UriTemplate::parse("_search?q=url:http://a").is_ok());
    }

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn a_value_arrives_whole_and_nothing_else_changes(value in r"([/?#&=%+.\\@:_ \r\n]|\PC){1,10}") {
            prop_assume!(value != "." && value != "..");
            let uri = fill("/${v}/_search?a=${v}&b=1", &value).unwrap();
            let url = Url::parse(&format!("http://cluster/{uri}")).unwrap();
            let segments: Vec<_> =
                url.path_segments().unwrap().map(|part| percent_decode_str(part).decode_utf8().unwrap()).collect();
            prop_assert_eq!(url.host_str(), Some("cluster"));
            prop_assert_eq!(segments, [value.as_str(), "_search"]);
            prop_assert_eq!(url.query_pairs().collect::<Vec<_>>(), [("a".into(), value.into()), ("b".into(), "1".into())]);
        }
    }
}
