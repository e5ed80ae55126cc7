//! The routes that preview and start the retention of memory containers.

use axum::Json;
use axum::extract::State;
use serde_json::{Map, Value, json};

use crate::api::Shared;
use crate::api::request::{Id, Member};
use crate::core::error::Result;
use crate::core::work::within_run_timeout;
use crate::resources::containers::{MemoryType, Plan, Plans, PolicySource, Reason};
use crate::time::now_in_millis;

const DISABLED: &str = "Policies delete nothing, because retention is disabled cluster-wide \
(plugins.ml_commons.memory.retention_enabled).";

/// Each type under the name that it has in a dry run, with the reasons for which its memories can go.
const TYPES: [(&str, MemoryType, &[Reason]); 4] = [
    ("sessions", MemoryType::Sessions, &[Reason::Age, Reason::Count]),
    ("long_term", MemoryType::LongTerm, &[Reason::Age, Reason::Count]),
    ("history", MemoryType::History, &[Reason::Age, Reason::Count]),
    ("working_memory", MemoryType::Working, &[Reason::Cascade, Reason::Ttl, Reason::Orphan]),
];

pub async fn execute(State(app): State<Shared>, Member(caller): Member) -> Result<Json<Value>> {
    let triggered = app.engine.containers.request_expiry(&caller).await?;
    let (status, message) = if triggered {
        ("triggered", "Retention runs in the background, on the containers that masthand keeps.")
    } else {
        ("retention_disabled", DISABLED)
    };
    Ok(Json(json!({"acknowledged": true, "triggered": triggered, "status": status, "message": message})))
}

pub async fn dry_run(State(app): State<Shared>, Member(caller): Member, Id(id): Id) -> Result<Json<Value>> {
    let planning = app.engine.containers.dry_run(Some(&id), &caller);
    let all = within_run_timeout(app.engine.limits.run_time, planning).await?;
    Ok(Json(results(&all).remove(0)))
}

pub async fn dry_run_of_all(State(app): State<Shared>, Member(caller): Member) -> Result<Json<Value>> {
    let planning = app.engine.containers.dry_run(None, &caller);
    let all = within_run_timeout(app.engine.limits.run_time, planning).await?;
    let mut reply = json!({"skipped_count": all.skipped.len(), "truncated": false});
    if let Some(error) = all.skipped.first() {
        reply["warning"] = error.message.as_str().into();
    }
    reply["results"] = results(&all).into();
    Ok(Json(reply))
}

fn results(all: &Plans) -> Vec<Value> {
    all.plans.values().map(|plan| result(plan, all.settings.is_enabled)).collect()
}

fn result(plan: &Plan, is_enabled: bool) -> Value {
    let rules = [
        ("sessions", plan.policy.sessions),
        ("long_term", plan.policy.long_term),
        ("history", plan.policy.history),
    ];
    let mut policy: Map<_, _> =
        rules.into_iter().filter_map(|(name, rule)| Some((name.to_owned(), json!(rule?)))).collect();
    if let Some(days) = plan.working_days {
        policy.insert("working_memory_ttl_days".to_owned(), days.into());
    }
    let mut would_delete = json!({});
    for (name, memory_type, reasons) in TYPES {
        let counts = reasons.iter().map(|reason| (name_of(*reason), plan.count(memory_type, *reason)));
        let total: usize = counts.clone().map(|(_, count)| count).sum();
        would_delete[name] = json!({"total": total, "by_reason": counts.collect::<Value>()});
    }
    let mut warnings = Vec::new();
    if !is_enabled {
        warnings.push(DISABLED);
    }
    if plan.source == PolicySource::None {
        warnings.push("The container has no retention policy.");
    }
    let source = match plan.source {
        PolicySource::Stored => "stored",
        PolicySource::Default => "default",
        PolicySource::None => "none",
    };
    json!({
        "container_id": plan.container_id,
        "evaluated_at": now_in_millis(),
        "policy_source": source,
        "effective_policy": policy,
        "would_delete": would_delete,
        "total_would_delete": plan.total(),
        "pinned_would_skip": plan.pinned,
        "warnings": warnings,
    })
}

fn name_of(reason: Reason) -> &'static str {
    match reason {
        Reason::Age => "retention_days",
        Reason::Count => "max_count",
        Reason::Cascade => "cascade",
        Reason::Ttl => "ttl",
        Reason::Orphan => "orphan",
    }
}
