//! Formats 2 and 3 had an alarm for each finding. Each becomes an incident that has the finding's ID.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer};

use super::Incidents;
use super::incident::{Incident, Member};
use super::picture::Picture;
use super::told::{News, Told};
use crate::time::Time;
use crate::triage::{Check, Severity};

#[derive(Deserialize)]
struct Either {
    #[serde(default)]
    active: IndexMap<String, Alarm>,
    #[serde(flatten)]
    incidents: Incidents,
}

#[derive(Deserialize)]
struct Alarm {
    #[serde(flatten)]
    member: Member,
    opened: Time,
    relapses: usize,
    told: BTreeMap<String, Notified>,
}

#[derive(Deserialize)]
struct Notified {
    first_check: Check,
    severity: Severity,
    #[serde(default)]
    former_severity: Option<Severity>,
}

pub fn read_either<'de, D: Deserializer<'de>>(stored: D) -> Result<Incidents, D::Error> {
    let Either { active, mut incidents } = Either::deserialize(stored)?;
    for (id, Alarm { member, opened, relapses, told }) in active {
        let mut incident = Incident { id: id.clone(), ..Incident::new(opened, relapses) };
        let picture = Picture::of([&member.finding], &BTreeSet::new());
        for (receiver, Notified { first_check, severity, former_severity }) in told {
            let mut told = Told::nothing_of(&member.finding, opened);
            told.catch_up(&picture, News::Opened, 0, opened);
            (told.first_check, told.severity, told.former_severity) =
                (first_check, severity, former_severity);
            incident.told.insert(receiver, told);
        }
        incident.last_picture = Some(picture);
        incident.members.insert(id, member);
        incidents.open.push(incident);
    }
    Ok(incidents)
}
