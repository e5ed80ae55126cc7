//! Writes the history's own records, after each sample, and deletes those that are too old.

use std::time::Duration;

use super::inventory::Inventory;
use super::shift::{Shift, in_time};
use super::trend;
use crate::core::error::{Code, Error, Result};
use crate::history::series::{HOURS, Point, Series, TIERS};
use crate::history::{Entry, select};
use crate::store::{Collection, Record, Store};
use crate::time::{DAY, HOUR, Time};

const ENTRIES_AT_ONCE: usize = 500;

pub struct Recorder<'a> {
    shift: &'a Shift<'a>,
    store: &'a (dyn Store + 'static),
    cluster: &'a str,
    retention: Option<Duration>,
    /// The last sample up to which the series have been summed up.
    summed_up_to: Option<Time>,
    /// The hour in which old records were last deleted, and the disks' trends worked out.
    tidied_in: Option<i64>,
}

impl<'a> Recorder<'a> {
    pub async fn new(shift: &'a Shift<'a>, retention: Option<Duration>) -> Self {
        let summed_up_to = shift.lock().await.state.journal.last_sample;
        Self {
            shift,
            store: shift.roster.store,
            cluster: shift.roster.cluster,
            retention,
            summed_up_to,
            tidied_in: None,
        }
    }

    fn series(&self) -> Series<'a> {
        Series { store: self.store, cluster: self.cluster }
    }

    fn inventory_id(&self) -> String {
        format!("{}/inventory", self.cluster.to_lowercase())
    }

    pub async fn stored_inventory(&self) -> Inventory {
        let load = async {
            let record = self.store.read_one(Collection::Watches, &self.inventory_id()).await?;
            record.map(|record| record.parse_as()).transpose()
        };
        let warn = |error: &Error| tracing::warn!(cluster = self.cluster, %error, "changes from before this start cannot be told");
        in_time(load).await.inspect_err(warn).ok().flatten().unwrap_or_default()
    }

    /// `inventory` is given if it has changed.
    pub async fn write(&mut self, point: &Point, inventory: Option<&Inventory>) -> Result<()> {
        let held = self.shift.lock().await;
        // A store that is down is not worth a time-out, unless it may be the backlog that keeps the state from being saved.
        if let Some(failure) =
            held.failure.as_ref().filter(|_| held.state.journal.unwritten.len() < ENTRIES_AT_ONCE)
        {
            return Err(Error::new(Code::StoreUnavailable, failure));
        }
        drop(held);
        self.write_entries().await?;
        if let Some(inventory) = inventory {
            in_time(self.save_inventory(inventory)).await?;
        }
        if !point.nodes.is_empty() {
            in_time(self.series().add(point)).await?;
        }
        in_time(self.series().sum_up(self.summed_up_to, point.at)).await?;
        self.summed_up_to = Some(point.at);
        let hour = point.at.millis() / HOUR;
        if self.tidied_in != Some(hour) {
            in_time(self.tidy(point.at.millis())).await?;
            self.tidied_in = Some(hour);
        }
        Ok(())
    }

    async fn write_entries(&self) -> Result<()> {
        loop {
            let held = self.shift.lock().await;
            let entries = held.state.journal.unwritten.iter().take(ENTRIES_AT_ONCE);
            let records: Vec<_> = entries.map(|entry| entry.to_record(self.cluster).to_raw()).collect();
            drop(held);
            let written = records.len();
            if written == 0 {
                return Ok(());
            }
            in_time(self.store.create_all(Collection::History, records)).await?;
            self.shift.lock().await.state.journal.unwritten.drain(..written);
        }
    }

    async fn save_inventory(&self, inventory: &Inventory) -> Result<()> {
        let id = self.inventory_id();
        let revision = self.store.read_one(Collection::Watches, &id).await?.map(|stored| stored.revision);
        self.store.put(Collection::Watches, Record::with_id(id, inventory)?, revision).await.map(drop)
    }

    async fn tidy(&self, now: i64) -> Result<()> {
        let trends = trend::of_disks(&self.series().read(HOURS, now - 8 * DAY, now).await?);
        let retention = self.retention.map_or(now, |retention| retention.as_millis().min(now as u128) as i64);
        let mut held = self.shift.lock().await;
        let journal = &mut held.state.journal;
        journal.watched.disk_trends = trends;
        // This is saved first, so that what is deleted reads as a gap, and never as a quiet time.
        if journal.recorded_since < Some(Time::at(now - retention)) {
            journal.recorded_since = Some(Time::at(now - retention));
            self.shift.save(&mut held).await;
        }
        drop(held);
        let lists = Entry::LISTS.map(|list| (list, retention)).into_iter();
        for (list, kept_for) in lists.chain(TIERS.map(|tier| (tier.list, tier.kept_for.min(retention)))) {
            self.store.delete_selected(select(self.cluster, list, 0, now - kept_for - 1)).await?;
        }
        Ok(())
    }
}
