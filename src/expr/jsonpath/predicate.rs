//! Translates the test inside `[?(...)]` from Jayway to RFC 9535.

use serde_json::Value;

use super::Ending;
use super::function::Function;
use super::syntax::{Cursor, Segment, segments};
use crate::core::limits;
use crate::expr::json::quote;

enum Operand {
    /// An RFC query, and whether it gives a single value that can be compared.
    Query(String, bool),
    Length(String),
    Literal(Value),
}

pub fn translate(cursor: &mut Cursor) -> Result<String, String> {
    Translator { cursor }.any(0)
}

struct Translator<'c, 'a> {
    cursor: &'c mut Cursor<'a>,
}

impl Translator<'_, '_> {
    /// Both dialects bind `&&` tighter than `||`, so the operators carry over as they stand.
    fn any(&mut self, depth: usize) -> Result<String, String> {
        if depth > limits::get().depth {
            return Err(format!("a filter may nest at most {} deep (--max-depth)", limits::get().depth));
        }
        let mut test = self.term(depth)?;
        while let Some(operator) = ["&&", "||"].into_iter().find(|operator| self.cursor.eat_spaced(operator))
        {
            test = format!("{test} {operator} {}", self.term(depth)?);
        }
        Ok(test)
    }

    fn term(&mut self, depth: usize) -> Result<String, String> {
        let not = if self.cursor.eat_spaced("!") { "!" } else { "" };
        let test = if self.cursor.eat_spaced("(") {
            let inner = self.any(depth + 1)?;
            self.cursor.expect(")")?;
            inner
        } else {
            self.comparison()?
        };
        Ok(format!("{not}({test})"))
    }

    fn comparison(&mut self) -> Result<String, String> {
        let left = self.operand()?;
        let symbols = ["===", "!==", "==", "!=", "<=", ">=", "=~", "<", ">"];
        let operator = match symbols.into_iter().find(|symbol| self.cursor.eat_spaced(symbol)) {
            Some(symbol) => symbol.to_owned(),
            None => self.cursor.take_until(|character| !character.is_ascii_alphabetic()).to_ascii_lowercase(),
        };
        Ok(match (operator.as_str(), &left) {
            ("", Operand::Query(query, _)) => query.clone(),
            ("==", _) => equals(&left, &self.operand()?)?,
            ("!=", _) => format!("!({})", equals(&left, &self.operand()?)?),
            ("===" | "!==", _) => {
                format!("{} {} {}", left.value()?, &operator[..2], self.operand()?.value()?)
            }
            ("<" | "<=" | ">" | ">=", _) => {
                format!("{} {operator} {}", left.value()?, self.operand()?.value()?)
            }
            ("=~", _) => format!("match({}, {})", left.value()?, quote(&self.regex()?)),
            ("in", _) => self.membership(&left)?,
            ("nin", _) => format!("!({})", self.membership(&left)?),
            ("contains", Operand::Query(query, true)) => contains(query, &self.operand()?)?,
            ("size", _) => format!("length({}) == {}", left.value()?, self.operand()?.value()?),
            ("empty", _) => match self.operand()? {
                Operand::Literal(Value::Bool(empty)) => {
                    format!("length({}) {} 0", left.value()?, if empty { "==" } else { ">" })
                }
                _ => return Err("empty takes true or false".to_owned()),
            },
            _ => {
                return Err(format!(
                    "cannot use the operator [{operator}] here; the operators are == != < <= > >= =~ in nin contains size empty"
                ));
            }
        })
    }

    fn operand(&mut self) -> Result<Operand, String> {
        if self.cursor.eat_spaced("@") {
            let (segments, ending) = segments(self.cursor, true)?;
            let single = segments.iter().all(|segment| matches!(segment, Segment::Definite(_)));
            let query = format!("@{}", segments.iter().map(Segment::as_rfc).collect::<String>());
            return match ending {
                Ending::Nodes => Ok(Operand::Query(query, single)),
                Ending::Function(Function::Length) if single => Ok(Operand::Length(query)),
                _ => Err("inside a filter, a path may end only in length()".to_owned()),
            };
        }
        if let Some(text) = self.cursor.string()? {
            return Ok(Operand::Literal(text.into()));
        }
        let expected = self.cursor.unexpected("@, a quoted string, a number, true, false or null");
        let word = self
            .cursor
            .take_until(|character| !character.is_ascii_alphanumeric() && !"+-.".contains(character));
        serde_json::from_str(word).map(Operand::Literal).map_err(|_| expected)
    }

    fn membership(&mut self, left: &Operand) -> Result<String, String> {
        self.cursor.expect("[")?;
        let mut choices = vec![equals(left, &self.operand()?)?];
        while self.cursor.eat_spaced(",") {
            choices.push(equals(left, &self.operand()?)?);
        }
        self.cursor.expect("]")?;
        Ok(choices.join(" || "))
    }

    fn regex(&mut self) -> Result<String, String> {
        self.cursor.expect("/")?;
        let pattern = self.cursor.delimited("/")?;
        let pattern = match self.cursor.take_until(|character| !character.is_ascii_alphabetic()) {
            "" => pattern.to_owned(),
            flags if flags.chars().all(|flag| "ims".contains(flag)) => format!("(?{flags}){pattern}"),
            flags => return Err(format!("cannot use the flags [{flags}]; the flags are i, m and s")),
        };
        // The RFC function would take a broken pattern for one that matches nothing.
        regex::Regex::new(&pattern).map_err(|error| format!("cannot use the pattern: {error}"))?;
        Ok(pattern)
    }
}

impl Operand {
    fn value(&self) -> Result<String, String> {
        match self {
            Self::Query(query, true) => Ok(query.clone()),
            Self::Query(..) => Err("a comparison needs a path to a single value".to_owned()),
            Self::Length(query) => Ok(format!("length({query})")),
            Self::Literal(value) => Ok(value.to_string()),
        }
    }

    /// Jayway equates `10` and `"10"`, which matters because `_cat` APIs quote their numbers.
    fn twin(&self) -> Option<String> {
        match self {
            Self::Literal(Value::Number(number)) => Some(quote(&number.to_string())),
            Self::Literal(Value::String(text)) => {
                text.parse::<serde_json::Number>().ok().map(|number| number.to_string())
            }
            _ => None,
        }
    }
}

fn equals(left: &Operand, right: &Operand) -> Result<String, String> {
    let (a, b) = (left.value()?, right.value()?);
    Ok(match (left.twin(), right.twin()) {
        (_, Some(twin)) => format!("{a} == {b} || {a} == {twin}"),
        (Some(twin), _) => format!("{a} == {b} || {twin} == {b}"),
        _ => format!("{a} == {b}"),
    })
}

/// An array that has the element, or a string that has the substring.
fn contains(query: &str, wanted: &Operand) -> Result<String, String> {
    let Operand::Literal(literal) = wanted else { return Err("contains takes a literal".to_owned()) };
    let element =
        format!("{query}[0] && {query}[?{}]", equals(&Operand::Query("@".to_owned(), true), wanted)?);
    Ok(match literal {
        Value::String(text) => format!("search({query}, {}) || {element}", quote(&regex::escape(text))),
        _ => element,
    })
}
