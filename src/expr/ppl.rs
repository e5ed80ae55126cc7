//! Just enough of PPL's syntax to tell its commands apart, and whether they only read.

use std::sync::LazyLock;

use regex::Regex;

/// A command that is not listed may write: later releases add `outputlookup` and `collect`, and `ml` can train a model.
const READING_COMMANDS: &str = "addcoltotals addtotals append appendcol appendpipe bin chart dedup describe eval \
    eventstats expand fields fillnull flatten grok head join lookup multisearch mvcombine mvexpand parse patterns rare \
    regex rename replace reverse rex search sort source spath stats streamstats table timechart top transpose trendline where";
/// A subsearch in brackets may start with a field's name, so only these are refused there.
const WRITING_COMMANDS: [&str; 3] = ["outputlookup", "collect", "ml"];

/// Returns the commands between a query's outermost pipes. Fails unless all of them, and all inside them, only read.
pub fn reading_commands(query: &str) -> Result<Vec<&str>, String> {
    let mut commands = Vec::new();
    let mut start = 0;
    let mut depth = 0usize;
    let mut quote = None;
    let mut letters = query.char_indices();
    if !["source", "search", "describe", "index"].contains(&first_word(query).as_str()) {
        return Err("it does not start with source=, search or describe".to_owned());
    }
    while let Some((position, letter)) = letters.next() {
        let rest = &query[position + letter.len_utf8()..];
        match (quote, letter) {
            (Some(_), '\\') => _ = letters.next(),
            (Some(opening), _) if opening == letter => quote = None,
            (Some(_), _) => {}
            (None, '\'' | '"' | '`') => quote = Some(letter),
            // A quote inside a comment would hide the commands after it.
            (None, '/') if rest.starts_with(['/', '*']) => return Err("it has a comment".to_owned()),
            (None, ';') if !rest.trim().is_empty() => return Err("it has more than one statement".to_owned()),
            (None, '[') if WRITING_COMMANDS.contains(&first_word(rest).as_str()) => {
                return Err(may_write(rest));
            }
            (None, '[') => depth += 1,
            (None, ']') => depth = depth.saturating_sub(1),
            (None, '|') if !READING_COMMANDS.split(' ').any(|known| known == first_word(rest)) => {
                return Err(may_write(rest));
            }
            (None, '|') if depth == 0 => {
                commands.push(query[start..position].trim());
                start = position + 1;
            }
            (None, _) => {}
        }
    }
    if quote.is_some() {
        return Err("a quote is not closed".to_owned());
    }
    commands.push(query[start..].trim());
    Ok(commands)
}

/// Returns the indexes that a query reads: at its start, in its subsearches, and by `join` and `lookup`.
pub fn sources(query: &str) -> Vec<&str> {
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`|[^|\[\]])+"#)
            .expect("a fixed pattern")
    });
    let mut names = Vec::new();
    for command in COMMAND.find_iter(query) {
        let text = command.as_str().trim();
        let words: Vec<_> = text.split_whitespace().collect();
        let listed = match (first_word(text).as_str(), &words[..]) {
            _ if command.start() == 0 || query[..command.start()].ends_with('[') => searched_by(text),
            ("lookup", [_, table, ..]) => table,
            ("join", _) if query[command.end()..].starts_with('[') => "",
            ("join", [.., table, keyword, _alias]) if keyword.eq_ignore_ascii_case("as") => table,
            ("join", [_, .., table]) => table,
            _ => "",
        };
        names.extend(listed.split(',').map(|name| name.trim().trim_matches(['`', '"', '\''])));
    }
    names.retain(|name| !name.is_empty());
    names
}

/// Returns the indexes that a search's first command lists, with commas between them.
fn searched_by(command: &str) -> &str {
    static SOURCES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)(?:^describe\s|(?:^|\s)(?:source|index)\s*=)\s*((?:[^\s,]+\s*,\s*)*[^\s,]+)")
            .expect("a fixed pattern")
    });
    SOURCES.captures(command).map_or("", |found| found.extract::<1>().1[0])
}

/// Returns the name that a command starts with, in lower case.
pub fn first_word(command: &str) -> String {
    let is_in_word = |letter: &char| letter.is_ascii_alphanumeric() || *letter == '_';
    command.trim_start().chars().take_while(is_in_word).take(40).collect::<String>().to_ascii_lowercase()
}

/// Returns a field's or an index's name as PPL takes it, unless it holds what cannot be quoted.
pub fn quoted_name(name: &str) -> Option<String> {
    (!name.is_empty() && !name.contains(['`', '\\'])).then(|| format!("`{name}`"))
}

fn may_write(command: &str) -> String {
    format!("the command [{}] is not one that is known only to read", first_word(command))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn only_the_outermost_pipes_part_commands() {
        let query =
            r#"source=logs | where a = 'x|y\'|' and b in [ source=other | fields b ] | STATS count()"#;
        let expected =
            ["source=logs", r#"where a = 'x|y\'|' and b in [ source=other | fields b ]"#, "STATS count()"];
        assert_eq!(reading_commands(query).unwrap(), expected);
    }

    #[test]
    fn what_may_write_is_refused_wherever_it_stands() {
        for query in [
            "source=logs | outputlookup copy",
            "source=logs | appendpipe [ Collect index=copy ]",
            "source=logs | where a in [ source=b | ml action='train' ]",
            "source=logs /* ' */ | outputlookup copy /* ' */",
            "DELETE FROM logs",
        ] {
            assert!(reading_commands(query).is_err(), "{query}");
        }
    }

    #[test]
    fn the_sources_are_read_without_their_quotes() {
        for (command, expected) in [
            ("source=logs-*", &["logs-*"][..]),
            ("search SOURCE = `.own` , logs level='x'", &[".own", "logs"]),
            ("search datasource=1 index='a,b'", &["a", "b"]),
            ("describe logs", &["logs"]),
            ("source=a | where source = 'b' | append [ source=c ]", &["a", "c"]),
            (r#"source=a | where m = '[index=b]' | parse m "\[x source=.*""#, &["a"]),
            ("source=a | lookup b host | join on l.h = r.h c | JOIN h d as r", &["a", "b", "c", "d"]),
            ("source=a | join on l.h = r.h [ source=b ] as r", &["a", "b"]),
            ("search", &[]),
        ] {
            assert_eq!(sources(command), expected, "{command}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(15), ..ProptestConfig::default() })]

        #[test]
        fn a_quoted_name_stays_within_its_command(name in r#"[a-zé |'"`\\/*;\[\]]{1,12}"#) {
            if let Some(quoted) = quoted_name(&name) {
                let reading = format!("source={quoted} | head 1");
                let writing = format!("{reading} | collect index=a");
                prop_assert_eq!(reading_commands(&reading).unwrap().len(), 2);
                prop_assert!(reading_commands(&writing).is_err());
            }
        }
    }
}
