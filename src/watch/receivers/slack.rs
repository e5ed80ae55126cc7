//! Messages for a Slack incoming webhook. They have no formatting at all, so no name can turn into any.

use serde_json::{Value, json};

use super::links::Links;
use super::notice::{Notice, one_line};
use crate::history::Event;
use crate::time::span;
use crate::triage::words::count;

/// Slack splits a text of more than 4,000 characters into several messages.
const LONGEST_TEXT: usize = 3800;
/// Slack's look-alikes notify a whole channel on these, even in plain text.
const BROADCASTS: [&str; 4] = ["channel", "here", "everyone", "all"];

pub fn message(cluster: &str, notices: &[Notice], links: &Links) -> Value {
    let mut lines = match notices {
        [only] if only.event == Event::Closed => vec![headline(cluster, only)],
        [only] => {
            [vec![headline(cluster, only)], only.details(), vec![format!("Incident: {}", only.incident())]]
                .concat()
        }
        _ => {
            let title = format!("{} at once on {cluster}:", count(notices.len(), "incident"));
            [title].into_iter().chain(notices.iter().map(|notice| headline(cluster, notice))).collect()
        }
    };
    let link = match notices {
        [only] => links.finding(cluster, only),
        _ => links.overview(cluster),
    };
    let Some(link) = link else { return text(&lines) };
    // The link comes second, so that it survives a cut.
    lines.insert(1, link.clone());
    let mut message = text(&lines);
    // With formatting off, Slack does not make a link of a URL in the text.
    message["attachments"] = json!([{"title": "Open in the console", "title_link": link, "fallback": link}]);
    message
}

fn headline(cluster: &str, notice: &Notice) -> String {
    let summary = &notice.finding.summary;
    let severity = notice.finding.severity.word().to_uppercase();
    let since = notice.opened.to_the_second();
    match notice.event {
        Event::Opened => format!("{severity} on {cluster}, since {since} UTC: {summary}"),
        Event::Changed if notice.caveat.is_some() => {
            format!("STILL {severity} on {cluster}, since {since} UTC: {summary}")
        }
        Event::Changed => format!("WORSE, {severity} on {cluster}, since {since} UTC: {summary}"),
        Event::Closed => {
            let length = span(notice.not_before.unwrap_or(notice.at).millis() - notice.opened.millis());
            let caveat = notice.caveat.as_ref().map_or(String::new(), |caveat| format!(". {caveat}"));
            match notice.uncertain_time() {
                Some(time) => {
                    format!("ENDED on {cluster}, {time}, after at least {length}: {summary}{caveat}")
                }
                None => format!("ENDED on {cluster}, after {length}: {summary}{caveat}"),
            }
        }
    }
}

pub fn text(lines: &[String]) -> Value {
    let mut text = String::new();
    for (position, line) in lines.iter().enumerate() {
        let line = escaped(line);
        // A request that is cut short could do harm, so a line is left out whole.
        if position > 0 && text.len() + line.len() > LONGEST_TEXT {
            text += &format!("... and {}. See masthand history.", count(lines.len() - position, "more line"));
            break;
        }
        text += &line;
        text.push('\n');
    }
    json!({"text": text.trim_end(), "mrkdwn": false, "parse": "none", "unfurl_links": false, "unfurl_media": false})
}

/// Mentions and links are written between `<` and `>`.
fn escaped(line: &str) -> String {
    let line = one_line(line);
    let mut text = String::new();
    for (position, letter) in line.char_indices() {
        let is_broadcast = |word: &&str| {
            line[position + 1..].get(..word.len()).is_some_and(|next| next.eq_ignore_ascii_case(word))
        };
        match letter {
            '&' => text.push_str("&amp;"),
            '<' => text.push_str("&lt;"),
            '>' => text.push_str("&gt;"),
            '@' if BROADCASTS.iter().any(is_broadcast) => text.push_str("@\u{200b}"),
            _ => text.push(letter),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn no_text_can_mention_link_or_start_a_line(line in "(<!channel>|<@U1>|@Here|@all|<http://a\\|b>|&lt;|\n|é|[ -~]){0,12}") {
            let text = escaped(&line);
            prop_assert!(!text.contains(['<', '>', '\n']), "{text}");
            prop_assert!(!text.to_lowercase().contains("@here") && !text.contains("@all"), "{text}");
            let read_back = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").replace('\u{200b}', "");
            prop_assert_eq!(read_back, line.replace('\n', " "));
        }
    }
}
