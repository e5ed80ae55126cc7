//! Remote models and other outside services: connectors, what they may reach, and the providers'
//! formats. Knows nothing of tools or of stored records.

mod connector;
mod dialer;
pub mod format;
mod functions;
mod mcp_client;
mod payload;
pub mod presets;
mod remote;
mod vault;

pub use connector::{Connector, require_plain_text};
pub use dialer::{DEFAULT_ENDPOINTS, Dialer, Trust};
pub use mcp_client::McpClient;
pub use payload::Values;
pub use remote::Remote;
pub use vault::Vault;
