//! What the commands and the console share: the filters that people fill in, and the rows and
//! sentences that they read. It knows neither HTML nor terminals.

pub mod agent_form;
mod filter;
pub mod fix;
pub mod history;
pub mod indexes;
mod listing;
pub mod muting;
mod paging;
mod placement;
pub mod plan;
pub mod post_mortem;
mod reader;
pub mod shards;
pub mod sources;
pub mod text;
pub mod top;
mod window;

pub use filter::{Field, Filter};
pub use listing::{Listing, Subject, grade, instant};
pub use placement::Placement;
pub use reader::Reader;
pub use window::{Voice, Window, reworded};
