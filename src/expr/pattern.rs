//! Users' regular expressions, with look-around, and with bounds on their size and their time.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use fancy_regex::{Expr, Input, Regex, RegexBuilder};

use crate::core::error::{Error, Result, excerpt};
use crate::core::limits;
use crate::core::memory::Charge;
use crate::core::work::{self, Stop};

/// The most that the patterns of one agent, or of one call to a connector, may compile to.
const MAX_COMPILED_SIZE: usize = 64 << 20;
/// A pass of an automaton cannot be stopped. At worst it steps every state at every byte, so the
/// product of the two is limited.
const MAX_STATE_STEPS: u64 = 4_000_000_000;

// These estimates of compiled sizes are in bytes.
const LITERAL_SIZE: usize = 100;
const CLASS_SIZE: usize = 1 << 10;
/// `\w` and `\p{L}` stand for hundreds of ranges of characters.
const UNICODE_CLASS_SIZE: usize = 56 << 10;
/// Each automaton also fills two caches while it searches.
const CACHE_SIZE: usize = 64 << 10;

/// Counts what has been compiled against [`MAX_COMPILED_SIZE`].
#[derive(Default)]
pub struct CompileBudget {
    spent: usize,
    charge: Charge,
    lack_of_memory: Option<Error>,
}

impl CompileBudget {
    pub fn spent(&self) -> usize {
        self.spent
    }

    /// Fails if something was refused for want of memory, which is no fault of its text.
    pub fn require_memory(&self) -> Result<()> {
        self.lack_of_memory.clone().map_or(Ok(()), Err)
    }

    pub fn spend(&mut self, bytes: usize) -> Result<(), String> {
        self.spent = self.spent.saturating_add(bytes);
        if self.spent > MAX_COMPILED_SIZE {
            let most = limits::size(MAX_COMPILED_SIZE);
            return Err(format!(
                r"the patterns and paths would compile to more than {most}. A counted \w is costly: write \w+ or [A-Za-z0-9_]"
            ));
        }
        self.charge.grow_now(self.spent).map_err(|error| self.lack_of_memory.insert(error).message.clone())
    }
}

#[derive(Debug)]
pub struct Pattern {
    regex: Regex,
    states: usize,
}

/// The groups of one match.
pub struct Groups<'a, 't>(&'a fancy_regex::Captures<'a, Haystack<'t>>, &'t str);

impl<'t> Groups<'_, 't> {
    /// Returns where the whole match lies in the text.
    pub fn range(&self) -> std::ops::Range<usize> {
        self.0.get(0).unwrap_or_default()
    }

    pub fn numbered(&self, number: usize) -> Option<&'t str> {
        self.1.get(self.0.get(number)?)
    }

    pub fn named(&self, name: &str) -> Option<&'t str> {
        self.1.get(self.0.name(name)?)
    }
}

impl Pattern {
    /// Compiles a pattern that may match anywhere. `flags` are letters such as `is`.
    pub fn anywhere(source: &str, flags: &str, budget: &mut CompileBudget) -> Result<Self, String> {
        Self::compile(&with_flags(flags, source), budget).map_err(|why| unusable(source, &why))
    }

    /// Compiles a pattern that has to match a whole text.
    pub fn whole(source: &str, flags: &str, budget: &mut CompileBudget) -> Result<Self, String> {
        let anchored = with_flags(flags, &format!(r"\A(?:{source})\z"));
        Self::compile(&anchored, budget).map_err(|why| unusable(source, &why))
    }

    fn compile(source: &str, budget: &mut CompileBudget) -> Result<Self, String> {
        budget.spend(source.len().saturating_mul(LITERAL_SIZE))?;
        let tree = Expr::parse_tree(source).map_err(|error| error.to_string())?;
        if tree.contains_subroutines {
            return Err("a group cannot be called as a subroutine".to_owned());
        }
        let cost = Cost::of(&tree.expr);
        let compiled_size = cost.compiled_size();
        budget.spend(compiled_size)?;
        let compile =
            || RegexBuilder::new(source).delegate_dfa_size_limit(CACHE_SIZE.max(cost.size / 4)).build();
        let regex = work::linear(cost.size, compile).map_err(|error| error.to_string())?;
        Ok(Self { regex, states: cost.states() })
    }

    /// Returns the number of groups, counting the whole match.
    pub fn group_count(&self) -> usize {
        self.regex.captures_len()
    }

    pub fn is_match(&self, text: &str, stop: &Stop) -> Result<bool> {
        self.search(text, stop, |haystack| self.regex.is_match(haystack).map_err(backtracks_too_much))
    }

    /// Calls `visit` with each of the first `most` matches.
    pub fn for_each_match<'t>(
        &self,
        text: &'t str,
        most: usize,
        stop: &'t Stop,
        mut visit: impl FnMut(Groups<'_, 't>) -> Result<()>,
    ) -> Result<()> {
        self.search(text, stop, |haystack| {
            for captures in self.regex.captures_iter(haystack).take(most) {
                visit(Groups(&captures.map_err(backtracks_too_much)?, text))?;
            }
            Ok(())
        })
    }

    fn search<'t, T>(
        &self,
        text: &'t str,
        stop: &'t Stop,
        search: impl FnOnce(&Haystack<'t>) -> Result<T>,
    ) -> Result<T> {
        let state_steps = (self.states as u64).saturating_mul(text.len() as u64);
        if state_steps > MAX_STATE_STEPS {
            let size = limits::size(text.len());
            return Err(Error::invalid(format!("a pattern is too complex for a text of {size}")));
        }
        stop.check_before(state_steps)?;
        catch_unwind(AssertUnwindSafe(|| search(&Haystack { text, stop }))).unwrap_or_else(|_| {
            stop.check()?;
            Err(Error::internal("a pattern could not be run"))
        })
    }
}

fn with_flags(flags: &str, source: &str) -> String {
    if flags.is_empty() { source.to_owned() } else { format!("(?{flags}){source}") }
}

fn unusable(source: &str, why: &str) -> String {
    format!("the pattern [{}] cannot be used: {why}", excerpt(source))
}

fn backtracks_too_much(_: fancy_regex::Error) -> Error {
    Error::invalid("a pattern backtracks too much")
}

/// What a pattern takes once its counted repeats are written out.
#[derive(Default)]
struct Cost {
    size: usize,
    classes: usize,
    literals: usize,
    groups: usize,
    /// Look-around and the like split a pattern into automata, with backtracking between them.
    splits: usize,
}

impl Cost {
    fn of(expression: &Expr) -> Self {
        let mut cost = Self::default();
        cost.add(expression, 1);
        cost
    }

    fn add(&mut self, expression: &Expr, mut copies: usize) {
        let mut size = LITERAL_SIZE;
        match expression {
            Expr::Literal { val, casei } => {
                size = val.len() * if *casei { 4 * LITERAL_SIZE } else { LITERAL_SIZE };
                self.literals = self.literals.saturating_add(copies.saturating_mul(val.len()));
            }
            Expr::Delegate { inner, .. } => {
                size = class_size(inner);
                self.classes = self.classes.saturating_add(copies);
            }
            Expr::Any { .. } => {
                size = CLASS_SIZE;
                self.classes = self.classes.saturating_add(copies);
            }
            Expr::Repeat { lo, hi, .. } => {
                let times = if *hi == usize::MAX { *lo } else { *hi };
                copies = copies.saturating_mul(times.max(1));
            }
            Expr::Group(_) => self.groups += 1,
            Expr::Empty | Expr::Concat(_) | Expr::Alt(_) => {}
            _ => self.splits += 1,
        }
        self.size = self.size.saturating_add(size.saturating_mul(copies));
        for child in expression.children_iter() {
            self.add(child, copies);
        }
    }

    /// A search keeps the bounds of every group for every state.
    fn compiled_size(&self) -> usize {
        let group_bounds = (self.size / 8).saturating_mul(self.groups);
        let caches = (self.splits + 1) * 2 * CACHE_SIZE;
        self.size.saturating_add(group_bounds).saturating_add(caches)
    }

    /// Few of a pattern's literal characters can be matching at the same time.
    fn states(&self) -> usize {
        self.classes.saturating_add(self.literals / 8).max(1)
    }
}

fn class_size(class: &str) -> usize {
    let names = |escapes: &[&str]| escapes.iter().any(|escape| class.contains(escape));
    let base = if names(&[r"\w", r"\W", r"\p", r"\P"]) {
        UNICODE_CLASS_SIZE
    } else if names(&[r"\d", r"\D"]) {
        UNICODE_CLASS_SIZE / 8
    } else {
        CLASS_SIZE
    };
    base + class.len() * LITERAL_SIZE / 4
}

/// The text of a search. The library has no way to stop one, but it asks for the text at nearly every
/// step, and unwinding from there ends the search. This is no panic, and nothing is logged.
struct Haystack<'t> {
    text: &'t str,
    stop: &'t Stop,
}

impl Haystack<'_> {
    fn unless_stopped(&self) -> &str {
        if self.stop.check().is_err() {
            resume_unwind(Box::new(()));
        }
        self.text
    }
}

impl Input for Haystack<'_> {
    type Match<'t>
        = std::ops::Range<usize>
    where
        Self: 't;

    fn len(&self) -> usize {
        self.unless_stopped().len()
    }

    fn as_bytes(&self) -> &[u8] {
        self.unless_stopped().as_bytes()
    }

    fn is_char_boundary(&self, position: usize) -> bool {
        self.text.is_char_boundary(position)
    }

    fn is_ascii(&self) -> bool {
        self.text.is_ascii()
    }

    fn prev_codepoint_ix(&self, position: usize) -> usize {
        self.text.prev_codepoint_ix(position)
    }

    fn make_match(&self, start: usize, end: usize) -> std::ops::Range<usize> {
        start..end
    }

    fn advance_position(&self, position: usize) -> usize {
        self.text.advance_position(position)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::error::Code;

    fn compiled(source: &str) -> Result<Pattern, String> {
        Pattern::anywhere(source, "s", &mut CompileBudget::default())
    }

    #[test]
    fn a_large_pattern_is_refused_before_it_is_compiled() {
        for source in
            [r"\w{1,2000}", "((a{1000}){1000}){1000}", &r"(?=\w{200})".repeat(10), &"(.)".repeat(2000)]
        {
            assert!(compiled(source).unwrap_err().contains("would compile to more than 64 MB"), "{source}");
        }
    }

    #[test]
    fn a_search_that_could_not_be_stopped_in_time_is_refused() {
        let refusal = compiled("[ab]*a[ab]{5000}c").unwrap().is_match(&"a".repeat(1 << 20), &Stop::NEVER);
        assert!(refusal.unwrap_err().message.contains("too complex for a text of 1 MB"));
    }

    #[test]
    fn a_search_is_stopped_from_within() {
        let pattern = compiled("(?<=a)b(?!c)").unwrap();
        assert_eq!(pattern.is_match("ab", &Stop::at_once()).unwrap_err().code, Code::Cancelled);
        assert!(pattern.is_match("ab", &Stop::NEVER).unwrap());
    }
}
