//! Writes the history's own records, after each sample, and deletes those that are too old.

use std::time::Duration;

use super::inventory::Inventory;
use super::lease::{Lease, with_timeout};
use super::trend;
use crate::core::error::Result;
use crate::history::series::{OF_NODES, OF_STREAMS, Point, Series, Tiers};
use crate::history::{Entry, select};
use crate::store::{Collection, Record, Store};
use crate::time::{DAY, HOUR, Time};

const ENTRIES_AT_ONCE: usize = 500;

pub struct Recorder<'a> {
    lease: &'a Lease<'a>,
    store: &'a (dyn Store + 'static),
    cluster: &'a str,
    retention: Option<Duration>,
    /// The last sample up to which the series have been summed up.
    summed_up_to: Option<Time>,
    /// The hour in which old records were last deleted, and the disks' trends worked out.
    pruned_in: Option<i64>,
}

impl<'a> Recorder<'a> {
    pub async fn new(lease: &'a Lease<'a>, retention: Option<Duration>) -> Self {
        let summed_up_to = lease.lock().await.state.journal.last_sample;
        Self {
            lease,
            store: lease.election.store,
            cluster: lease.election.cluster,
            retention,
            summed_up_to,
            pruned_in: None,
        }
    }

    fn series(&self, tiers: Tiers) -> Series<'a> {
        Series { store: self.store, cluster: self.cluster, tiers }
    }

    fn inventory_id(&self) -> String {
        format!("{}/inventory", self.cluster.to_lowercase())
    }

    pub async fn stored_inventory(&self) -> Inventory {
        let load = async {
            let record = self.store.read_one(Collection::Watches, &self.inventory_id()).await?;
            record.map(|record| record.parse_as::<Inventory>()).transpose()
        };
        match with_timeout(load).await {
            Ok(stored) => stored.unwrap_or_default(),
            // The time before this start is a gap in the history, which covers the changes that are missed.
            Err(error) => {
                tracing::warn!(cluster = self.cluster, %error, "changes from before this start cannot be told");
                Inventory::default()
            }
        }
    }

    /// The first point is of the nodes, and the second of the streams. `inventory` is given if it has changed.
    pub async fn write(&mut self, points: &[Point; 2], inventory: Option<&Inventory>) -> Result<()> {
        let leased = self.lease.lock().await;
        // A store that is down is not worth a time-out, unless it may be the backlog that keeps the state from being saved.
        if leased.state.journal.unwritten.len() < ENTRIES_AT_ONCE {
            leased.require_saved()?;
        }
        drop(leased);
        self.correct_dates().await?;
        self.write_entries().await?;
        if let Some(inventory) = inventory {
            with_timeout(self.save_inventory(inventory)).await?;
        }
        for (tiers, point) in [OF_NODES, OF_STREAMS].into_iter().zip(points) {
            if !point.nodes.is_empty() {
                with_timeout(self.series(tiers).add(point)).await?;
            }
            with_timeout(self.series(tiers).sum_up(self.summed_up_to, point.at)).await?;
        }
        let [point, _] = points;
        self.summed_up_to = Some(point.at);
        let hour = point.at.millis() / HOUR;
        if self.pruned_in != Some(hour) {
            with_timeout(self.prune(point.at)).await?;
            self.pruned_in = Some(hour);
        }
        Ok(())
    }

    /// Moves back what was stored while the clock was ahead. A gap or a finding that ends in the future
    /// would otherwise cover all the time until then.
    async fn correct_dates(&self) -> Result<()> {
        let Some(limit) = self.lease.lock().await.state.misdated_after else { return Ok(()) };
        let misdated = |list| select(self.cluster, list, limit.millis() + 1, i64::MAX);
        for list in Entry::LISTS {
            let mut cursor = self.store.select(misdated(list));
            while let Some(page) = with_timeout(cursor.next_page()).await? {
                let mut corrected = Vec::new();
                for record in &page {
                    let mut entry: Entry = record.parse_as()?;
                    entry.clamp_times(limit);
                    corrected.push(entry.to_record(self.cluster).to_raw());
                }
                let ids: Vec<_> = page.into_iter().map(|record| record.id).collect();
                with_timeout(self.store.create_all(Collection::History, corrected)).await?;
                with_timeout(self.store.delete_all(Collection::History, &ids)).await?;
            }
        }
        for tier in OF_NODES.into_iter().chain(OF_STREAMS) {
            with_timeout(self.store.delete_selected(misdated(tier.list))).await?;
        }
        // No newer entry may be written before this is saved, because the next watcher would move it too.
        let mut leased = self.lease.lock().await;
        leased.state.misdated_after = None;
        self.lease.save(&mut leased).await;
        leased.require_saved()
    }

    async fn write_entries(&self) -> Result<()> {
        loop {
            let leased = self.lease.lock().await;
            let entries = leased.state.journal.unwritten.iter().take(ENTRIES_AT_ONCE);
            let records: Vec<_> = entries.map(|entry| entry.to_record(self.cluster).to_raw()).collect();
            drop(leased);
            let written = records.len();
            if written == 0 {
                return Ok(());
            }
            with_timeout(self.store.create_all(Collection::History, records)).await?;
            self.lease.lock().await.state.journal.unwritten.drain(..written);
        }
    }

    async fn save_inventory(&self, inventory: &Inventory) -> Result<()> {
        let id = self.inventory_id();
        let revision = self.store.read_one(Collection::Watches, &id).await?.map(|stored| stored.revision);
        self.store.put(Collection::Watches, Record::with_id(id, inventory)?, revision).await.map(drop)
    }

    async fn prune(&self, sampled_at: Time) -> Result<()> {
        let hours = self
            .series(OF_NODES)
            .read(OF_NODES[2], sampled_at.millis() - 8 * DAY, sampled_at.millis())
            .await?;
        let mut leased = self.lease.lock().await;
        let now = leased.state.time_for_expiry(sampled_at).millis();
        let retention = self.retention.map_or(now, |retention| retention.as_millis().min(now as u128) as i64);
        let journal = &mut leased.state.journal;
        journal.watched.disk_trends = trend::of_disks(&hours);
        // This is saved first, so that what is deleted reads as a gap, and never as a quiet time.
        if journal.recorded_since < Some(Time::at(now - retention)) {
            journal.recorded_since = Some(Time::at(now - retention));
            self.lease.save(&mut leased).await;
        }
        leased.require_saved()?;
        drop(leased);
        let lists = Entry::LISTS.map(|list| (list, retention)).into_iter();
        let tiers = OF_NODES.into_iter().chain(OF_STREAMS);
        for (list, kept_for) in lists.chain(tiers.map(|tier| (tier.list, tier.kept_for.min(retention)))) {
            self.store.delete_selected(select(self.cluster, list, 0, now - kept_for - 1)).await?;
        }
        Ok(())
    }
}
