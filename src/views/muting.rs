//! Setting, listing and ending mutes and maintenance windows, as the commands, the console and the API all do.

use serde::Deserialize;

use super::Reader;
use crate::core::error::{Code, Error, Result, excerpt, nearest};
use crate::expr::glob;
use crate::history::Journal;
use crate::resources::Caller;
use crate::runtime::Engine;
use crate::time::{self, DAY, Time};
use crate::triage::{Check, Mute, Scope};

/// Anything that is to be muted for longer belongs in the settings file, where it is reviewed.
const LONGEST: i64 = 90 * DAY;
const LONGEST_REASON: usize = 1000;

/// What a person asks for. It has `id`, or `check`, or `maintenance`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Wish {
    /// This is the ID of a finding or of an incident.
    pub id: Option<String>,
    pub check: Option<String>,
    pub subject: Option<String>,
    pub maintenance: bool,
    pub node: Option<String>,
    #[serde(rename = "for")]
    pub length: Option<String>,
    pub reason: Option<String>,
}

/// The mutes of the cluster that the caller's session is on.
pub struct Muting<'a> {
    engine: &'a Engine,
    caller: &'a Caller,
    person: String,
    journal: Option<Journal>,
}

fn mistake(message: impl Into<String>) -> Error {
    Error::new(Code::BadParameter, message)
}

impl<'a> Muting<'a> {
    /// Fails unless the caller is an admin, of this cluster too.
    pub async fn open(engine: &'a Engine, caller: &'a Caller, person: String) -> Result<Self> {
        caller.require_admin("Muting")?;
        let journal = engine.history.journal(caller.cluster.cluster_name()).await?;
        caller
            .history_access
            .require(&caller.cluster, journal.as_ref().is_some_and(|journal| journal.is_secured))
            .await?;
        Ok(Self { engine, caller, person, journal })
    }

    fn cluster(&self) -> &str {
        self.caller.cluster.cluster_name()
    }

    /// Whether a watcher uses this store now, without which a mute changes only what triage says.
    pub fn is_watched(&self) -> bool {
        self.journal.as_ref().is_some_and(|journal| journal.is_running(Time::now()))
    }

    /// Returns those that are in force, the ones in the settings file last.
    pub async fn list(&self) -> Result<Vec<Mute>> {
        let mut mutes = self.engine.history.mutes(self.cluster()).await?;
        mutes.extend(self.engine.mutes.get().iter().cloned());
        mutes.retain(|mute| !mute.has_expired(Time::now()));
        Ok(mutes)
    }

    pub async fn add(&self, wish: Wish) -> Result<Mute> {
        let given = |text: &Option<String>| {
            text.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
        };
        let length = given(&wish.length)
            .ok_or_else(|| mistake("Say for how long, such as 2h. Every mute ends by itself."))?;
        let length = time::length(&length).map_err(mistake)?.as_millis();
        if length > LONGEST as u128 {
            return Err(mistake(
                "A mute lasts at most 90 days. Put a longer one in the settings file, as a [[mute]].",
            ));
        }
        let reason = given(&wish.reason).unwrap_or_else(|| "no reason given".to_owned());
        if reason.len() > LONGEST_REASON {
            return Err(mistake(format!("A reason has at most {LONGEST_REASON} bytes.")));
        }
        let scope = match (
            given(&wish.id),
            given(&wish.check),
            given(&wish.subject),
            wish.maintenance,
            given(&wish.node),
        ) {
            (Some(id), None, None, false, None) => self.findings(id.to_lowercase()).await?,
            (None, Some(check), subject, false, None) => {
                glob::require_short(&subject)?;
                Scope::Check {
                    check: Check::typed(&check).map_err(mistake)?,
                    subject: subject.unwrap_or_else(|| "*".to_owned()),
                }
            }
            (None, None, None, true, node) => {
                Scope::Maintenance { node: node.map(|name| self.node(name)).transpose()? }
            }
            _ => {
                return Err(mistake(
                    "Name one thing: an ID, or a check with a subject, or maintenance with a node.",
                ));
            }
        };
        let expires = Time::at(Time::now().millis() + length as i64);
        self.engine.history.add_mute(self.cluster(), scope, &reason, expires, &self.person).await
    }

    /// `name` is a mute's ID, or what it was set for.
    pub async fn end(&self, name: &str) -> Result<Vec<Mute>> {
        let name = name.trim();
        let ended = self.engine.history.end_mutes(self.cluster(), name, &self.person).await?;
        if !ended.is_empty() {
            return Ok(ended);
        }
        let advice = if self.engine.mutes.get().iter().any(|mute| mute.answers_to(name)) {
            "That one is in the settings file. Remove it there, and send the server SIGHUP."
        } else {
            "It may have expired. masthand mute --list shows those in force."
        };
        Err(Error::not_found(format!(
            "[{}] has no stored mute [{}]. {advice}",
            self.cluster(),
            excerpt(name)
        )))
    }

    /// The watcher's record is asked first, because it answers while the cluster does not.
    async fn findings(&self, id: String) -> Result<Scope> {
        let open = self.journal.iter().flat_map(|journal| journal.open_episodes(&id));
        let mut findings = Vec::from_iter(open.map(|episode| (&episode.latest.finding).into()));
        if findings.is_empty() && !id.starts_with("inc-") {
            let report = Reader::new(self.engine, self.caller).triage(None).await?;
            findings.extend(
                report.all_findings().chain(&report.advice).find(|finding| finding.id == id).map(Into::into),
            );
        }
        if findings.is_empty() {
            return Err(Error::not_found(format!(
                "[{}] has no open finding or incident [{}]. To mute what has not begun, name a check and a subject.",
                self.cluster(),
                excerpt(&id)
            )));
        }
        Ok(Scope::Findings { given: id, findings })
    }

    /// A window for a misspelt node would cover nothing, and its owner would find out by being paged.
    fn node(&self, name: String) -> Result<String> {
        let known = Vec::from_iter(self.journal.iter().flat_map(|journal| &journal.watched.node_names));
        if known.is_empty() {
            return Ok(name);
        }
        let exact = known.iter().find(|(id, own)| **own == name || **id == name);
        if let Some((_, own)) =
            exact.or_else(|| known.iter().find(|(_, own)| own.eq_ignore_ascii_case(&name)))
        {
            return Ok((*own).clone());
        }
        let guess = nearest(&name, known.iter().map(|(_, own)| own.as_str()))
            .map_or(String::new(), |own| format!(" Did you mean [{own}]?"));
        Err(mistake(format!("The watcher knows no node [{}].{guess}", excerpt(&name))))
    }
}

/// Returns a mute on one line, without its ID.
pub fn described(mute: &Mute) -> String {
    let until = mute.expires.map_or(String::new(), |time| format!(", until {} UTC", time.to_the_second()));
    let origin = mute.by.as_ref().map_or("in the settings file".to_owned(), |person| format!("by {person}"));
    format!("{}{until}, {origin}: {}", mute.scope.described(), mute.reason)
}
