//! Text on its way to a terminal.

use std::borrow::Cow;
use std::io::{ErrorKind, IsTerminal, Write};

use comfy_table::{Attribute, Cell, Color, ContentArrangement, Table, presets};

use crate::views::text::is_unsafe;
pub use crate::views::text::plain_json;

/// Control characters and direction overrides could rewrite the screen, so they are spelled out.
pub fn plain(text: &str) -> Cow<'_, str> {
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

/// Returns plain text on one line, so that it cannot pass for a row or a finding of its own.
pub fn one_line(text: &str) -> String {
    plain(text).replace(['\n', '\t'], " ")
}

/// A reader such as `head` may stop early, which is no failure.
pub fn print(text: &str) -> anyhow::Result<()> {
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

#[derive(Clone, Copy)]
pub enum Paint {
    Plain,
    Bold,
    Dim,
    Good,
    Doubtful,
    Bad,
}

impl Paint {
    fn if_wanted(self) -> Self {
        let refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        if std::io::stdout().is_terminal() && !refused { self } else { Self::Plain }
    }

    pub fn apply(self, text: &str) -> String {
        let code = match self.if_wanted() {
            Self::Plain => return text.to_owned(),
            Self::Bold => "1",
            Self::Dim => "2",
            Self::Good => "1;32",
            Self::Doubtful => "1;33",
            Self::Bad => "1;31",
        };
        format!("\u{1b}[{code}m{text}\u{1b}[0m")
    }

    pub fn cell(self, text: &str) -> Cell {
        let cell = Cell::new(text);
        match self.if_wanted() {
            Self::Plain => cell,
            Self::Bold => cell.add_attribute(Attribute::Bold),
            Self::Dim => cell.add_attribute(Attribute::Dim),
            Self::Good => cell.fg(Color::DarkGreen),
            Self::Doubtful => cell.fg(Color::DarkYellow),
            Self::Bad => cell.fg(Color::DarkRed),
        }
    }
}

/// Each row comes with the paint of its first cell.
pub fn table(columns: &[&str], rows: impl Iterator<Item = (Paint, Vec<String>)>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    table.set_header(columns.iter().map(|title| Paint::Bold.cell(&title.to_uppercase())));
    for (paint, cells) in rows {
        let paints = [paint].into_iter().chain(std::iter::repeat(Paint::Plain));
        table.add_row(cells.iter().zip(paints).map(|(text, paint)| paint.cell(&one_line(text))));
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

pub fn print_notes(notes: &[String]) {
    for note in notes {
        eprintln!("Note: {}", plain(note));
    }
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
