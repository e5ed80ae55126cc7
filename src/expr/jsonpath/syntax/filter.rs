//! Reads the test inside `[?(...)]`.

use std::cmp::Ordering::{Equal, Greater, Less};

use super::Parser;
use crate::expr::json::{RawJson, quote};
use crate::expr::jsonpath::Ending;
use crate::expr::jsonpath::function::Function;
use crate::expr::jsonpath::segment::Segment;
use crate::expr::jsonpath::segment::{Operand, Predicate};
use crate::expr::pattern::Pattern;

impl Parser<'_> {
    pub(super) fn filter(&mut self) -> Result<Predicate, String> {
        if self.is_in_filter {
            return Err("a filter inside a filter is not supported".to_owned());
        }
        self.is_in_filter = true;
        let predicate = self.alternatives(0)?;
        self.is_in_filter = false;
        Ok(predicate)
    }

    /// `&&` binds tighter than `||`.
    fn alternatives(&mut self, depth: usize) -> Result<Predicate, String> {
        if depth > self.max_depth {
            return Err(format!("a filter may nest at most {} deep (--max-depth)", self.max_depth));
        }
        let mut alternatives = Vec::new();
        loop {
            let mut terms = vec![self.term(depth)?];
            while self.cursor.eat_spaced("&&") {
                terms.push(self.term(depth)?);
            }
            alternatives.push(joined(terms, Predicate::All));
            if !self.cursor.eat_spaced("||") {
                return Ok(joined(alternatives, Predicate::Any));
            }
        }
    }

    fn term(&mut self, depth: usize) -> Result<Predicate, String> {
        let is_negated = self.cursor.eat_spaced("!");
        let predicate = if self.cursor.eat_spaced("(") {
            let inner = self.alternatives(depth + 1)?;
            self.cursor.expect(")")?;
            inner
        } else {
            self.comparison()?
        };
        Ok(if is_negated { not(predicate) } else { predicate })
    }

    fn comparison(&mut self) -> Result<Predicate, String> {
        let left = self.any_operand()?;
        let symbols = ["===", "!==", "==", "!=", "<=", ">=", "=~", "<", ">"];
        let operator = match symbols.into_iter().find(|symbol| self.cursor.eat_spaced(symbol)) {
            Some(symbol) => symbol.to_owned(),
            None => self.cursor.take_until(|character| !character.is_ascii_alphabetic()).to_ascii_lowercase(),
        };
        let left = match left {
            Operand::Path(segments) if operator.is_empty() => return Ok(Predicate::Exists(segments)),
            other => single(other)?,
        };
        Ok(match operator.as_str() {
            "==" => Predicate::In(left, vec![self.operand()?]),
            "!=" => not(Predicate::In(left, vec![self.operand()?])),
            "===" => Predicate::Identical(left, self.operand()?),
            "!==" => not(Predicate::Identical(left, self.operand()?)),
            "<" => Predicate::Compares(left, &[Less], self.operand()?),
            "<=" => Predicate::Compares(left, &[Less, Equal], self.operand()?),
            ">" => Predicate::Compares(left, &[Greater], self.operand()?),
            ">=" => Predicate::Compares(left, &[Greater, Equal], self.operand()?),
            "=~" => Predicate::Matches(left, Box::new(self.pattern()?)),
            "in" => Predicate::In(left, self.list()?),
            "nin" => not(Predicate::In(left, self.list()?)),
            "size" => Predicate::HasLength(left, Equal, self.operand()?),
            "contains" if matches!(left, Operand::Path(_)) => match self.operand()? {
                part @ Operand::Literal(_) => Predicate::Contains(left, part),
                _ => return Err("contains takes a literal".to_owned()),
            },
            "empty" => {
                let order = match self.operand()? {
                    Operand::Literal(word) if word == "true" => Equal,
                    Operand::Literal(word) if word == "false" => Greater,
                    _ => return Err("empty takes true or false".to_owned()),
                };
                Predicate::HasLength(left, order, Operand::Literal("0".to_owned()))
            }
            _ => {
                return Err(format!(
                    "cannot use the operator [{operator}] here; the operators are == != < <= > >= =~ in nin contains size empty"
                ));
            }
        })
    }

    fn operand(&mut self) -> Result<Operand, String> {
        single(self.any_operand()?)
    }

    /// Reads an operand, whose path may lead to many values.
    fn any_operand(&mut self) -> Result<Operand, String> {
        if self.cursor.eat_spaced("@") {
            return match self.segments()? {
                (segments, Ending::Nodes) => Ok(Operand::Path(segments)),
                (segments, Ending::Function(Function::Length)) => Ok(Operand::Length(segments)),
                _ => Err("inside a filter, a path may end only in length()".to_owned()),
            };
        }
        if let Some(text) = self.cursor.string()? {
            return Ok(Operand::Literal(quote(&text)));
        }
        let expected = self.cursor.unexpected("@, a quoted string, a number, true, false or null");
        let word = self
            .cursor
            .take_until(|character| !character.is_ascii_alphanumeric() && !"+-.".contains(character));
        RawJson::parse(word).map(|_| Operand::Literal(word.to_owned())).ok_or(expected)
    }

    fn list(&mut self) -> Result<Vec<Operand>, String> {
        self.cursor.expect("[")?;
        let mut choices = vec![self.operand()?];
        while self.cursor.eat_spaced(",") {
            choices.push(self.operand()?);
        }
        self.cursor.expect("]")?;
        Ok(choices)
    }

    fn pattern(&mut self) -> Result<Pattern, String> {
        self.cursor.expect("/")?;
        let source = self.cursor.delimited("/")?;
        let flags = self.cursor.take_until(|character| !character.is_ascii_alphabetic());
        if !flags.chars().all(|flag| "ims".contains(flag)) {
            return Err(format!("cannot use the flags [{flags}]; the flags are i, m and s"));
        }
        // With `R`, a dot stops at a carriage return too, as it does in Java.
        Pattern::whole(source, &format!("R{flags}"), self.budget)
    }
}

fn single(operand: Operand) -> Result<Operand, String> {
    match &operand {
        Operand::Path(segments) | Operand::Length(segments) if !segments.iter().all(Segment::is_definite) => {
            Err("a comparison needs a path to a single value".to_owned())
        }
        _ => Ok(operand),
    }
}

fn not(predicate: Predicate) -> Predicate {
    Predicate::Not(Box::new(predicate))
}

fn joined(mut predicates: Vec<Predicate>, join: fn(Vec<Predicate>) -> Predicate) -> Predicate {
    if predicates.len() == 1 { predicates.remove(0) } else { join(predicates) }
}
