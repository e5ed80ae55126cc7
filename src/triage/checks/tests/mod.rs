//! Each check, on the capture of a healthy cluster with one fault planted, and on a healthy neighbour of that fault.

mod advice;
mod indexes;
mod load;
mod report;
mod shards;
mod traffic;

const MINUTE: i64 = 60_000;
const DAY: i64 = 24 * 60 * MINUTE;
const GIB: u64 = 1 << 30;
