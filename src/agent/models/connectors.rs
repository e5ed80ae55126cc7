//! Stored connectors, alone or inside a model.

use http::StatusCode;
use serde_json::{Value, json};

use super::registry::DEPLOYED;
use super::{Models, Resource, SEALED};
use crate::agent::Caller;
use crate::error::{Error, Result};
use crate::fields::{Fields, Parameters};
use crate::llm::{Connector, Dialer, McpClient, Remote};
use crate::store::{Collection, Record, Revision};

fn stored(document: &Value) -> Result<Connector> {
    serde::Deserialize::deserialize(document)
        .map_err(|error| Error::internal(format!("The stored connector cannot be read: {error}")))
}

fn still_used(status: StatusCode, models: &[Record], remedy: &str) -> Result<()> {
    let ids: Vec<_> = models.iter().map(|model| model.id.as_str()).collect();
    if ids.is_empty() {
        return Ok(());
    }
    Err(Error::with_status(
        status,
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
        dialer: &Dialer,
    ) -> Result<Value> {
        connector.check(credential, dialer)?;
        Ok(if credential.is_empty() {
            Value::Null
        } else {
            self.settings.vault.seal(credential, record)?.into()
        })
    }

    fn credential(&self, id: &str, body: &Value) -> Result<Parameters> {
        body[SEALED].as_str().map_or(Ok(Parameters::new()), |sealed| self.settings.vault.open(sealed, id))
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
            self.sealed(&connector, &fields.parameters("credential")?, &record.id, &*self.dialer().await?)?;
        self.store.insert(Collection::Connectors, record).await
    }

    /// A connector with these changes, and its sealed credential. `body` is the record that holds it.
    pub(super) fn revised(
        &self,
        document: &Value,
        (id, body): (&str, &Value),
        changes: Fields,
        dialer: &Dialer,
    ) -> Result<(Value, Value)> {
        let connector = stored(document)?.updated(changes)?;
        let credential = if changes.get("credential").is_some() {
            changes.parameters("credential")?
        } else {
            self.credential(id, body)?
        };
        Ok((json!(connector), self.sealed(&connector, &credential, id, dialer)?))
    }

    pub(super) async fn update_connector(&self, id: &str, changes: Fields<'_>) -> Result<Revision> {
        let mut users = self.models_with("connector_id", id).await?;
        users.retain(|model| model.body["model_state"] == DEPLOYED);
        still_used(StatusCode::BAD_REQUEST, &users, "undeploy")?;
        let dialer = self.dialer().await?;
        self.change(Resource::Connector, id, |body| {
            let (document, sealed) = self.revised(body, (id, body), changes, &dialer)?;
            *body = document;
            body[SEALED] = sealed;
            Ok(())
        })
        .await
    }

    pub(super) async fn require_unused_connector(&self, id: &str) -> Result<()> {
        still_used(StatusCode::CONFLICT, &self.models_with("connector_id", id).await?, "delete or update")
    }

    /// `document` is the connector in `record`.
    pub(super) async fn opened(&self, document: &Value, record: &Record) -> Result<Remote> {
        Ok(Remote {
            connector: stored(document)?,
            credential: self.credential(&record.id, &record.body)?,
            dialer: self.dialer().await?,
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
