//! Finds the memories that a policy or `--retention` no longer keeps. A dry run shows the same plan that a
//! real one carries out.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;
use std::time::Duration;

use indexmap::IndexMap;
use tokio::sync::Notify;

use super::documents::MemoryType;
use super::memories::{container_of, is_in};
use super::policy::{Retention, RetentionPolicy, RetentionSettings};
use super::{Container, Containers};
use crate::core::error::{Error, Result};
use crate::resources::caller::Caller;
use crate::store::{Collection, Record, Revision, Selection};
use crate::time::{DAY, now_in_millis};

/// Memories are read again before they are deleted, this many at a time.
const BATCH: usize = 100;

/// What the routes share with the task that enforces retention.
#[derive(Default)]
pub struct Schedule {
    /// This is `--retention`, if it is set.
    pub kept: OnceLock<Duration>,
    /// This asks for a round before the next one is due.
    pub requested: Notify,
}

#[derive(Clone, Copy, PartialEq)]
pub enum PolicySource {
    Stored,
    Default,
    None,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reason {
    Age,
    Count,
    /// The working memory goes with its session.
    Cascade,
    /// The working memory names no session, or its container keeps none.
    Ttl,
    /// The working memory's session is gone.
    Orphan,
}

/// What a round deletes from one container.
pub struct Plan {
    pub container_id: String,
    pub source: PolicySource,
    pub policy: RetentionPolicy,
    pub working_days: Option<u16>,
    /// How many memories stay only because they are pinned.
    pub pinned: usize,
    keeps_sessions: bool,
    due: Vec<Due>,
    /// Whether each session is due, by its stored ID.
    sessions: HashMap<String, bool>,
}

struct Due {
    memory_type: MemoryType,
    id: String,
    revision: Revision,
    reason: Reason,
}

/// The plans of a round, and the errors of the containers that have none.
pub struct Plans {
    pub settings: RetentionSettings,
    pub plans: IndexMap<String, Plan>,
    pub skipped: Vec<Error>,
}

impl Plan {
    pub fn count(&self, memory_type: MemoryType, reason: Reason) -> usize {
        self.due.iter().filter(|due| due.memory_type == memory_type && due.reason == reason).count()
    }

    pub fn total(&self) -> usize {
        self.due.len()
    }

    /// Returns why a working memory is due, if it is. `cutoff` comes from `--retention`.
    fn judge_working(&self, memory: &Record, orphan_days: u16, cutoff: i64) -> Option<Reason> {
        if let Some(is_due) = memory.parent.as_ref().and_then(|session| self.sessions.get(session)) {
            return is_due.then_some(Reason::Cascade);
        }
        let is_orphan = self.keeps_sessions && memory.body["namespace"]["session_id"].is_string();
        let (days, reason) = if is_orphan {
            ((self.source != PolicySource::None).then_some(orphan_days), Reason::Orphan)
        } else {
            (self.working_days, Reason::Ttl)
        };
        (last_used(memory) < cutoff || memory.created / 1000 < days_ago(days)).then_some(reason)
    }
}

impl Containers {
    /// Deletes what is due, and returns how many memories went. A container that fails does not stop the others.
    pub async fn expire(&self) -> Result<usize> {
        let settings = RetentionSettings::read(&*self.store).await?;
        let applies_policies = settings.is_enabled;
        let Plans { plans, mut skipped, .. } = self.plan_all(settings, applies_policies, None).await?;
        let mut deleted = self.delete_leftovers().await?;
        for plan in plans.values() {
            match self.carry_out(plan).await {
                Ok(count) => deleted += count,
                Err(error) => skipped.push(error),
            }
        }
        skipped.pop().map_or(Ok(deleted), Err)
    }

    /// Returns the plan for one container, or else for each that the caller owns. It counts everyone's memories.
    pub async fn dry_run(&self, container_id: Option<&str>, caller: &Caller) -> Result<Plans> {
        caller.require_stored_access()?;
        let settings = RetentionSettings::read(&*self.store).await?;
        let Some(id) = container_id else { return self.plan_all(settings, true, Some(caller)).await };
        let container = self.open(id, caller).await?;
        if !caller.owns(&container.owner) {
            return Err(Error::forbidden("A dry run is open only to the container's creator and admins."));
        }
        let plan = self.plan(&container, &settings, true).await?;
        self.with_working(Plans { settings, plans: [(container.id, plan)].into(), skipped: Vec::new() }).await
    }

    /// Asks for a round now. Returns `false` if retention is switched off.
    pub async fn request_expiry(&self, caller: &Caller) -> Result<bool> {
        if !caller.is_admin() {
            return Err(Error::forbidden("Only an admin may run retention."));
        }
        let is_enabled = RetentionSettings::read(&*self.store).await?.is_enabled;
        if is_enabled {
            self.schedule.requested.notify_one();
        }
        Ok(is_enabled)
    }

    /// Returns the time in epoch milliseconds before which `--retention` keeps nothing.
    fn cutoff(&self) -> Option<i64> {
        let kept = i64::try_from(self.schedule.kept.get()?.as_millis()).unwrap_or(i64::MAX);
        Some(now_in_millis().saturating_sub(kept))
    }

    async fn plan_all(
        &self,
        settings: RetentionSettings,
        applies_policies: bool,
        caller: Option<&Caller>,
    ) -> Result<Plans> {
        let mut all = Plans { settings, plans: IndexMap::new(), skipped: Vec::new() };
        let every = Selection::of(Collection::Containers);
        let mut cursor =
            self.store.select(caller.map_or(every, |caller| caller.own_records(Collection::Containers)));
        while let Some(record) = cursor.next().await? {
            let planning = async { self.plan(&record.typed()?, &all.settings, applies_policies).await };
            match planning.await {
                Ok(plan) => _ = all.plans.insert(record.id, plan),
                Err(error) => all.skipped.push(error),
            }
        }
        self.with_working(all).await
    }

    /// Plans all but a container's working memories.
    async fn plan(
        &self,
        container: &Record<Container>,
        settings: &RetentionSettings,
        applies_policies: bool,
    ) -> Result<Plan> {
        let configuration = &container.body.configuration;
        let (source, policy) = match (configuration.retention_policy, settings.default_policy) {
            (Some(Some(own)), _) if applies_policies => (PolicySource::Stored, own),
            (None, Some(default)) if applies_policies => (PolicySource::Default, default),
            _ => (PolicySource::None, RetentionPolicy::default()),
        };
        let keeps_sessions = configuration.keeps_sessions();
        let mut plan = Plan {
            container_id: container.id.clone(),
            source,
            policy,
            working_days: settings.working_days.filter(|_| applies_policies && !keeps_sessions),
            pinned: 0,
            keeps_sessions,
            due: Vec::new(),
            sessions: HashMap::new(),
        };
        if source != PolicySource::None || self.cutoff().is_some() {
            let rule = policy.sessions.unwrap_or_default();
            self.apply_rule(&mut plan, MemoryType::Sessions, rule, self.cutoff()).await?;
        }
        for (memory_type, rule) in
            [(MemoryType::LongTerm, policy.long_term), (MemoryType::History, policy.history)]
        {
            if let Some(rule) = rule {
                self.apply_rule(&mut plan, memory_type, rule, None).await?;
            }
        }
        Ok(plan)
    }

    async fn apply_rule(
        &self,
        plan: &mut Plan,
        memory_type: MemoryType,
        rule: Retention,
        cutoff: Option<i64>,
    ) -> Result<()> {
        let oldest_kept = days_ago(rule.retention_days.map(u16::from)).max(cutoff.unwrap_or(i64::MIN));
        let most = rule.max_count.map_or(usize::MAX, usize::from);
        let mut memories = Vec::new();
        let mut cursor = self.store.select(memory_type.selection(&plan.container_id));
        while let Some(memory) = cursor.next().await? {
            memories.push((last_used(&memory), memory.body["pinned"] == true, memory.with_body(())));
        }
        memories.sort_by_key(|(used, _, memory)| Reverse((*used, memory.created)));

        let mut kept = 0;
        for (used, is_pinned, Record { id, revision, .. }) in memories {
            let reason =
                if used < oldest_kept { Some(Reason::Age) } else { (kept >= most).then_some(Reason::Count) };
            if memory_type == MemoryType::Sessions {
                plan.sessions.insert(id.clone(), reason.is_some() && !is_pinned);
            }
            match (reason, is_pinned) {
                (Some(reason), false) => plan.due.push(Due { memory_type, id, revision, reason }),
                (Some(_), true) => plan.pinned += 1,
                (None, false) => kept += 1,
                (None, true) => {}
            }
        }
        Ok(())
    }

    /// Adds the working memories to every plan in one pass, because the store cannot select one container's.
    async fn with_working(&self, mut all: Plans) -> Result<Plans> {
        let cutoff = self.cutoff();
        let has_rule = |plan: &Plan| plan.source != PolicySource::None || plan.working_days.is_some();
        if cutoff.is_none() && !all.plans.values().any(has_rule) {
            return Ok(all);
        }
        let mut cursor = self.store.select(Selection::of(Collection::WorkingMemories));
        while let Some(memory) = cursor.next().await? {
            if let Some(plan) = all.plans.get_mut(container_of(&memory))
                && is_in(&plan.container_id, &memory)
                && let Some(reason) =
                    plan.judge_working(&memory, all.settings.orphan_days, cutoff.unwrap_or(i64::MIN))
            {
                let Record { id, revision, .. } = memory;
                plan.due.push(Due { memory_type: MemoryType::Working, id, revision, reason });
            }
        }
        Ok(all)
    }

    /// A memory that has been used or pinned since the plan was made stays.
    async fn carry_out(&self, plan: &Plan) -> Result<usize> {
        let mut deleted = 0;
        for memory_type in MemoryType::ALL {
            let is_wanted = |due: &&Due| due.memory_type == memory_type && due.reason != Reason::Cascade;
            let due: Vec<_> = plan.due.iter().filter(is_wanted).collect();
            // A session takes a while to delete, so each is read again just before.
            for batch in due.chunks(if memory_type == MemoryType::Sessions { 1 } else { BATCH }) {
                let ids = batch.iter().map(|due| due.id.clone()).collect();
                let mut current = self.store.read(memory_type.collection(), ids).await?;
                current
                    .retain(|now| batch.iter().any(|due| due.id == now.id && due.revision == now.revision));
                let ids: Vec<_> = current.into_iter().map(|record| record.id).collect();
                deleted += self.delete_memories(memory_type, &ids).await?;
            }
        }
        Ok(deleted)
    }

    /// Applies `--retention` to what no route reaches: the memories of containers that are gone, and the
    /// counters of conversations that have no session.
    async fn delete_leftovers(&self) -> Result<usize> {
        let Some(cutoff) = self.cutoff() else { return Ok(0) };
        let mut deleted = 0;
        let mut known = HashSet::new();
        let mut containers = self.store.select(Selection::of(Collection::Containers));
        while let Some(page) = containers.next_page().await? {
            known.extend(page.into_iter().map(|container| container.id));
        }
        for memory_type in MemoryType::ALL {
            let old =
                Selection::of(memory_type.collection()).created_in(i64::MIN..cutoff.saturating_mul(1000));
            let mut ids = Vec::new();
            let mut cursor = self.store.select(old);
            while let Some(record) = cursor.next().await? {
                let container_id = container_of(&record);
                let is_counter = memory_type == MemoryType::Working && !is_in(container_id, &record);
                let is_lost = !container_id.is_empty() && !known.contains(container_id);
                if (is_counter || is_lost) && last_used(&record) < cutoff {
                    ids.push(record.id);
                }
            }
            deleted += self.store.delete_all(memory_type.collection(), &ids).await?;
        }
        Ok(deleted)
    }
}

fn last_used(memory: &Record) -> i64 {
    memory.body["last_updated_time"].as_i64().unwrap_or(memory.created / 1000)
}

/// Without a number of days, this is earlier than any memory.
fn days_ago(days: Option<u16>) -> i64 {
    days.map_or(i64::MIN, |days| now_in_millis() - i64::from(days) * DAY)
}
