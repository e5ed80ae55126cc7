//! Each check, on the capture of a healthy cluster with one fault planted, and on a healthy neighbour of that fault.

mod advice;
mod false_alarms;
mod gates;
mod indexes;
mod load;
mod report;
mod room;
mod shards;
mod traffic;

use crate::time::{DAY, MINUTE};

const GIB: u64 = 1 << 30;
