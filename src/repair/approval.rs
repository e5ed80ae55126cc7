//! From a person's approval to a run that has begun. Anything that fails here has changed nothing.

use std::fmt;
use std::str::FromStr;

use super::Repairs;
use super::ledger::{Ledger, Lock};
use super::plan::{Job, Plan};
use super::planning::Goal;
use super::run::{Run, Status};
use crate::core::effect::Effect;
use crate::core::error::{Code, Error, Result};
use crate::core::id::{new_id, of_content};
use crate::time::{MINUTE, Time};
use crate::triage::remedy::Indexes;
use crate::triage::words::first_of;

const VALID_FOR: i64 = 15 * MINUTE;

/// This is handed out with a plan that is shown. It names the one run that it can start, and so works once.
pub struct Ticket {
    digest: String,
    expires: i64,
    nonce: String,
    /// This is made of the other fields and the person.
    check: String,
}

pub struct Approval {
    pub ticket: Ticket,
    /// These are the indexes whose names the person typed.
    pub accepts_loss_of: Indexes,
}

/// A run that is recorded and holds the cluster, and has taken no step yet.
pub struct Begun {
    pub run: Run,
    pub(super) goal: Option<Goal>,
    /// A run that only waits for a person keeps nobody else from the cluster.
    pub(super) lock: Option<Lock>,
}

impl Ticket {
    pub fn new(person: &str, plan: &Plan) -> Self {
        let ticket = Self {
            digest: plan.digest.clone(),
            expires: Time::now().millis() + VALID_FOR,
            nonce: new_id(),
            check: String::new(),
        };
        Self { check: ticket.check_for(person), ..ticket }
    }

    fn check_for(&self, person: &str) -> String {
        of_content(&format!("{:?}", (person, &self.digest, self.expires, &self.nonce)))
    }

    /// Returns the ID of the run that it starts.
    pub fn run_id(&self) -> String {
        format!("run-{}", &of_content(&self.check)[..12])
    }
}

impl fmt::Display for Ticket {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}.{}.{}", self.digest, self.expires, self.nonce, self.check)
    }
}

impl FromStr for Ticket {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let broken = || Error::invalid("The form has no approval. Open the plan again.");
        let [digest, expires, nonce, check] = Vec::from_iter(text.split('.'))[..] else {
            return Err(broken());
        };
        Ok(Self {
            digest: digest.to_owned(),
            expires: expires.parse().map_err(|_| broken())?,
            nonce: nonce.to_owned(),
            check: check.to_owned(),
        })
    }
}

impl Repairs<'_> {
    /// Fails if the person may not change the cluster, whatever the plan.
    pub fn require_writing(&self) -> Result<()> {
        self.session.permit.require(Effect::Writes)
    }

    /// Whether some run is under way on the cluster.
    pub async fn is_busy(&self) -> Result<bool> {
        Ok(Ledger::read(self.history).await?.is_held(&self.cluster_uuid().await?))
    }

    /// Whether there is such a run. One that has the cluster and is still checking its plan is waited for.
    pub async fn has_begun(&self, id: &str) -> bool {
        loop {
            let is_starting =
                Ledger::read(self.history).await.is_ok_and(|ledger| ledger.is_running_anywhere(id));
            let is_recorded = self.run(id).await.is_ok();
            if is_recorded || !is_starting {
                return is_recorded;
            }
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        }
    }

    /// Takes the cluster, makes the plan anew, and records the run if that is the very plan that was approved.
    pub async fn begin(&self, job: &Job, approval: &Approval) -> Result<Begun> {
        let ticket = &approval.ticket;
        self.require_writing()?;
        if ticket.check != ticket.check_for(&self.person) {
            return Err(Error::forbidden("That plan was shown to someone else. Open it yourself."));
        }
        if ticket.expires < Time::now().millis() {
            return Err(Error::new(
                Code::InUse,
                "The plan was shown over 15 minutes ago, so its approval has expired. Look at it again.",
            ));
        }
        let cluster_uuid = self.cluster_uuid().await?;
        let lock =
            Lock::acquire(self.store.clone(), &cluster_uuid, Some(&ticket.run_id()), &self.person, None)
                .await?;
        match self.check_and_record(job, approval).await {
            Ok((run, goal)) if run.plan.changes_anything() => Ok(Begun { run, goal, lock: Some(lock) }),
            outcome => {
                lock.release().await;
                outcome.map(|(run, goal)| Begun { run, goal, lock: None })
            }
        }
    }

    async fn check_and_record(
        &self,
        job: &Job,
        Approval { ticket, accepts_loss_of }: &Approval,
    ) -> Result<(Run, Option<Goal>)> {
        let (plan, goal) =
            self.plan_with_goal(job).await.map_err(|error| error.during("The plan no longer holds"))?;
        if plan.digest != ticket.digest {
            return Err(Error::new(
                Code::InUse,
                "The plan is stale, because the cluster has changed since it was made. Look at the new one.",
            ));
        }
        if plan.loses_data_of.difference(accepts_loss_of).next().is_some() {
            let names = first_of(20, plan.loses_data_of.difference(accepts_loss_of));
            return Err(Error::new(
                Code::BadParameter,
                format!("This may lose data of {names}. Type each name to accept that."),
            ));
        }
        let run = Run {
            id: ticket.run_id(),
            cluster: self.session.cluster_name().to_owned(),
            by: self.person.clone(),
            status: Status::Running,
            message: "It is starting.".to_owned(),
            started: Time::now(),
            ended: None,
            incident: goal.as_ref().and_then(|goal| goal.incident.clone()),
            maintenance: None,
            plan,
        };
        if !self.create(&run).await? {
            return Err(Error::new(
                Code::InUse,
                format!("That approval has been used, by the run {}.", run.id),
            ));
        }
        self.record(&run).await;
        Ok((run, goal))
    }
}
