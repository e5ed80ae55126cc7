//! One step of an agent, with its tool built.

use std::borrow::Cow;

use serde_json::Value;

use super::conditions::Conditions;
use super::scope::input_members;
use super::shaping::Shaping;
use crate::core::error::{Error, Result, excerpt};
use crate::core::limits::Limits;
use crate::expr::parameters::{Parameters, is_blank};
use crate::expr::pattern::CompileBudget;
use crate::expr::template::{Origin, Template, Variables};
use crate::llm::ToolDefinition;
use crate::resources::agents::ToolSpec;
use crate::runtime::flow::schedule::Dependencies;
use crate::tools::{self, Arguments, REGISTRY, Tool};

pub struct Step {
    pub spec: ToolSpec,
    pub tool: Tool,
    pub conditions: Conditions,
    pub dependencies: Dependencies,
}

impl Step {
    pub fn build(spec: ToolSpec, limits: &Limits) -> Result<Self> {
        Self::build_within(spec, limits, &mut CompileBudget::default())
    }

    /// The steps of one agent share a `budget` for what their filters and processors compile to.
    pub fn build_within(spec: ToolSpec, limits: &Limits, budget: &mut CompileBudget) -> Result<Self> {
        let tool_type = tools::named(&spec.type_name).ok_or_else(|| {
            let known = REGISTRY.iter().map(|tool| tool.name).collect::<Vec<_>>().join(", ");
            Error::invalid(format!("Tool not found: {}. The tools are {known}.", excerpt(&spec.type_name)))
        })?;
        let mut registered = Arguments::from(Variables::new(limits.template_size));
        registered.variables.push(Origin::Author, Cow::Borrowed(&spec.parameters));
        registered.variables.push(Origin::Author, Cow::Borrowed(&spec.config));
        let tool = tool_type.build(&registered, limits)?;
        Shaping::check(&registered, limits, budget)?;
        let mut compiled_size = tool.compiled_size();
        // The members of a fixed `input` are known already, so a mistake in them is refused now.
        if let Some(input) = registered.raw("input").filter(|_| !registered.is_template("input")) {
            let members = input_members(input).unwrap_or_default();
            registered.variables.push(Origin::Caller, Cow::Owned(members));
            compiled_size = compiled_size.max(tool_type.build(&registered, limits)?.compiled_size());
        }
        let spent = budget.spend(compiled_size);
        budget.require_memory()?;
        spent.map_err(|why| Error::invalid(format!("The response_filter cannot be used: {why}")))?;
        let conditions = Conditions::parse(&spec, budget)?;
        Ok(Self { dependencies: Dependencies::of(&spec, tool.effect()), spec, tool, conditions })
    }

    /// Builds a step whose caller is also its author, and so has given all that it needs.
    pub fn for_one_call(tool: &str, mut parameters: Parameters, limits: &Limits) -> Result<Self> {
        let input_is_template =
            parameters.get("input").is_some_and(|input| Origin::Author.makes_template(input));
        if !input_is_template {
            // There is no registration for `input` to outrank, so it may hold the whole definition.
            let members = parameters.get("input").and_then(|input| input_members(input));
            parameters.extend(members.unwrap_or_default());
            for name in tools::named(tool).into_iter().flat_map(|tool_type| tool_type.required()) {
                if parameters.get(name).is_none_or(|text| is_blank(text)) {
                    let message =
                        format!("Invalid parameters for tool: {tool}. Parameter [{name}] is required.");
                    return Err(Error::invalid(message));
                }
            }
        }
        Self::build(ToolSpec { type_name: tool.to_owned(), parameters, ..ToolSpec::default() }, limits)
    }

    pub fn name(&self) -> &str {
        self.spec.effective_name()
    }

    /// Returns the step as a model is told of it. A `brief` schema has no descriptions.
    pub fn definition(&self, brief: bool) -> ToolDefinition {
        let attributes = &self.spec.attributes;
        let own_schema =
            attributes.get("input_schema").and_then(|text| serde_json::from_str::<Value>(text).ok());
        let own_schema = own_schema.filter(Value::is_object);
        let strict = match attributes.get("strict") {
            Some(text) => text.eq_ignore_ascii_case("true"),
            // masthand's own schemas have optional members, which strict mode forbids.
            None => own_schema.is_some() && self.tool.tool_type.strict_by_default,
        };
        ToolDefinition {
            name: self.name().to_owned(),
            description: self.spec.description.as_deref().unwrap_or(self.tool.description()).to_owned(),
            schema: own_schema.unwrap_or_else(|| {
                self.tool.schema_for_model(&self.spec.config, &self.spec.parameters, brief)
            }),
            strict,
        }
    }

    /// Returns the names of the placeholders in what was registered.
    pub fn placeholders(&self) -> Vec<String> {
        let mut names = Vec::new();
        // In a processor's settings, `${name}` is a group of a regular expression.
        let registered = self.spec.registered().filter(|(name, _)| *name != "output_processors");
        for text in registered.map(|(_, text)| text).chain(self.spec.when.iter().map(|when| &when.value)) {
            names.extend(Template::parse_with_bare_names(text).slots().map(|slot| slot.name.clone()));
        }
        names
    }
}
