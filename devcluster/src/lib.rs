//! Real OpenSearch nodes for masthand's tests and demo, a double of the plugins that those nodes
//! lack, sample data to put in them, and the drill.

mod api;
mod certificates;
pub mod crowd;
mod distribution;
pub mod double;
mod download;
pub mod drill;
mod node;
mod ports;
mod process;
pub mod sample;
pub mod scenario;
pub mod scripted;

pub use api::{Api, Reply};
pub use certificates::Certificates;
pub use node::Node;
pub use process::Supervised;
