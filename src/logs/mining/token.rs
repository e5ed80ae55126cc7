//! The parts that a line is cut into.

pub const VARIABLE: &str = "<*>";

/// How readily a token becomes a variable when other lines have something else in its place.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// It is a key, or says how something went. It always stays.
    Fixed,
    /// It reads as part of a sentence. It goes only as an odd one among names, such as a user called `alfred`.
    Prose,
    /// Nothing is known about it. It goes once enough different words take its place.
    Word,
    /// It looks like a name, or stands where values do. Half as many different ones are enough.
    Value,
    /// It is a number, an ID, an address, a path or a date, or has been found to vary.
    Variable,
}

#[derive(Debug, Clone)]
pub struct Token {
    /// The spaces and punctuation before it. They are shown, but lines are compared without them.
    pub before: String,
    pub role: Role,
    /// What a pattern shows. For a variable this keeps what may be common to all lines, as in `db-<*>` or `<*> ms`.
    pub text: String,
    /// What a pattern shows for a variable whose `text` is not common to all lines.
    pub bare: String,
}

impl Token {
    pub fn word(before: &str, role: Role, text: &str) -> Self {
        Self { before: before.to_owned(), role, text: text.to_owned(), bare: VARIABLE.to_owned() }
    }

    pub fn is_variable(&self) -> bool {
        self.role == Role::Variable
    }

    /// Returns what two tokens have to share to count as the same.
    pub fn identity(&self) -> &str {
        if self.is_variable() { VARIABLE } else { &self.text }
    }

    /// Widens this token so that it stands for `other` too.
    pub fn cover(&mut self, other: &Self) {
        if self.text == other.text {
            self.role = self.role.min(other.role);
            return;
        }
        self.role = Role::Variable;
        if other.bare.len() < self.bare.len() {
            self.bare.clone_from(&other.bare);
        }
        self.text.clone_from(&self.bare);
    }
}

/// Makes one variable of each run of them, so that lists and dates of any length compare as equal.
pub fn join_variables(tokens: Vec<Token>) -> Vec<Token> {
    let mut joined: Vec<Token> = Vec::with_capacity(tokens.len());
    for token in tokens {
        let Some(run) = joined.last_mut().filter(|last| last.is_variable() && token.is_variable()) else {
            joined.push(token);
            continue;
        };
        // Brackets and quotes are kept, because their other halves may lie outside the run.
        if token.before.contains(['(', ')', '[', ']', '{', '}', '<', '>', '"', '\'']) {
            run.text = [&*run.text, &token.before, &token.text].concat();
            run.bare = [&*run.bare, &token.before, &token.bare].concat();
        } else if run.text != token.text {
            run.text.clone_from(&run.bare);
        }
    }
    joined
}
