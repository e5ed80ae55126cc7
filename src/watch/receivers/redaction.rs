//! Quotes a receiver's reply without the secret URL, which error pages tend to repeat.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use crate::core::error::excerpt;

/// A shorter part of the URL is hidden only as a whole word, because it may be inside any word by chance.
const DISTINCTIVE_LENGTH: usize = 5;

/// Returns the reply on one line, with `*` for each word that is part of the URL or of its login.
pub fn quote(reply: &str, url: &Url) -> String {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
    let address = &url[Position::BeforeUsername..];
    let login = format!("{}:{}", decoded(url.username()), decoded(url.password().unwrap_or_default()));
    let spellings =
        format!("{address} {} {}", decoded(address), BASE64_STANDARD.encode(login)).to_lowercase();
    let secrets: Vec<_> = spellings.split(is_separator).filter(|word| !word.is_empty()).collect();

    let mut quoted = String::new();
    for piece in reply.split_inclusive(is_separator) {
        let word = piece.trim_end_matches(is_separator);
        let lowercase = word.to_lowercase();
        let is_in_word = |secret: &&str| {
            *secret == lowercase || (secret.len() >= DISTINCTIVE_LENGTH && lowercase.contains(secret))
        };
        quoted += if secrets.iter().any(is_in_word) { "*" } else { word };
        quoted += &piece[word.len()..];
    }
    excerpt(super::notice::one_line(&quoted).trim()).into_owned()
}

fn is_separator(letter: char) -> bool {
    !letter.is_alphanumeric()
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn the_reason_is_kept_and_no_spelling_of_the_url(token in "[A-Z0-9]{6,24}", password in "[A-Z0-9]{6,12}") {
            let url: Url = format!("https://me:{password}@hooks.example/services/{token}?key={token}").parse().unwrap();
            let header = BASE64_STANDARD.encode(format!("me:{password}"));
            let encoded = utf8_percent_encode(url.as_str(), NON_ALPHANUMERIC).to_string();
            for echo in [url.to_string(), url.as_str().replace('/', "\\/"), encoded, format!("Basic {header}")] {
                let quoted = quote(&format!("invalid_payload\n{echo}"), &url);
                prop_assert!(quoted.starts_with("invalid_payload "), "{quoted}");
                prop_assert!([&token, &password, &header].iter().all(|secret| !quoted.contains(*secret)), "{quoted}");
            }
        }
    }
}
