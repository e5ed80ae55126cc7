//! Remote models and other outside services: connectors, their credentials, and where their calls may go.

mod batching;
mod client_config;
mod connector;
mod credential;
mod egress;
mod failure;
mod guard;
mod mcp_client;
mod mcp_sse;
mod mutual_tls;
mod obstacles;
mod openai;
mod painless;
pub mod payload;
mod post_process;
mod pre_process;
mod prediction;
pub mod presets;
mod processing;
mod remote;
mod stream;
mod web;

pub use batching::BatchLimits;
pub use connector::{Connector, ConnectorFields, require_plain_text};
pub use credential::Credential;
pub use egress::{DEFAULT_ENDPOINTS, Egress, Trust};
pub use guard::{CallContext, Guard, Passage, Side};
pub use mcp_client::{McpClient, McpTool};
pub use painless::escaped;
pub use post_process::{Prediction, predictions_in, reply_of};
pub use pre_process::PredictRequest;
pub use processing::select;
pub use remote::Remote;
pub use web::{Page, Web};
