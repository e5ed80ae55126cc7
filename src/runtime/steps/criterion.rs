//! What a step's `when` or `expect` asks of a value. It is a route's condition, read as people write
//! one, because a condition that can never hold would be a standing false alarm.

use crate::core::error::Result;
use crate::core::work::Stop;
use crate::expr::json::RawJson;
use crate::expr::pattern::CompileBudget;
use crate::expr::processors::Condition;

pub struct Criterion {
    condition: Condition,
    is_negated: bool,
}

impl Criterion {
    pub fn parse(text: &str, budget: &mut CompileBudget) -> Result<Self, String> {
        let text = text.trim();
        if text.is_empty() {
            return Err(r#"it is empty. In YAML, a condition such as ">5" needs its quotes."#.to_owned());
        }
        let is_negated = text.starts_with("!=");
        let compared = ["!=", "==", "="].into_iter().find_map(|symbol| text.strip_prefix(symbol));
        let condition = match (compared, text.split_once(':')) {
            (Some(wanted), _) => equal_to(wanted.trim(), budget)?,
            (None, Some((kind @ ("contains" | "regex"), operand))) => {
                Condition::parse(&format!("{kind}:{}", operand.trim()), budget)?
            }
            _ => match Condition::parse(text, budget)? {
                Condition::Equals(_) if text.starts_with(['<', '>']) => {
                    return Err(format!("[{text}] has to compare with a number, which has no unit."));
                }
                Condition::Equals(_) => equal_to(text, budget)?,
                other => other,
            },
        };
        Ok(Self { condition, is_negated })
    }

    pub fn asks_whether_it_exists(&self) -> bool {
        matches!(self.condition, Condition::Exists(_))
    }

    pub fn holds(&self, value: Option<&str>, stop: &Stop) -> Result<bool> {
        // The `_cat` routes end their text with a newline, which nobody means to compare.
        let value = value.map(str::trim).filter(|text| !["", "null", "[]"].contains(text));
        let list = value.and_then(RawJson::parse_structure).filter(|json| json.is_array());
        let compares_elements = match &self.condition {
            Condition::Compare(..) => true,
            Condition::Equals(wanted) => !wanted.starts_with('['),
            _ => false,
        };
        let Some(list) = list.filter(|_| compares_elements) else {
            return Ok(self.condition.holds(value, stop)? != self.is_negated);
        };
        // A path with a wildcard gives a list, as of every node's heap.
        for element in list.elements() {
            let text = element.as_string().unwrap_or(element.text().into());
            if self.condition.holds(Some(&text), stop)? == self.is_negated {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Numbers are equal by their value, so `100` is met by `100.0`.
fn equal_to(wanted: &str, budget: &mut CompileBudget) -> Result<Condition, String> {
    if ["", "null", "[]"].contains(&wanted) {
        Ok(Condition::Exists(false))
    } else if wanted.parse::<f64>().is_ok_and(f64::is_finite) {
        Condition::parse(&format!("=={wanted}"), budget)
    } else {
        Ok(Condition::Equals(wanted.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Criterion, String> {
        Criterion::parse(text, &mut CompileBudget::default())
    }

    #[test]
    fn conditions_mean_what_people_mean_by_them() {
        for (text, meeting, failing) in [
            ("green", "green\n", "yellow"),
            ("== green", "[\"green\",\"green\"]", "[\"green\",\"red\"]"),
            ("!=red", "yellow", "red"),
            ("!= red", "[\"green\"]", "[\"green\",\"red\"]"),
            ("100", "100.0", "99.5"),
            ("=0", "0", "1"),
            ("<95", "[57,94]", "[57,95]"),
            ("<95", "94", "[]"),
            ("contains: green", "green", "red"),
            ("regex: gr.*", "green", "red"),
            ("not_exists", "\n", "orders"),
            ("exists", "0", ""),
            ("[]", "[]", "[1]"),
            ("[1,2]", "[1,2]", "[1]"),
        ] {
            let criterion = parse(text).unwrap();
            let holds = |value| criterion.holds(Some(value), &Stop::NEVER).unwrap();
            assert_eq!((holds(meeting), holds(failing)), (true, false), "{text}");
        }
    }

    #[test]
    fn a_condition_that_could_never_hold_is_refused() {
        for (text, words) in [(" ", "needs its quotes"), ("<5%", "no unit"), (">=green", "a number")] {
            assert!(parse(text).is_err_and(|why| why.contains(words)), "{text}");
        }
    }
}
