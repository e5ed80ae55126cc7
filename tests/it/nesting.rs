//! `AgentTool`.

use serde_json::{Value, json};

use crate::support::*;

fn calling(agent: &str) -> Value {
    json!({"type": "AgentTool", "parameters": {"agent_id": agent}})
}

#[test]
fn an_outer_agent_id_does_not_leak_inward() {
    let masthand = Masthand::start(NOWHERE);
    let echo = masthand.register(json!([{"type": "WriteToScratchPadTool"}]));
    let middle = masthand.register(json!([calling(&echo)]));
    let outer = masthand.register(json!([calling(&middle)]));
    for more in [
        json!({}),
        json!({"agent_id": middle}),
        json!({"AgentTool.agent_id": middle}),
        json!({"input": {"agent_id": middle}}),
    ] {
        assert_eq!(
            masthand.execute(&outer, with(json!({"notes": "n"}), more)).text(),
            "Wrote to scratchpad: n"
        );
    }
}

#[test]
fn recursion_and_fan_out_have_limits() {
    let masthand = Masthand::start(NOWHERE);
    let looping = masthand.register(json!([]));
    masthand.execute(&looping, json!({})).fails(400, "no tool configured");
    masthand.ml("PUT", &format!("agents/{looping}"), json!({"tools": [calling(&looping)]})).ok();
    masthand.execute(&looping, json!({})).fails(400, "at most 8 deep");

    let fan = |inner: String, _| {
        masthand.register((0..20).map(|n| with(calling(&inner), json!({"name": n}))).collect())
    };
    let top = (0..4).fold(masthand.register(json!([{"type": "ReadFromScratchPadTool"}])), fan);
    masthand.execute(&top, json!({})).fails(400, "at most 1000 steps");
}

#[test]
fn an_inner_agents_notes_and_unfilled_placeholders_surface() {
    let masthand = Masthand::start(sample_node().url());
    let alerts = masthand.register(json!([{"type": "SearchAlertsTool", "name": "alerts"}]));
    let outer = masthand
        .register(json!([with(calling(&alerts), json!({"parameters": {"monitorId": "${parameters.m}"}}))]));
    assert!(masthand.execute(&outer, json!({"m": "nope"})).warnings().contains("No monitor"));
    masthand.execute(&outer, json!({})).fails(
        400,
        "[m] has no value: add \"m\", other than null, to the request's parameters (in step [alerts]) (in step [AgentTool])",
    );
}
