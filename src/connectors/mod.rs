//! Remote models and other outside services: connectors, what they may reach, and the providers'
//! formats. Knows nothing of tools or of stored records.

mod connector;
mod egress;

mod functions;
mod mcp_client;
mod payload;
pub mod presets;
mod remote;

pub use connector::{Connector, require_plain_text};
pub use egress::{DEFAULT_ENDPOINTS, Egress, Trust};
pub use mcp_client::McpClient;
pub use payload::Values;
pub use remote::Remote;
