//! The load of the last seconds, as three tables.

use crate::expr::number::{grouped, percentage};
use crate::triage::facts::load::Share;
use crate::triage::facts::top::{IndexLoad, Top};

pub struct Table {
    pub columns: &'static [&'static str],
    /// Each has its share from 0 to 1, and a text for each column.
    pub rows: Vec<(f64, Vec<String>)>,
    /// This says what it means if there are no rows.
    pub nothing: &'static str,
}

fn millis(millis: u64) -> String {
    format!("{} ms", grouped(millis))
}

pub fn tables(top: &Top) -> [Table; 3] {
    let of_index = |one: &IndexLoad| {
        let figures =
            [grouped(one.queries), millis(one.query_millis), grouped(one.writes), millis(one.write_millis)];
        (one.share, [one.name.clone(), percentage(one.share)].into_iter().chain(figures).collect())
    };
    let of_requests = |one: &Share, other: &String| {
        let figures = [
            grouped(one.requests as u64),
            millis(one.busy_millis),
            millis(one.cpu_millis),
            one.indexes.clone(),
            other.clone(),
        ];
        (one.share, [one.name.clone(), percentage(one.share)].into_iter().chain(figures).collect())
    };
    let has = |source| top.sources.contains(&source);
    let no_request =
        if has("running_tasks") { "No request was seen running." } else { "The requests are not known." };
    [
        Table {
            columns: &["Index", "Share", "Queries", "Query time", "Writes", "Write time"],
            rows: top.indexes.iter().map(of_index).collect(),
            nothing: if has("shard_counters") {
                "No shard finished a query or a write."
            } else {
                "The load by index is not known."
            },
        },
        Table {
            columns: &["Client", "Share", "Requests", "Time", "CPU", "Mostly on", "Mostly as"],
            rows: top.clients.iter().map(|one| of_requests(one, &one.shape)).collect(),
            nothing: no_request,
        },
        Table {
            columns: &["Shape", "Share", "Requests", "Time", "CPU", "Mostly on", "Mostly from"],
            rows: top.shapes.iter().map(|one| of_requests(one, &one.client)).collect(),
            nothing: no_request,
        },
    ]
}
