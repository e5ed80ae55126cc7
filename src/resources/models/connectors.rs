//! Stored connectors, alone or inside a model.

use serde_json::{Value, json};

use super::registry::DEPLOYED;
use super::{Models, Resource, SEALED};
use crate::connectors::{Connector, Egress, McpClient, Remote};
use crate::core::error::{Code, Error, Result};
use crate::expr::fields::{Fields, Parameters};
use crate::resources::Caller;
use crate::store::{Collection, Record, Revision};

fn stored(document: &Value) -> Result<Connector> {
    serde::Deserialize::deserialize(document)
        .map_err(|error| Error::internal(format!("The stored connector cannot be read: {error}")))
}

fn still_used(code: Code, models: &[Record], remedy: &str) -> Result<()> {
    let ids: Vec<_> = models.iter().map(|model| model.id.as_str()).collect();
    if ids.is_empty() {
        return Ok(());
    }
    Err(Error::new(
        code,
        format!(
            "{} models are still using this connector, please {remedy} the models first: [{}]",
            ids.len(),
            ids.join(", ")
        ),
    ))
}

impl Models {
    /// Checks a connector, and seals its credential for the record that will hold it.
    pub(super) fn sealed(
        &self,
        connector: &Connector,
        credential: &Parameters,
        record: &str,
        egress: &Egress,
    ) -> Result<Value> {
        connector.check(credential, egress)?;
        Ok(if credential.is_empty() {
            Value::Null
        } else {
            self.cipher()?.encrypt(&json!(credential).to_string(), record)?.into()
        })
    }

    fn credential(&self, id: &str, body: &Value) -> Result<Parameters> {
        let Some(sealed) = body[SEALED].as_str() else { return Ok(Parameters::new()) };
        let opened = self.cipher()?.decrypt(sealed, id).and_then(|text| serde_json::from_str(&text).ok());
        opened.ok_or_else(|| Error::internal("The credential was encrypted with another secret_key. Use that key, or set the credential again."))
    }

    fn cipher(&self) -> Result<&crate::core::cipher::Cipher> {
        self.settings.cipher.as_ref().ok_or_else(|| Error::internal("Credentials need a key to encrypt them. Give every replica the same secret_key in its settings."))
    }

    pub async fn create_connector(&self, request: &Value, caller: &Caller) -> Result<String> {
        caller.require_author()?;
        let fields = Fields::of("the request body", request)?;
        if fields.flag("dry_run")? {
            return Ok("dryRunConnector".to_owned());
        }
        let connector = Connector::parse(fields)?;
        let mut record = caller.record(json!(connector));
        record.body[SEALED] =
            self.sealed(&connector, &fields.parameters("credential")?, &record.id, &*self.egress().await?)?;
        self.store.insert(Collection::Connectors, record).await
    }

    /// A connector with these changes, and its sealed credential. `body` is the record that holds it.
    pub(super) fn revised(
        &self,
        document: &Value,
        (id, body): (&str, &Value),
        changes: Fields,
        egress: &Egress,
    ) -> Result<(Value, Value)> {
        let connector = stored(document)?.updated(changes)?;
        let credential = if changes.get("credential").is_some() {
            changes.parameters("credential")?
        } else {
            self.credential(id, body)?
        };
        Ok((json!(connector), self.sealed(&connector, &credential, id, egress)?))
    }

    pub(super) async fn update_connector(&self, id: &str, changes: Fields<'_>) -> Result<Revision> {
        let mut users = self.models_with("connector_id", id).await?;
        users.retain(|model| model.body["model_state"] == DEPLOYED);
        still_used(Code::Rejected, &users, "undeploy")?;
        let egress = self.egress().await?;
        self.change(Resource::Connector, id, |body| {
            let (document, sealed) = self.revised(body, (id, body), changes, &egress)?;
            *body = document;
            body[SEALED] = sealed;
            Ok(())
        })
        .await
    }

    pub(super) async fn require_unused_connector(&self, id: &str) -> Result<()> {
        still_used(Code::InUse, &self.models_with("connector_id", id).await?, "delete or update")
    }

    /// `document` is the connector in `record`.
    pub(super) async fn opened(&self, document: &Value, record: &Record) -> Result<Remote> {
        Ok(Remote {
            connector: stored(document)?,
            credential: self.credential(&record.id, &record.body)?,
            egress: self.egress().await?,
        })
    }

    pub async fn remote(&self, id: &str, caller: &Caller) -> Result<Remote> {
        let record = self.find(Resource::Connector, id, caller).await?;
        self.opened(&record.body, &record).await
    }

    pub async fn mcp_client(&self, id: &str, caller: &Caller) -> Result<McpClient> {
        self.require_switched_on("mcp_connector_enabled", "The MCP connector").await?;
        self.remote(id, caller).await?.connect_mcp().await
    }
}
