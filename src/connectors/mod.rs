//! Remote models and other outside services: connectors, their credentials, and where their calls may go.

mod client_config;
mod connector;
mod credential;
mod egress;
mod failure;
mod functions;
mod mcp_client;
pub mod payload;
pub mod presets;
mod processing;
mod remote;
mod stream;

pub use connector::{Connector, ConnectorFields, require_plain_text};
pub use credential::Credential;
pub use egress::{DEFAULT_ENDPOINTS, Egress, Trust};
pub use functions::{Prediction, Tensor};
pub use mcp_client::McpClient;
pub use remote::Remote;
