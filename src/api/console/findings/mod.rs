//! Findings: as cards on other pages, and each on a page of its own.

mod cards;
mod fixes;
mod lookup;
mod page;
mod related;

pub use cards::Cards;
pub use page::show;
