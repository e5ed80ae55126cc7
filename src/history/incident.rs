//! Finds the time that an incident took.

use super::History;
use super::entry::{Entry, select};
use super::journal::{Journal, LEAD_UP_MILLIS};
use super::period::Period;
use crate::core::error::{Error, Result, excerpt};
use crate::time::{MINUTE, Time, TimeRange};

/// A fix is recorded as done a little after the finding has gone.
const AFTERMATH: i64 = MINUTE;

impl History {
    /// Returns the period from the lead-up of an incident to just after its end.
    pub async fn period_of_incident(
        &self,
        cluster: &str,
        journal: Option<&Journal>,
        id: &str,
    ) -> Result<Period> {
        let now = Time::now().millis();
        let mut range: Option<TimeRange> = None;
        let mut include = |entry: &Entry| {
            if let Entry::Finding(episode) = entry
                && episode.belongs_to(id)
            {
                let (first, last) = (episode.opened.millis(), episode.closed.map_or(now, Time::millis));
                let known = range.unwrap_or(TimeRange { first, last });
                range = Some(TimeRange { first: known.first.min(first), last: known.last.max(last) });
            }
        };
        if let Some(journal) = journal {
            journal.open.values().for_each(|episode| include(&Entry::Finding(episode.clone().into())));
            journal.unwritten.iter().for_each(&mut include);
        }
        let mut cursor = self.store.select(select(cluster, "findings", 0, i64::MAX));
        while let Some(page) = cursor.next_page().await? {
            for record in page.iter().filter(|record| record.body.contains(id)) {
                include(&record.parse_as()?);
            }
        }
        let Some(TimeRange { first, last }) = range else {
            return Err(Error::not_found(format!(
                "The history of [{cluster}] has no incident [{}]. It may be of another cluster, or older than the history.",
                excerpt(id)
            )));
        };
        Ok(Period {
            range: TimeRange { first: first - LEAD_UP_MILLIS, last: (last + AFTERMATH).min(now) },
            is_moment: false,
        })
    }
}
