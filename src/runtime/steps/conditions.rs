//! A step's `when`, which decides whether it runs, and its `expect`, which judges its output.

use std::sync::Arc;

use super::criterion::Criterion;
use crate::core::error::{Error, Result, excerpt};
use crate::core::gap::Unmet;
use crate::core::work;
use crate::expr::pattern::CompileBudget;
use crate::expr::template::{Slot, Template};
use crate::resources::agents::ToolSpec;
use crate::tools::Arguments;

pub struct Conditions {
    when: Option<(Template, Written)>,
    expect: Option<Written>,
}

/// A condition, with the text that its author wrote.
struct Written {
    text: String,
    criterion: Arc<Criterion>,
}

impl Written {
    fn parse(key: &str, text: &str, budget: &mut CompileBudget) -> Result<Self> {
        let parsed = Criterion::parse(text, budget);
        budget.require_memory()?;
        let criterion = parsed.map_err(|why| Error::invalid(format!("[{key}] cannot be used: {why}")))?;
        Ok(Self { text: text.to_owned(), criterion: criterion.into() })
    }

    async fn holds(&self, value: Option<&str>) -> Result<bool> {
        let subject = value.map(str::to_owned);
        let criterion = self.criterion.clone();
        let size = subject.as_ref().map_or(0, String::len);
        work::run_unless_quick(size, move |stop| criterion.holds(subject.as_deref(), stop)).await
    }
}

impl Conditions {
    pub fn parse(spec: &ToolSpec, budget: &mut CompileBudget) -> Result<Self> {
        let mut conditions = Self { when: None, expect: None };
        if let Some(when) = &spec.when {
            let value = Template::parse_with_bare_names(&when.value);
            let wanted = Written::parse("when", &when.is, budget)?;
            if value.slots().next().is_none() {
                return Err(Error::invalid(
                    "The [value] of [when] has no placeholder, such as ${parameters.health.output}, so it could never change",
                ));
            }
            conditions.when = Some((value, wanted));
        }
        if let Some(expect) = &spec.expect {
            conditions.expect = Some(Written::parse("expect", expect, budget)?);
        }
        Ok(conditions)
    }

    /// Returns why the step is skipped, or `None` if it runs.
    pub async fn reason_to_skip(&self, arguments: &Arguments<'_>) -> Result<Option<String>> {
        let Some((template, wanted)) = &self.when else { return Ok(None) };
        // A step that was skipped has no output. A parameter that is missing is more likely a mistake.
        let asks_whether_it_exists = wanted.criterion.asks_whether_it_exists();
        let mut is_absent = false;
        for slot in template.slots().filter(|slot| slot.default.is_none()) {
            let may_be_absent = asks_whether_it_exists || slot.name.ends_with(".output");
            is_absent |= may_be_absent && arguments.lookup(slot)?.is_none();
        }
        let mut value = None;
        if !is_absent {
            let lookup = |slot: &Slot| arguments.lookup(slot);
            value = Some(template.fill_text(&lookup, arguments.variables.size_limit)?);
        }
        if wanted.holds(value.as_deref()).await? {
            return Ok(None);
        }
        let found = value.map_or("missing".to_owned(), |value| format!("[{}]", excerpt(value.trim())));
        Ok(Some(format!("it runs when its value is [{}], and that is {found}.", wanted.text)))
    }

    /// Returns what is wrong with the step's output, if it is not as expected.
    pub async fn judge(&self, spec: &ToolSpec, output: &str) -> Result<Option<Unmet>> {
        let Some(expected) = &self.expect else { return Ok(None) };
        if expected.holds(Some(output)).await? {
            return Ok(None);
        }
        Ok(Some(Unmet {
            step: spec.effective_name().to_owned(),
            expected: expected.text.clone(),
            actual: excerpt(output.trim()).into_owned(),
        }))
    }
}
