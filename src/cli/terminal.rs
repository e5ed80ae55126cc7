//! Text on its way to a terminal.

use std::borrow::Cow;

/// Control characters and direction overrides could rewrite the screen, so they are spelled out.
pub fn plain(text: &str) -> Cow<'_, str> {
    let is_unsafe = |letter: char| {
        (letter.is_control() && !matches!(letter, '\n' | '\t'))
            || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.replace("\r\n", "\n")
        .chars()
        .map(
            |letter| if is_unsafe(letter) { letter.escape_unicode().to_string() } else { letter.to_string() },
        )
        .collect()
}

pub fn print_notes(notes: &[String]) {
    notes
        .iter()
        .collect::<indexmap::IndexSet<_>>()
        .iter()
        .for_each(|note| eprintln!("Note: {}", plain(note)));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
    #![proptest_config(crate::expr::seeded())]

    #[test]
    fn nothing_but_text_reaches_the_terminal(text in "[\\x00-\\xa0a-z\u{202e}]{0,40}") {
        let shown = super::plain(&text);
        prop_assert!(shown.chars().all(|letter| !letter.is_control() || "\n\t".contains(letter)));
        prop_assert!(!shown.contains('\u{202e}'), "a direction override");
    }
    }
}
