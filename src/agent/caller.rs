//! Who a run or a change is for, and the one place that says what they may do.

use crate::cluster::Session;
use crate::error::{Error, Result};
use crate::store::Record;

pub struct Caller {
    pub cluster: Session,
    pub standing: Standing,
}

#[derive(Clone)]
pub enum Standing {
    /// An admin, or anyone at all if the cluster has no security.
    Admin(Option<String>),
    /// A user with a role that allows stored resources.
    Member(String),
    /// A user who may only run tools that read. Holds the roles that would allow more.
    Reader { name: String, roles_needed: String },
    /// The holder of a `read` API key, who may run agents but change neither them nor the cluster.
    ReadKey(String),
    /// Someone on this machine, while the cluster has never said whether it has users. Named after
    /// their credentials, if they sent any.
    Guest(Option<String>),
}

impl Caller {
    pub fn new(mut cluster: Session, standing: Standing) -> Self {
        match standing {
            Standing::Reader { .. } => {
                cluster.forbid_writes("the caller has none of the roles in --agent-roles")
            }
            Standing::ReadKey(_) => cluster.forbid_writes("the API key's role is read"),
            _ => {}
        }
        Self { cluster, standing }
    }

    fn name(&self) -> Option<&str> {
        match &self.standing {
            Standing::Admin(name) | Standing::Guest(name) => name.as_deref(),
            Standing::Member(name) | Standing::ReadKey(name) | Standing::Reader { name, .. } => Some(name),
        }
    }

    /// The name that the cluster knows the caller by.
    pub fn user_name(&self) -> Option<&str> {
        self.name().filter(|_| !matches!(self.standing, Standing::Guest(_)))
    }

    pub fn require_stored_access(&self) -> Result<()> {
        match &self.standing {
            Standing::Reader { name, roles_needed } => Err(Error::forbidden(format!(
                "Agents, tasks and memories need one of the roles [{roles_needed}], and [{name}] has none."
            ))),
            _ => Ok(()),
        }
    }

    pub fn require_author(&self) -> Result<()> {
        match self.standing {
            Standing::ReadKey(_) => {
                Err(Error::forbidden("Registering needs an API key whose role is admin."))
            }
            _ => Ok(()),
        }
    }

    /// A new record that belongs to this caller.
    pub fn record(&self, body: serde_json::Value) -> Record {
        Record { owner: self.name().map(str::to_owned), ..Record::new(body) }
    }

    /// Whether the caller may change an agent, or see a task or a memory.
    pub fn owns(&self, owner: Option<&str>) -> bool {
        self.is_admin() || owner == self.name()
    }

    pub fn is_admin(&self) -> bool {
        matches!(self.standing, Standing::Admin(_))
    }

    /// `what` has its article: "An agent".
    pub fn require_owner(&self, record: &Record, what: &str) -> Result<()> {
        if self.owns(record.owner.as_deref()) {
            return Ok(());
        }
        Err(Error::forbidden(format!("{what} can be changed only by its creator or an admin.")))
    }

    /// Agents, models and connectors are shared among the cluster's users, but not with guests.
    pub fn may_use(&self, owner: Option<&str>) -> bool {
        !matches!(self.standing, Standing::Guest(_)) || owner.is_none() || self.owns(owner)
    }
}
