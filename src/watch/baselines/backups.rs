//! The cluster's newest snapshot, so that it is noticed when there is none as new any more.

use serde::{Deserialize, Serialize};

use super::{Deviations, Look};
use crate::triage::facts::deviation::Kind;

#[derive(Default, Serialize, Deserialize)]
pub struct Baseline(Option<Newest>);

#[derive(Serialize, Deserialize)]
struct Newest {
    repository: String,
    snapshot: String,
    taken: i64,
}

impl Baseline {
    /// People delete a snapshot that they took by hand, so only the loss of a repository's last one counts.
    pub fn learn(&mut self, look: &Look, deviations: &mut Deviations) {
        let Some(repositories) = look.facts.repositories.complete() else { return };
        let mut all = Vec::new();
        for repository in repositories {
            // A repository that cannot be read has a finding or a gap of its own.
            let Some(snapshots) = repository.snapshots.complete().filter(|_| repository.damage.is_none())
            else {
                return;
            };
            let usable = snapshots.iter().filter(|snapshot| snapshot.has_succeeded());
            all.extend(
                usable.map(|snapshot| (snapshot.start_time_in_millis, &repository.name, &snapshot.name)),
            );
        }
        if let Some(Newest { repository, snapshot, taken }) = &self.0 {
            let is_gone = all.iter().all(|(time, own, _)| *own != repository && time < taken);
            deviations.set(
                repository,
                Kind::BackupGone { snapshot: snapshot.clone(), taken: *taken },
                is_gone,
            );
            if is_gone {
                return;
            }
        }
        self.0 = all.into_iter().max().map(|(taken, repository, snapshot)| Newest {
            repository: repository.clone(),
            snapshot: snapshot.clone(),
            taken,
        });
    }
}
