//! Stored connectors, alone or inside a model.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::model::Model;
use super::settings::Feature;
use super::{Models, Resource, on_cluster};
use crate::cluster::Session;
use crate::connectors::{Connector, ConnectorFields, Credential, Egress, McpClient, Remote, Web};
use crate::core::error::{Code, Error, Result};
use crate::core::gap::Notes;
use crate::core::id::new_id;
use crate::expr::template::Variables;
use crate::resources::caller::Caller;
use crate::resources::typed;
use crate::store::Revision;

/// A connector with its credential, which is encrypted for the record that holds them.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredConnector {
    #[serde(flatten)]
    pub connector: Connector,
    pub credential: Option<String>,
}

impl Models {
    /// Returns the new ID, with notes on what would stop every call.
    pub async fn create_connector(
        &self,
        chosen_id: Option<String>,
        fields: ConnectorFields,
        caller: &Caller,
    ) -> Result<(String, Notes)> {
        caller.require_author()?;
        if fields.is_dry_run()? {
            return Ok(("dryRunConnector".to_owned(), Notes::default()));
        }
        let id = chosen_id.unwrap_or_else(new_id);
        let mut notes = fields.ignored_parts();
        let credential = fields.credential().unwrap_or_default();
        let stored =
            self.checked_and_encrypted(Connector::new(fields)?, credential, &id, &self.egress().await?)?;
        let id = self.create(Resource::Connector, id, json!(stored), caller).await?;
        notes.append(self.remote(&id, caller).await?.obstacles(&caller.cluster).await);
        Ok((id, notes))
    }

    /// Calls an action of one of masthand's connectors, or else of the cluster's. Also returns whether
    /// the reply may be a model's words.
    pub async fn call_connector(
        &self,
        id: &str,
        action: &str,
        variables: &Variables<'_>,
        session: &Session,
        caller: &Caller,
    ) -> Result<(Value, bool)> {
        match self.remote(id, caller).await {
            Ok(remote) => Ok((
                remote.call(action, variables, session).await?,
                remote.connector.action(action)?.is_prediction(),
            )),
            Err(error)
                if error.code == Code::NotFound
                    && session.on_default_cluster().ml_commons_has("connectors", id).await =>
            {
                Ok((on_cluster::call_connector(id, action, variables, session).await?, true))
            }
            Err(error) => Err(error),
        }
    }

    pub async fn web(&self, caller: &Caller) -> Result<Web> {
        caller.require_stored_access()?;
        Ok(Web(self.egress().await?))
    }

    pub async fn remote(&self, id: &str, caller: &Caller) -> Result<Remote> {
        caller.require_stored_access()?;
        let stored: StoredConnector = typed::read(&self.find(Resource::Connector, id, caller).await?)?;
        let credential = self.decrypted(stored.credential.as_deref(), id)?;
        Ok(self.remote_of(stored.connector, credential, self.egress().await?))
    }

    pub async fn mcp_client(&self, id: &str, caller: &Caller) -> Result<McpClient> {
        self.require_switched_on(Feature::McpConnector).await?;
        self.remote(id, caller).await?.connect_mcp().await
    }

    pub(super) async fn update_connector(&self, id: &str, changes: ConnectorFields) -> Result<Revision> {
        let is_deployed_user =
            |model: &Model| model.connector_id.as_deref() == Some(id) && model.is_deployed();
        require_no_users(
            &self.ids_where(Resource::Model, is_deployed_user).await?,
            Code::Rejected,
            "undeploy",
        )?;
        let egress = self.egress().await?;
        self.change(Resource::Connector, id, |stored| self.with_changes(stored, changes.clone(), id, &egress))
            .await
    }

    pub(super) async fn require_unused_connector(&self, id: &str) -> Result<()> {
        let is_user = |model: &Model| model.connector_id.as_deref() == Some(id);
        require_no_users(&self.ids_where(Resource::Model, is_user).await?, Code::InUse, "delete or update")
    }

    /// Fails unless the connector exists and can make predictions.
    pub(super) async fn require_predicting(&self, id: &str, caller: &Caller) -> Result<()> {
        let stored: StoredConnector = typed::read(&self.find(Resource::Connector, id, caller).await?)?;
        if stored.connector.actions.is_empty() {
            return Err(Error::invalid("Cannot Create a Model from MCP Connector"));
        }
        Ok(())
    }

    /// `record` is the ID of the connector, or of the model that holds it.
    pub(super) fn with_changes(
        &self,
        stored: StoredConnector,
        changes: ConnectorFields,
        record: &str,
        egress: &Arc<Egress>,
    ) -> Result<StoredConnector> {
        let credential = match changes.credential() {
            Some(credential) => credential,
            None => self.decrypted(stored.credential.as_deref(), record)?,
        };
        self.checked_and_encrypted(stored.connector.updated(changes)?, credential, record, egress)
    }

    pub(super) fn checked_and_encrypted(
        &self,
        connector: Connector,
        credential: Credential,
        record: &str,
        egress: &Arc<Egress>,
    ) -> Result<StoredConnector> {
        let remote = self.remote_of(connector, credential, egress.clone());
        remote.check()?;
        let credential = if remote.credential.is_empty() {
            None
        } else {
            Some(remote.credential.encrypt(self.settings.cipher.as_ref(), record)?)
        };
        Ok(StoredConnector { connector: remote.connector, credential })
    }

    pub(super) fn decrypted(&self, credential: Option<&str>, record: &str) -> Result<Credential> {
        let Some(encrypted) = credential else { return Ok(Credential::default()) };
        Credential::decrypt(encrypted, self.settings.cipher.as_ref(), record)
    }

    pub(super) fn remote_of(
        &self,
        connector: Connector,
        credential: Credential,
        egress: Arc<Egress>,
    ) -> Remote {
        Remote { connector, credential, egress, limits: self.limits }
    }
}

fn require_no_users(models: &[String], code: Code, remedy: &str) -> Result<()> {
    if models.is_empty() {
        return Ok(());
    }
    let message = format!(
        "{} models are still using this connector, please {remedy} the models first: [{}]",
        models.len(),
        models.join(", ")
    );
    Err(Error::new(code, message))
}
