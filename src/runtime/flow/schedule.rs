//! Decides which steps of a flow can run together and still give the result that they would one by one.

use std::collections::HashSet;

use crate::core::effect::Effect;
use crate::expr::template::Template;
use crate::resources::agents::ToolSpec;
use crate::runtime::steps::gate;

/// This many steps of one flow run at once at most, so that a long flow does not flood the cluster.
const MOST_AT_ONCE: usize = 8;

/// How a step depends on those before and after it.
pub struct Dependencies {
    name: String,
    effect: Effect,
    /// The steps whose output or notes it uses.
    uses: HashSet<String>,
    /// It moves a scroll on, or it hands every earlier output to a model.
    runs_alone: bool,
    /// Whether the step asks the cluster to wait for a state, which later steps may count on.
    waits: bool,
}

impl Dependencies {
    pub fn of(spec: &ToolSpec, effect: Effect) -> Self {
        let registered = || spec.registered().map(|(_, text)| text);
        let mentions = |word| registered().any(|text| text.contains(word));
        Self {
            name: spec.effective_name().to_owned(),
            effect,
            uses: steps_named_in(registered().chain(spec.when.iter().map(|when| &when.value))),
            runs_alone: effect == Effect::CallsOutside || mentions("scroll"),
            waits: mentions("wait_for"),
        }
    }

    fn must_follow(&self, earlier: &Self, used_by_all: &HashSet<String>) -> bool {
        !gate::may_overlap(earlier.effect, self.effect)
            || self.runs_alone
            || earlier.runs_alone
            || (earlier.waits && !self.waits)
            || self.uses.contains(&earlier.name)
            || used_by_all.contains(&earlier.name)
    }
}

pub fn steps_named_in<'a>(templates: impl Iterator<Item = &'a String>) -> HashSet<String> {
    let mut names = HashSet::new();
    for template in templates.map(|text| Template::parse_with_bare_names(text)) {
        let steps = template
            .slots()
            .filter_map(|slot| slot.name.strip_suffix(".output").or(slot.name.strip_suffix(".notes")));
        names.extend(steps.map(str::to_owned));
    }
    names
}

/// Returns how many steps, from the first on, can run at once. `used_by_all` are the steps that the
/// agent's own parameters name, through which any step may use their output.
pub fn together<'a>(steps: impl Iterator<Item = &'a Dependencies>, used_by_all: &HashSet<String>) -> usize {
    let mut group: Vec<&Dependencies> = Vec::new();
    for step in steps.take(MOST_AT_ONCE) {
        if group.iter().any(|earlier| step.must_follow(earlier, used_by_all)) {
            break;
        }
        group.push(step);
    }
    group.len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::steps::step::Step;

    /// Each step is written `name METHOD uri`.
    fn first_group(written: &[&str], shared: &str) -> usize {
        let build = |step: &&str| {
            let [name, method, uri] = step.split(' ').collect::<Vec<_>>()[..] else { panic!("{step}") };
            let spec = serde_json::json!({"type": "DynamicTool", "name": name, "parameters": {"method": method, "uri": uri}});
            Step::build(serde_json::from_value(spec).unwrap(), &Default::default()).unwrap()
        };
        let steps: Vec<_> = written.iter().map(build).collect();
        together(
            steps.iter().map(|step| &step.dependencies),
            &steps_named_in([&shared.to_owned()].into_iter()),
        )
    }

    #[test]
    fn a_group_ends_where_order_matters() {
        let cases: [(&[&str], usize); 9] = [
            (&["a GET a", "b POST b/_search", "c GET c/${earlier.output}"], 3),
            (&["a GET a", "b GET b", "c GET c/${parameters.a.output}"], 2),
            (&["a GET a", "b GET b?q=${a.notes:-none}"], 1),
            (&["a GET a", "b PUT b"], 1),
            (&["a GET a/_refresh", "b GET a/_count"], 1),
            (&["a GET _search/scroll/x", "b GET _search/scroll/x"], 1),
            (&["a GET _cluster/health?wait_for_status=green", "b GET b"], 1),
            (
                &[
                    "a GET a",
                    "b GET _cluster/health?wait_for_nodes=2",
                    "c GET _cluster/health?wait_for_status=green",
                ],
                3,
            ),
            (&["a DELETE a"], 1),
        ];
        for (steps, expected) in cases {
            assert_eq!(first_group(steps, ""), expected, "{steps:?}");
        }
        assert_eq!(first_group(&["a GET a", "b GET ${shared}"], "${parameters.a.output}"), 1);
    }
}
