//! Who a run or a change is for, and the one place that says what they may do with stored records.

use super::history_access::HistoryAccess;
use crate::cluster::Session;
use crate::core::error::{Error, Result};
use crate::core::owner::Owner;
use crate::store::{Collection, Record, Selection};

pub struct Caller {
    pub cluster: Session,
    /// The caller, as the owner of what they create.
    pub owner: Owner,
    role: Role,
    pub history_access: HistoryAccess,
}

#[derive(Clone)]
pub enum Role {
    /// An admin may see and change every record.
    Admin,
    /// A member may store records, use those that are shared, and change their own.
    Member,
    /// The holder of a `read` API key may run agents, but change neither them nor a cluster.
    ReadKey,
    /// This user may read models, connectors, and their own tasks and memories, as upstream's `ml_read_access` may.
    Reader { roles_needed: String },
    /// This user has none of the roles that allow stored records, and may only run tools that read.
    ToolsOnly { roles_needed: String },
}

impl Caller {
    pub fn new(mut cluster: Session, owner: Owner, role: Role, history_access: HistoryAccess) -> Self {
        match role {
            Role::Reader { .. } | Role::ToolsOnly { .. } => {
                cluster.permit.restrict_to_reads("the caller has none of the roles in --agent-roles");
            }
            Role::ReadKey => cluster.permit.restrict_to_reads("the API key's role is read"),
            Role::Admin | Role::Member => {}
        }
        Self { cluster, owner, role, history_access }
    }

    pub fn is_admin(&self) -> bool {
        matches!(self.role, Role::Admin)
    }

    /// `what` starts the refusal's sentence, such as "Muting".
    pub fn require_admin(&self, what: &str) -> Result<()> {
        if self.is_admin() {
            return Ok(());
        }
        Err(Error::forbidden(format!(
            "{what} is for admins: users with all_access, and API keys whose role is admin."
        )))
    }

    /// Returns the name by which the history knows the caller.
    pub fn person(&self) -> String {
        self.owner.name().unwrap_or_else(|| "the operator".to_owned())
    }

    /// Fails unless the caller may at least read models, connectors, tasks and memories.
    pub fn require_read_access(&self) -> Result<()> {
        if matches!(self.role, Role::Reader { .. }) { Ok(()) } else { self.require_stored_access() }
    }

    pub fn require_stored_access(&self) -> Result<()> {
        let (Role::Reader { roles_needed } | Role::ToolsOnly { roles_needed }) = &self.role else {
            return Ok(());
        };
        let name = self.owner.name().unwrap_or_default();
        Err(Error::forbidden(format!(
            "Agents, tasks and memories need one of the roles [{roles_needed}], and [{name}] has none."
        )))
    }

    /// Fails unless the caller may register agents, models and tools.
    pub fn require_author(&self) -> Result<()> {
        if matches!(self.role, Role::ReadKey) {
            return Err(Error::forbidden("Registering needs an API key whose role is admin."));
        }
        self.require_stored_access()
    }

    /// Adds to an error that something is missing how to get it, if the cluster's own ML Commons has it.
    /// `kind` starts its route there.
    pub async fn advise_import(&self, mut missing: Error, kind: &str, id: &str) -> Error {
        if self.cluster.for_step().ml_commons_has(kind, id).await {
            missing.message += ". It is in the cluster's own ML Commons: run `masthand import --from-ml-commons` to take it over.";
        }
        missing
    }

    /// Returns a new record that belongs to this caller.
    pub fn record(&self, body: serde_json::Value) -> Record {
        Record { owner: self.owner.clone(), ..Record::new(body) }
    }

    /// Whether the caller may change a record of this owner's, or see their tasks and memories.
    pub fn owns(&self, owner: &Owner) -> bool {
        self.is_admin() || *owner == self.owner
    }

    /// Selects the records for which [`Self::owns`] holds.
    pub fn own_records(&self, collection: Collection) -> Selection {
        let owner = if self.is_admin() { None } else { Some(self.owner.clone()) };
        Selection { owner, ..Selection::of(collection) }
    }

    /// `what` starts the refusal's sentence, such as "An agent".
    pub fn require_owner(&self, owner: &Owner, what: &str) -> Result<()> {
        if self.owns(owner) {
            return Ok(());
        }
        Err(Error::forbidden(format!("{what} can be changed only by its creator or an admin.")))
    }

    /// Whether the caller may read and run an agent, model, connector or tool of this owner's.
    /// Everyone shares those, except that a guest gets none that belongs to a named person or key.
    pub fn may_use(&self, owner: &Owner) -> bool {
        match (&self.owner, owner) {
            (Owner::Guest(_), Owner::User(_) | Owner::Key(_)) => false,
            (Owner::Guest(own), Owner::Guest(other)) => other.is_empty() || own == other,
            _ => true,
        }
    }
}
