//! Which steps of a flow can run side by side, with the result that they would have in order.

use std::collections::HashSet;

use super::step::Step;
use crate::expr::template::Template;
use crate::resources::agents::definition::ToolSpec;
use crate::tools::Tool;

/// How a step is tied to those before and after it.
pub struct Dependencies {
    /// The steps whose output or notes it uses.
    uses: HashSet<String>,
    /// It may write, or it moves a scroll on.
    needs_its_turn: bool,
    /// It asks the cluster to wait for a state, which later steps may count on.
    waits: bool,
}

impl Dependencies {
    pub fn of(spec: &ToolSpec, tool: &Tool) -> Self {
        let registered = || spec.parameters.values().chain(spec.config.values());
        let mentions = |word| registered().any(|text| text.contains(word));
        Self {
            uses: steps_named_in(registered()),
            needs_its_turn: !tool.is_plain_read() || mentions("scroll"),
            waits: mentions("wait_for"),
        }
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

/// How many of `steps`, from the first on, can run at once. `used_by_all` are the steps named in
/// the agent's own parameters, through which any step may use their output.
pub fn side_by_side(steps: &[&Step], used_by_all: &HashSet<String>) -> usize {
    let follows = |later: &Dependencies, earlier: &&Step| {
        later.needs_its_turn
            || earlier.ties.needs_its_turn
            || (earlier.ties.waits && !later.waits)
            || later.uses.contains(earlier.name())
            || used_by_all.contains(earlier.name())
    };
    (1..steps.len())
        .find(|&next| steps[..next].iter().any(|earlier| follows(&steps[next].ties, earlier)))
        .unwrap_or(steps.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each step is written `name METHOD uri`.
    fn first_group(written: &[&str], shared: &str) -> usize {
        let build = |step: &&str| {
            let [name, method, uri] = step.split(' ').collect::<Vec<_>>()[..] else { panic!("{step}") };
            let spec = serde_json::json!({"type": "DynamicTool", "name": name, "parameters": {"method": method, "uri": uri}});
            Step::build(serde_json::from_value(spec).unwrap()).unwrap()
        };
        let steps: Vec<_> = written.iter().map(build).collect();
        side_by_side(&Vec::from_iter(&steps), &steps_named_in([&shared.to_owned()].into_iter()))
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
