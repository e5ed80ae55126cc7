//! Keeps text from the cluster harmless on its way to a terminal, or to a command that is pasted into one.

/// Control characters and direction overrides could rewrite the screen.
pub fn is_unsafe(letter: char) -> bool {
    (letter.is_control() && !matches!(letter, '\n' | '\t'))
        || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Returns the same JSON, with control characters and direction overrides as escapes.
pub fn plain_json(json: &str) -> String {
    let mut plain = String::with_capacity(json.len());
    for letter in json.chars() {
        if is_unsafe(letter) {
            plain += &format!("\\u{:04x}", u32::from(letter));
        } else {
            plain.push(letter);
        }
    }
    plain
}

/// The commands are meant to be pasted, and whoever made an index or a detector chose the names in them.
pub fn shell_word(text: &str) -> String {
    if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.,:@/".contains(&byte))
    {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 40, ..crate::expr::seeded() })]

        #[test]
        fn a_shell_reads_each_word_back_as_it_was(text in "[ -~é]{0,20}") {
            let script = format!("printf '[%s]' {}", shell_word(&text));
            let printed = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
            prop_assert_eq!(String::from_utf8(printed.stdout).unwrap(), format!("[{text}]"));
        }
    }
}
