//! The test inside `[?(...)]`.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::{Segment, Walk, follow};
use crate::core::error::{Error, Result};
use crate::expr::json::RawJson;
use crate::expr::pattern::Pattern;

#[derive(Debug)]
pub enum Predicate {
    Any(Vec<Predicate>),
    All(Vec<Predicate>),
    Not(Box<Predicate>),
    Exists(Vec<Segment>),
    /// The left operand equals one of the others, where `10` equals `"10"`.
    In(Operand, Vec<Operand>),
    /// The operands are equal and of the same type.
    Identical(Operand, Operand),
    /// The left operand compares to the right in one of these ways.
    Compares(Operand, &'static [Ordering], Operand),
    Matches(Operand, Box<Pattern>),
    /// An array has the literal as an element, or a string has it as a part.
    Contains(Operand, Operand),
    /// The left operand's length compares to the right operand in this way.
    HasLength(Operand, Ordering, Operand),
}

#[derive(Debug)]
pub enum Operand {
    /// The segments are definite.
    Path(Vec<Segment>),
    Length(Vec<Segment>),
    /// The text is JSON.
    Literal(String),
}

impl Predicate {
    pub fn holds(&self, node: RawJson, walk: Walk) -> Result<bool> {
        walk.stop.check()?;
        match self {
            Self::Any(tests) => any(tests, |test| test.holds(node, walk)),
            Self::All(tests) => Ok(!any(tests, |test| Ok(!test.holds(node, walk)?))?),
            Self::Not(test) => Ok(!test.holds(node, walk)?),
            Self::Exists(segments) => {
                let mut exists = false;
                walk.visit(segments, node, &mut |_| {
                    exists = true;
                    Ok::<_, Error>(())
                })?;
                Ok(exists)
            }
            Self::In(left, choices) => {
                let value = left.value(node);
                any(choices, |choice| {
                    let converts = left.is_literal() || choice.is_literal();
                    equals(json(&value), json(&choice.value(node)), converts, walk)
                })
            }
            Self::Identical(left, right) => {
                equals(json(&left.value(node)), json(&right.value(node)), false, walk)
            }
            Self::Compares(left, accepted, right) => {
                let (left, right) = (left.value(node), right.value(node));
                let (Some(left), Some(right)) = (json(&left), json(&right)) else { return Ok(false) };
                Ok(compare(left, right, walk)?.is_some_and(|order| accepted.contains(&order)))
            }
            Self::Matches(operand, pattern) => {
                match json(&operand.value(node)).and_then(RawJson::as_string) {
                    Some(text) => pattern.is_match(&text, walk.stop),
                    None => Ok(false),
                }
            }
            Self::Contains(whole, part) => {
                let (whole, part) = (whole.value(node), part.value(node));
                let (Some(whole), Some(part)) = (json(&whole), json(&part)) else { return Ok(false) };
                if let (Some(whole), Some(part)) = (whole.as_string(), part.as_string()) {
                    return Ok(whole.contains(&*part));
                }
                any(whole.elements(), |element| equals(Some(element), Some(part), true, walk))
            }
            Self::HasLength(operand, accepted, wanted) => {
                let actual = json(&operand.value(node)).and_then(length);
                let wanted = json(&wanted.value(node)).and_then(RawJson::as_number);
                Ok(actual
                    .zip(wanted)
                    .is_some_and(|(actual, wanted)| (actual as f64).total_cmp(&wanted) == *accepted))
            }
        }
    }
}

impl Operand {
    pub fn is_literal(&self) -> bool {
        matches!(self, Self::Literal(_))
    }

    /// Returns the operand's JSON, unless its path leads nowhere.
    fn value<'a>(&'a self, node: RawJson<'a>) -> Option<Cow<'a, str>> {
        match self {
            Self::Path(segments) => Some(follow(segments, node)?.text().into()),
            Self::Length(segments) => Some(length(follow(segments, node)?)?.to_string().into()),
            Self::Literal(text) => Some(text.into()),
        }
    }
}

fn json<'a>(value: &'a Option<Cow<str>>) -> Option<RawJson<'a>> {
    value.as_deref().map(RawJson::from_checked)
}

fn any<T>(items: impl IntoIterator<Item = T>, mut test: impl FnMut(T) -> Result<bool>) -> Result<bool> {
    for item in items {
        if test(item)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn length(value: RawJson) -> Option<usize> {
    if value.is_object() || value.is_array() {
        return Some(value.children().count());
    }
    Some(value.as_string()?.chars().count())
}

/// Two paths that lead nowhere are equal. With `converts`, a number equals the string that spells it,
/// as in Jayway. That matters because the `_cat` APIs quote their numbers.
fn equals(left: Option<RawJson>, right: Option<RawJson>, converts: bool, walk: Walk) -> Result<bool> {
    walk.stop.check()?;
    let (Some(left), Some(right)) = (left, right) else { return Ok(left.is_none() && right.is_none()) };
    if converts && left.is_string() != right.is_string() {
        let (quoted, bare) = if left.is_string() { (left, right) } else { (right, left) };
        let text = quoted.as_string().unwrap_or_default();
        let order = RawJson::parse(&text).and_then(|spelled| compare_numbers(spelled, bare));
        return Ok(order == Some(Ordering::Equal));
    }
    Ok(compare(left, right, walk)? == Some(Ordering::Equal))
}

/// Numbers and strings have an order. Other values are either equal or cannot be compared.
fn compare(left: RawJson, right: RawJson, walk: Walk) -> Result<Option<Ordering>> {
    if left.is_string() && right.is_string() {
        return Ok(Some(left.as_string().cmp(&right.as_string())));
    }
    let differs = |left, right| Ok(!equals(Some(left), right, false, walk.deeper()?)?);
    let has_same_length = || left.children().count() == right.children().count();
    let is_equal = if left.is_array() && right.is_array() {
        has_same_length() && !any(left.elements().zip(right.elements()), |(a, b)| differs(a, Some(b)))?
    } else if left.is_object() && right.is_object() {
        let counterpart = |name: RawJson| right.get(&name.as_string()?);
        has_same_length() && !any(left.members(), |(name, value)| differs(value, counterpart(name)))?
    } else {
        left.text() == right.text()
    };
    Ok(if is_equal { Some(Ordering::Equal) } else { compare_numbers(left, right) })
}

/// Whole numbers are compared exactly, because an ID or a count of bytes may not fit a double.
fn compare_numbers(left: RawJson, right: RawJson) -> Option<Ordering> {
    match (left.text().parse::<i128>(), right.text().parse::<i128>()) {
        (Ok(left), Ok(right)) => Some(left.cmp(&right)),
        _ => left.as_number()?.partial_cmp(&right.as_number()?),
    }
}
