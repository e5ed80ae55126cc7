//! Which clusters an agent runs on and what it asks for, counting the agents and connectors that it calls.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::agent_form::{self, as_formula, defaults_in_placeholders, filled, registered};
use crate::cluster::Session;
use crate::core::effect::Effect;
use crate::expr::parameters::Parameters;
use crate::expr::template::Template;
use crate::resources::Caller;
use crate::resources::agents::ToolSpec;
use crate::resources::models::Resource;
use crate::runtime::{Agent, Engine};

const CLUSTER: &str = "cluster";
const AGENT_TOOL: &str = "AgentTool";
/// A form loads no more inner agents than this.
const MOST_INNER_AGENTS: usize = 50;

pub struct Placement {
    pub agent: Arc<Agent>,
    /// The agents that it calls at any depth, by ID. One whose ID is a placeholder is not known before the run.
    inner: IndexMap<String, Arc<Agent>>,
    /// Only those agents, or a connector, have these parameters. Each comes with its default.
    pub inner_inputs: IndexMap<String, Option<String>>,
}

/// A step whose author has written a cluster into it.
pub struct PinnedStep<'a> {
    pub name: &'a str,
    /// The name of the inner agent that has the step, if it is not one of the agent's own.
    pub inner_agent: Option<&'a str>,
    pub cluster: &'a str,
    /// Whether a form's choice can overrule it, because a placeholder has to be given that choice.
    pub can_be_overruled: bool,
    /// Whether a step that calls an agent names a cluster, which then outranks this one.
    pub yields_to_its_caller: bool,
}

impl Placement {
    /// An inner agent that cannot be loaded is left out, because the run will say why.
    pub async fn of(agent: Arc<Agent>, engine: &Engine, caller: &Caller) -> Self {
        let mut inner = IndexMap::new();
        let mut ids = called_by(&agent);
        let mut position = 0;
        while position < MOST_INNER_AGENTS
            && let Some(id) = ids.get_index(position).cloned()
        {
            if let Ok(loaded) = engine.agents.load(&id, caller).await {
                ids.extend(called_by(&loaded));
                inner.insert(id, loaded);
            }
            position += 1;
        }
        let mut placement = Self { agent, inner, inner_inputs: IndexMap::new() };
        placement.inner_inputs = placement.find_inner_inputs(engine, caller).await;
        placement
    }

    async fn find_inner_inputs(&self, engine: &Engine, caller: &Caller) -> IndexMap<String, Option<String>> {
        let mut inputs = IndexMap::new();
        // A model gives the agents and connectors that it calls their parameters.
        if self.agent.agent_type.is_led_by_model() {
            return inputs;
        }
        for agent in self.inner.values() {
            inputs.extend(agent_form::inputs(agent));
        }
        let steps = Vec::from_iter(self.agents().flat_map(|agent| &agent.steps).map(|step| &step.spec));
        for id in Vec::from_iter(steps.iter().filter_map(|step| literal(step, "connector_id"))) {
            let Ok(connector) = engine.models.get(Resource::Connector, id, caller).await else { continue };
            for action in connector["actions"].as_array().into_iter().flatten() {
                for text in ["url", "request_body"].map(|part| action[part].as_str().unwrap_or_default()) {
                    for slot in Template::parse(text).slots() {
                        let default = connector["parameters"][&slot.name]
                            .as_str()
                            .map(str::to_owned)
                            .or(slot.default.clone());
                        inputs.entry(slot.name.clone()).or_insert(default);
                    }
                }
            }
        }
        let own = agent_form::inputs(&self.agent);
        let is_given = |name: &str| {
            let is_passed_on = |step: &&ToolSpec| {
                (step.type_name == AGENT_TOOL || registered(step, "connector_id").is_some())
                    && registered(step, name).is_some()
            };
            own.contains_key(name)
                || self.agent.definition.parameters.contains_key(name)
                || steps.iter().any(is_passed_on)
        };
        inputs.retain(|name, _| !is_given(name) && !name.contains('.') && name != CLUSTER);
        inputs
    }

    /// Returns the parameters to ask for, each with its default.
    pub fn inputs(&self) -> IndexMap<String, Option<String>> {
        agent_form::inputs(&self.agent).into_iter().chain(self.inner_inputs.clone()).collect()
    }

    /// Whether a run would be refused without the right to write. A model, or a step's condition, may leave a write out.
    pub fn is_bound_to_write(&self) -> bool {
        let mut steps =
            self.agents().filter(|agent| !agent.agent_type.is_led_by_model()).flat_map(|agent| &agent.steps);
        !self.agent.agent_type.is_led_by_model()
            && steps.any(|step| {
                step.spec.type_name != AGENT_TOOL
                    && step.spec.when.is_none()
                    && step.tool.effect() == Effect::Writes
            })
    }

    pub fn pinned_steps(&self) -> Vec<PinnedStep<'_>> {
        let is_asked_for = self.asks_for_cluster();
        let mut specs = self.agents().flat_map(|agent| &agent.steps).map(|step| &step.spec);
        let has_pinned_call =
            specs.any(|spec| spec.type_name == AGENT_TOOL && registered(spec, CLUSTER).is_some());
        let mut pinned = Vec::new();
        for (position, agent) in self.agents().enumerate() {
            for step in &agent.steps {
                let Some(cluster) = literal(&step.spec, CLUSTER) else { continue };
                let is_fixed = step.spec.config.contains_key(CLUSTER);
                pinned.push(PinnedStep {
                    name: step.name(),
                    inner_agent: (position > 0).then_some(&agent.definition.name),
                    cluster,
                    can_be_overruled: is_asked_for && !is_fixed,
                    yields_to_its_caller: position > 0 && has_pinned_call && !is_fixed,
                });
            }
        }
        pinned
    }

    /// Whether a run is given the chosen cluster as a parameter, as well as a session on it. The
    /// parameter would overrule a step's own cluster, or a model's.
    pub fn needs_cluster_parameter(&self, chosen: &Session) -> bool {
        let has_other_choices =
            self.agents().any(|agent| agent.agent_type.is_led_by_model()) || !self.pinned_steps().is_empty();
        if !has_other_choices {
            return self.asks_for_cluster() || !chosen.is_on_default_cluster();
        }
        let is_chosen = |name: &String| name.eq_ignore_ascii_case(chosen.cluster_name());
        self.usual_clusters().any(|usual| !usual.as_ref().is_some_and(is_chosen))
    }

    /// Returns the clusters that one of the agent's steps runs on, in a run with these parameters on the `chosen` one.
    pub fn clusters_of(&self, step: &ToolSpec, given: &Parameters, chosen: &str) -> IndexSet<String> {
        let mut clusters = IndexSet::new();
        let mut entered = IndexSet::new();
        let mut waiting = vec![(&self.agent, step, given.clone())];
        while let Some((agent, step, mut given)) = waiting.pop() {
            let named = named_cluster(agent, step, &given);
            let Some((id, inner)) = inner_id(step).and_then(|id| self.inner.get_key_value(id)) else {
                clusters.insert(named.unwrap_or_else(|| chosen.to_owned()));
                if step.type_name == AGENT_TOOL {
                    clusters.insert("any cluster that an inner agent names".to_owned());
                }
                continue;
            };
            // AgentTool hands its own cluster on, as if the inner agent's caller had given it.
            given.extend(named.clone().map(|name| (CLUSTER.to_owned(), name)));
            if entered.insert((id, named)) {
                waiting.extend(inner.steps.iter().rev().map(|step| (inner, &step.spec, given.clone())));
            }
        }
        if clusters.is_empty() { IndexSet::from([chosen.to_owned()]) } else { clusters }
    }

    fn agents(&self) -> impl Iterator<Item = &Arc<Agent>> {
        [&self.agent].into_iter().chain(self.inner.values())
    }

    fn asks_for_cluster(&self) -> bool {
        self.usual_clusters().next().is_some()
    }

    /// Returns what each placeholder for the cluster is filled with unless a run names one. It may be
    /// in a step or in one of an agent's own parameters.
    fn usual_clusters(&self) -> impl Iterator<Item = Option<String>> {
        self.agents().flat_map(|agent| {
            let mut defaults = defaults_in_placeholders(agent, CLUSTER);
            for text in agent.definition.parameters.values() {
                let template = Template::parse(text);
                defaults.extend(
                    template.slots().filter(|slot| slot.name == CLUSTER).map(|slot| slot.default.clone()),
                );
            }
            let of_agent =
                [&self.agent, agent].into_iter().find_map(|agent| agent.definition.parameters.get(CLUSTER));
            defaults.into_iter().map(move |default| of_agent.cloned().or(default))
        })
    }
}

fn called_by(agent: &Agent) -> IndexSet<String> {
    agent.steps.iter().filter_map(|step| inner_id(&step.spec)).map(str::to_owned).collect()
}

fn inner_id(step: &ToolSpec) -> Option<&str> {
    literal(step, "agent_id").filter(|_| step.type_name == AGENT_TOOL)
}

/// Returns a step's parameter, unless it has a placeholder.
fn literal<'a>(step: &'a ToolSpec, name: &str) -> Option<&'a str> {
    registered(step, name).map(String::as_str).filter(|value| as_formula(value).is_none())
}

/// Returns the cluster that a step is sent to by name. The order is that of `runtime/scope.rs`.
fn named_cluster(agent: &Agent, step: &ToolSpec, given: &Parameters) -> Option<String> {
    let defaults = &agent.definition.parameters;
    let addressed = |prefix: &str| given.get(&format!("{prefix}.{CLUSTER}"));
    let layers = [
        step.config.get(CLUSTER),
        addressed(step.effective_name()),
        addressed(&step.type_name),
        given.get(CLUSTER),
        step.parameters.get(CLUSTER),
    ];
    let template = Template::parse(layers.into_iter().flatten().next()?);
    Some(filled(&template, |name| given.get(name).or(defaults.get(name)).cloned()))
        .filter(|name| !name.is_empty())
}
