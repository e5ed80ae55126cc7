//! Lines that are known to be one event.

use super::token::Token;

pub struct Template {
    pub tokens: Vec<Token>,
    /// The punctuation after the last token.
    pub after: String,
    /// The positions of its lines among all that are mined.
    pub lines: Vec<usize>,
}

impl Template {
    /// Returns what two templates have to share to count as the same.
    pub fn identity(&self) -> Vec<String> {
        self.tokens.iter().map(|token| token.identity().to_owned()).collect()
    }

    /// Commas become spaces, as they do upstream.
    pub fn pattern(&self) -> String {
        let mut pattern = String::new();
        for token in &self.tokens {
            pattern.push_str(&token.before);
            pattern.push_str(&token.text);
        }
        pattern.push_str(&self.after);
        pattern.replace(',', " ").split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Takes in a template with as many tokens. Wherever the two differ, this one gets a variable.
    pub fn absorb(&mut self, mut other: Self) {
        // The plainer punctuation is kept, so that the result does not depend on which came first.
        if other.punctuation() < self.punctuation() {
            std::mem::swap(self, &mut other);
        }
        for (own, theirs) in self.tokens.iter_mut().zip(&other.tokens) {
            own.cover(theirs);
        }
        if self.lines.len() < other.lines.len() {
            std::mem::swap(&mut self.lines, &mut other.lines);
        }
        self.lines.append(&mut other.lines);
    }

    fn punctuation(&self) -> (usize, Vec<&str>) {
        let mut marks: Vec<&str> =
            self.tokens.iter().flat_map(|token| [&*token.before, &token.bare]).collect();
        marks.push(&self.after);
        (marks.iter().map(|mark| mark.len()).sum(), marks)
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.tokens.iter().filter(|token| !token.is_variable()).map(Token::identity)
    }
}
