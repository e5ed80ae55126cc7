//! Runs that a form started, and their results. A result has an address of its own, so reloading it runs nothing.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use maud::{Markup, html};
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use tracing::Instrument;

use super::visit::Visit;
use crate::api::request;
use crate::core::error::Result;
use crate::core::id::{new_id, of_content};
use crate::core::memory;
use crate::core::owner::Owner;
use crate::expr::parameters::Parameters;

/// The form's field that tells a form that was sent twice from two forms. No placeholder has this name.
const TICKET: &str = "}ticket";
const KEPT_FOR: Duration = Duration::from_secs(3600);
const FORMS_KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);
const MOST_FORMS: u64 = 50_000;
const CAPACITY_BYTES: u64 = 32 << 20;
/// After this long, the browser is sent to a page that waits for the result.
const PATIENCE: Duration = Duration::from_secs(5);
/// A result shows this many bytes of outputs, which keeps it far below the capacity even when escaped.
pub const MOST_OUTPUT_BYTES: usize = 2 << 20;

#[derive(Clone)]
pub struct Runs {
    by_id: Cache<String, Arc<Run>>,
    /// The ID of the run that each form led to. It outlasts the result, so that a form never runs twice.
    by_form: Cache<String, String>,
    /// The ID of the run that is under way for each request, whichever copy of the form made it.
    under_way: Cache<String, String>,
}

#[derive(Clone)]
pub struct Run {
    owner: Owner,
    /// The page that it was started from, such as an agent's.
    page: String,
    pub entered: Parameters,
    /// This is `None` while it is under way.
    result: Option<Markup>,
}

impl Default for Runs {
    fn default() -> Self {
        let weigh = |_: &String, run: &Arc<Run>| {
            let entered: usize = run.entered.iter().map(|(name, value)| name.len() + value.len()).sum();
            let result = run.result.as_ref().map_or(0, |markup| markup.0.len());
            u32::try_from(entered + result + 1024).unwrap_or(u32::MAX)
        };
        let cache = Cache::builder().max_capacity(CAPACITY_BYTES).weigher(weigh).time_to_live(KEPT_FOR);
        let forms = Cache::builder().max_capacity(MOST_FORMS).time_to_live(FORMS_KEPT_FOR);
        Self {
            by_id: cache.eviction_policy(EvictionPolicy::lru()).build(),
            by_form: forms.eviction_policy(EvictionPolicy::lru()).build(),
            under_way: Cache::builder().time_to_live(KEPT_FOR).build(),
        }
    }
}

/// Draws the hidden field that each form which starts a run has to have.
pub fn ticket() -> Markup {
    html! { input type="hidden" name=(TICKET) value=(new_id()) autocomplete="off"; }
}

/// Draws the button that starts a run. It is off while the page's own `run` is under way.
pub fn button(label: &str, busy_label: &str, run: Option<&Run>) -> Markup {
    html! {
        @if run.is_some_and(|run| run.result.is_none()) {
            button disabled { (busy_label) }
        } @else {
            button data-busy=(busy_label) { (label) }
        }
    }
}

/// A form as it was sent.
pub struct Submission {
    pub entered: Parameters,
    ticket: String,
    /// The cluster in the form's address.
    cluster: String,
}

impl Submission {
    pub async fn read(visit: &Visit, request: Request) -> Result<Self> {
        let (parts, body) = request.into_parts();
        let bytes = request::read(&parts.headers, body, &visit.app.engine.limits).await?;
        let mut entered: Parameters = url::form_urlencoded::parse(&bytes).into_owned().collect();
        let ticket = entered.shift_remove(TICKET).unwrap_or_else(new_id);
        Ok(Self { entered, ticket, cluster: visit.cluster().to_owned() })
    }
}

impl Runs {
    /// Starts the work unless this very form has started it, or the same is still under way, and returns the run's ID. It
    /// goes on if the browser goes away, so that a flow of writes is not cut off halfway.
    pub async fn start(
        &self,
        owner: Owner,
        page: String,
        Submission { entered, ticket, cluster }: Submission,
        work: impl Future<Output = Markup> + Send + 'static,
    ) -> String {
        let request = of_content(&format!("{:?}", (&owner, &page, &cluster, &entered)));
        let form = of_content(&format!("{:?}", (&ticket, &request)));
        let mut is_new = false;
        let id = self.by_form.get_with(form.clone(), || {
            self.under_way.get_with(request.clone(), || {
                is_new = true;
                let run =
                    Run { owner: owner.clone(), page: page.clone(), entered: entered.clone(), result: None };
                self.by_id.insert(form.clone(), Arc::new(run));
                form
            })
        });
        if is_new {
            let (runs, id) = (self.clone(), id.clone());
            let finish = async move {
                let run = Run { owner, page, entered, result: Some(work.await) };
                runs.under_way.invalidate(&request);
                runs.by_id.insert(id, Arc::new(run));
            };
            let _ =
                tokio::time::timeout(PATIENCE, tokio::spawn(memory::carry(finish.in_current_span()))).await;
        }
        id
    }

    /// Returns the run that the URL names, if it was started from this page and the caller may see it.
    pub fn find(&self, visit: &Visit, page: &str) -> Option<Arc<Run>> {
        self.by_id.get(visit.given("run")?).filter(|run| run.page == page && visit.caller.owns(&run.owner))
    }
}

/// Draws how far the run has come that the URL names, if it names one.
pub fn outcome(visit: &Visit, run: Option<&Run>) -> Markup {
    html! {
        @match run.map(|run| &run.result) {
            Some(Some(result)) => (result),
            Some(None) => {
                meta http-equiv="refresh" content="2";
                p.card.empty role="status" { "It is still running. This page shows the result once there is one." }
            }
            None => @if visit.given("run").is_some() {
                p.problem role="alert" {
                    "This result is not here, and nothing was run again. A result is kept for up to an hour, "
                    "on the server that ran it, for whoever ran it."
                }
            },
        }
    }
}

/// Draws an output, and takes its size from what the result may still show.
pub fn output(text: &str, room: &mut usize) -> Markup {
    let shown = &text[..text.floor_char_boundary(*room / 2)];
    *room -= shown.len();
    let has_columns = shown.contains('\n') && !shown.starts_with(['{', '[']);
    html! {
        pre.output.columns[has_columns] tabindex="0" { (shown) }
        @if shown.len() < text.len() {
            p.note { "Only the first " (shown.len()) " of " (text.len()) " bytes are shown. " code { "masthand run" } " prints them all." }
        }
    }
}
