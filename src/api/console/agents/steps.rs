//! Runs an agent, and draws a card for each of its steps: done, failed or skipped.

use std::sync::Arc;
use std::time::Duration;

use indexmap::{IndexMap, IndexSet};
use maud::{Markup, html};

use crate::api::console::parts::{self, badge, time};
use crate::api::console::runs::{self, MOST_OUTPUT_BYTES};
use crate::api::console::visit::Visit;
use crate::core::error::{Error, Result, excerpt};
use crate::resources::agents::AgentType;
use crate::runtime::{Agent, Event, EventKind, StepEnded};
use crate::time::Time;
use crate::tools::{Entry, RunParameters};
use crate::views::{Placement, agent_form};

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// It has started, and its end has not been told.
    Started,
    Done,
    /// It ran, and its output is not what its `expect` says.
    Unexpected,
    Failed,
    Skipped,
}

struct Card {
    name: String,
    state: State,
    took: Option<Duration>,
    body: Markup,
    notes: Vec<String>,
    /// This is empty for a call that is none of the agent's steps.
    clusters: IndexSet<String>,
}

/// What a run's events have told so far.
struct Progress {
    /// The keys are the IDs of the events that started the steps.
    cards: IndexMap<usize, Card>,
    answer: Option<String>,
    /// The notes on the run as a whole.
    notes: Vec<String>,
    room: usize,
}

pub async fn run(
    visit: &Visit,
    id: &str,
    placement: &Placement,
    request: RunParameters,
    notes: Vec<String>,
) -> Markup {
    let agent = &placement.agent;
    let mut progress = Progress { cards: IndexMap::new(), answer: None, notes, room: MOST_OUTPUT_BYTES };
    let started_at = Time::now();
    let parameters = request.values.clone();
    let from_fields = request.from_fields.clone();
    let outcome = progress.follow(visit, id, agent.clone(), request).await;
    let failure = outcome.err().map(|error| {
        // The notes of the steps that had ended are on their cards.
        let mut error = agent_form::in_own_terms(agent, visit.caller.cluster.permit.discourage_retry(error));
        let is_told = |note: &String| {
            progress.notes.contains(note) || progress.cards.values().any(|card| card.notes.contains(note))
        };
        error.notes = error.notes.iter().filter(|note| !is_told(note)).cloned().collect();
        error
    });
    let Progress { cards, answer, notes, .. } = progress;
    let mut cards = completed(cards.into_values().collect(), agent, failure.as_ref());
    for card in &mut cards {
        let Some(step) = agent.steps.iter().find(|step| step.name() == card.name) else { continue };
        card.clusters = placement.clusters_of(&step.spec, &parameters, visit.cluster());
        for name in &from_fields {
            let is_fixed = |own: &&String| {
                !own.contains("${") && parameters.get(name).is_some_and(|given| given != *own)
            };
            if let Some(own) = step.spec.parameters.get(name).or(step.spec.config.get(name)).filter(is_fixed)
            {
                card.notes.push(format!("This step keeps its own {name}: {}.", excerpt(own)));
            }
        }
        for note in &mut card.notes {
            *note = agent_form::with_own_names(&step.spec, note);
        }
    }
    let mut clusters: IndexSet<_> = cards.iter().flat_map(|card| card.clusters.clone()).collect();
    if clusters.is_empty() {
        clusters.insert(visit.cluster().to_owned());
    }
    html! {
        h2 { "Result on " (joined(&clusters)) span.hint { " run at " (time(started_at)) " UTC" } }
        @if let Some(error) = &failure { (parts::problem(error)) }
        (parts::notes(&notes))
        @if let Some(answer) = answer { p.card.answer { (answer) } }
        @for card in &cards { (card.draw(clusters.len() > 1)) }
    }
}

fn joined(clusters: &IndexSet<String>) -> String {
    Vec::from_iter(clusters.iter().map(String::as_str)).join(" and ")
}

impl Progress {
    async fn follow(
        &mut self,
        visit: &Visit,
        id: &str,
        agent: Arc<Agent>,
        request: RunParameters,
    ) -> Result<()> {
        let (engine, caller) = (&visit.app.engine, &visit.caller);
        self.notes.extend(agent.check_typed_parameters(&request.values)?.sentences());
        let started = engine.start(id, agent, request, caller).await?;
        let reply = engine.finish(started, caller, Some(&mut |event: &Event| self.observe(event))).await?;
        for note in reply.notes.sentences() {
            if !self.notes.contains(&note) && self.cards.values().all(|card| !card.notes.contains(&note)) {
                self.notes.push(note);
            }
        }
        Ok(())
    }

    fn observe(&mut self, event: &Event) {
        match &event.kind {
            EventKind::StepStarted(step) => {
                self.cards.insert(event.id, Card::new(&step.name, State::Started, ""));
            }
            EventKind::StepEnded(ended) => {
                self.cards.insert(ended.started, Card::of(ended, &mut self.room));
            }
            EventKind::Answered(answer) => self.answer = Some(answer.clone()),
            _ => {}
        }
    }
}

/// Settles the steps that never ended, and adds those of a flow that never started.
fn completed(mut cards: Vec<Card>, agent: &Agent, failure: Option<&Error>) -> Vec<Card> {
    let failed_step = failure.and_then(|error| error.step.as_deref());
    let reason = match (failed_step, failure) {
        (Some(step), _) => format!("It was skipped, because the step {step} failed."),
        (None, Some(_)) => "It was skipped, because the run failed.".to_owned(),
        (None, None) => "It was not among selected_tools.".to_owned(),
    };
    for card in &mut cards {
        match (card.state, failure) {
            // Only steps that do not write run beside another, so dropping one leaves nothing half done.
            (State::Started, _) if failed_step.is_some() => {
                *card = Card::new(&card.name, State::Skipped, &reason)
            }
            (State::Started, Some(error)) => *card = Card::new(&card.name, State::Failed, &error.message),
            (State::Failed, Some(error)) if failed_step == Some(&card.name) => {
                card.body = html! { p { (error.message) } }
            }
            _ => {}
        }
    }
    if matches!(agent.agent_type, AgentType::Flow | AgentType::ConversationalFlow) {
        // Steps may share a name, so each card accounts for one of them.
        let mut unclaimed: Vec<_> = cards.iter().map(|card| card.name.clone()).collect();
        for step in &agent.steps {
            match unclaimed.iter().position(|name| name == step.name()) {
                Some(position) => drop(unclaimed.remove(position)),
                None => cards.push(Card::new(step.name(), State::Skipped, &reason)),
            }
        }
    }
    cards
}

impl Card {
    fn new(name: &str, state: State, sentence: &str) -> Self {
        let body = html! { p { (sentence) } };
        Self { name: name.to_owned(), state, took: None, body, notes: Vec::new(), clusters: IndexSet::new() }
    }

    fn of(ended: &StepEnded, room: &mut usize) -> Self {
        let (name, text, notes) = (&ended.step.name, &ended.output.text, ended.notes.sentences());
        if ended.skipped {
            // Its one note says why.
            return Self { notes, body: html! {}, ..Self::new(name, State::Skipped, "") };
        }
        let card = Self { took: Some(ended.took), notes, ..Self::new(name, State::Failed, text) };
        if ended.failed {
            return card;
        }
        let is_expected = ended.notes.unmet_expectations().next().is_none();
        let body = html! {
            @if let Some(input) = &ended.step.input { p.quiet.small { "The model asked: " code { (excerpt(input)) } } }
            (runs::output(&Entry::text(name, text).readable(), room))
        };
        Self { state: if is_expected { State::Done } else { State::Unexpected }, body, ..card }
    }

    fn draw(&self, names_clusters: bool) -> Markup {
        let (tone, word) = match self.state {
            State::Done => ("ok", "done"),
            State::Unexpected => ("warning", "unexpected"),
            State::Failed | State::Started => ("critical", "failed"),
            State::Skipped => ("muted", "skipped"),
        };
        html! {
            details class={ "card step " (tone) } open {
                summary {
                    (badge(tone, word)) " " strong { (self.name) }
                    @if names_clusters && !self.clusters.is_empty() { " on " (joined(&self.clusters)) }
                    @if let Some(took) = self.took { " " span.quiet { (format!("{:.1} ms", took.as_secs_f64() * 1000.0)) } }
                }
                (parts::notes(&self.notes))
                (self.body)
            }
        }
    }
}
