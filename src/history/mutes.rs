//! The mutes and maintenance windows that people have set. Those of one cluster are one record, which every
//! replica reads with each sample.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::History;
use crate::core::error::{Code, Error, Result};
use crate::core::id::{new_id, of_content};
use crate::store::{Collection, Record};
use crate::time::{DAY, Time};
use crate::triage::change::{Action, Change, Kind};
use crate::triage::{Mute, Scope};

const MOST_MUTES: usize = 500;
/// The watcher records the end of a mute from the mute itself, so that has to stay for a while.
const KEPT_AFTER_EXPIRY: i64 = DAY;

#[derive(Default, Serialize, Deserialize)]
struct Mutes {
    mutes: Vec<Mute>,
}

fn record_id(cluster: &str) -> String {
    format!("{}/mutes", cluster.to_lowercase())
}

fn change(mute: &Mute, at: Time, action: Action, summary: String) -> Change {
    let (old, new) =
        if action == Action::Created { (Value::Null, json!(mute)) } else { (json!(mute), Value::Null) };
    Change {
        at,
        not_before: None,
        kind: Kind::Mute,
        subject: mute.id.clone().unwrap_or_default(),
        action,
        field: None,
        old,
        new,
        summary,
    }
}

fn noun(mute: &Mute) -> String {
    match mute.scope {
        Scope::Maintenance { .. } => mute.scope.described(),
        _ => format!("mute of {}", mute.scope.described()),
    }
}

/// Returns the end of each stored mute that expired after `since`, and by `now`.
pub fn expiries(mutes: &[Mute], since: Time, now: Time) -> Vec<Change> {
    let expired =
        mutes.iter().filter(|mute| mute.id.is_some() && mute.has_expired(now) && !mute.has_expired(since));
    expired
        .map(|mute| {
            change(mute, mute.expires.unwrap_or(now), Action::Deleted, format!("The {} expired.", noun(mute)))
        })
        .collect()
}

impl History {
    /// Returns a cluster's stored mutes, with those that have just expired.
    pub async fn mutes(&self, cluster: &str) -> Result<Vec<Mute>> {
        Ok(self.read_record::<Mutes>(&record_id(cluster)).await?.unwrap_or_default().mutes)
    }

    /// Stores a mute under a new ID, in place of any that has the same scope.
    pub async fn add_mute(
        &self,
        cluster: &str,
        scope: Scope,
        reason: &str,
        expires: Time,
        by: &str,
    ) -> Result<Mute> {
        let id = format!("mute-{}", &of_content(&new_id())[..8]);
        let mute = Mute {
            id: Some(id),
            by: Some(by.to_owned()),
            scope,
            reason: reason.to_owned(),
            expires: Some(expires),
        };
        let add = |mutes: &mut Vec<Mute>| {
            mutes.retain(|other| other.scope != mute.scope);
            if mutes.iter().filter(|other| !other.has_expired(Time::now())).count() >= MOST_MUTES {
                return Err(Error::new(
                    Code::TooLarge,
                    format!("A cluster may have at most {MOST_MUTES} mutes. Use a pattern, or end some."),
                ));
            }
            mutes.push(mute.clone());
            Ok(())
        };
        self.change_mutes(cluster, add).await?;
        let summary =
            format!("{by} began a {}, until {} UTC: {reason}", noun(&mute), expires.to_the_second());
        self.record(cluster, change(&mute, Time::now(), Action::Created, summary)).await?;
        Ok(mute)
    }

    /// Ends the mutes that answer to a name, and returns them.
    pub async fn end_mutes(&self, cluster: &str, name: &str, by: &str) -> Result<Vec<Mute>> {
        let now = Time::now();
        let end = |mutes: &mut Vec<Mute>| {
            Ok(mutes
                .extract_if(.., |mute| mute.answers_to(name) && !mute.has_expired(now))
                .collect::<Vec<_>>())
        };
        let ended = self.change_mutes(cluster, end).await?;
        for mute in &ended {
            self.record(
                cluster,
                change(mute, now, Action::Deleted, format!("{by} ended the {}.", noun(mute))),
            )
            .await?;
        }
        Ok(ended)
    }

    /// Starts over whenever someone else's change gets in between.
    async fn change_mutes<T>(
        &self,
        cluster: &str,
        change: impl Fn(&mut Vec<Mute>) -> Result<T>,
    ) -> Result<T> {
        loop {
            let stored = self.store.read_one(Collection::Watches, &record_id(cluster)).await?;
            let mut all: Mutes =
                stored.as_ref().map(|record| record.parse_as()).transpose()?.unwrap_or_default();
            all.mutes.retain(|mute| !mute.has_expired(Time::at(Time::now().millis() - KEPT_AFTER_EXPIRY)));
            let outcome = change(&mut all.mutes)?;
            let record = Record::with_id(record_id(cluster), &all)?;
            if self
                .store
                .put(Collection::Watches, record, stored.map(|record| record.revision))
                .await?
                .is_some()
            {
                return Ok(outcome);
            }
        }
    }
}
