//! Asks a model for a draft, checks it, and asks once more if it is refused.

use serde_json::Value;

use crate::connectors::payload;
use crate::core::error::{Code, Error, Result, excerpt};
use crate::core::gap::Notes;
use crate::expr::parameters::Parameters;
use crate::expr::template::{Origin, Variables};
use crate::llm;
use crate::tools::models::for_connector;
use crate::tools::output::{Answer, Content, Output, with_notes};
use crate::tools::{Arguments, Context, RunParameters};

const SYSTEM_PROMPT: &str = "You write for OpenSearch. Use only the fields that you are shown, and reply in the format that is asked for.";

/// A draft that has passed.
pub struct Checked {
    /// The tool's output as upstream prints it.
    pub text: String,
    /// The same as an object.
    pub data: Value,
    /// Each entry completes the sentence "It was checked that ...".
    pub checks: Vec<String>,
    pub notes: Notes,
}

pub trait Check: Sync {
    /// An error made by [`refused`] is told to the model. Any other ends the call.
    fn check(&self, reply: &str) -> impl Future<Output = Result<Checked>> + Send;
}

pub fn refused(problem: impl Into<String>) -> Error {
    Error::new(Code::DraftRefused, problem)
}

/// Turns the cluster's refusal of a request into a refusal of the draft that it was made from.
pub fn refused_by_cluster(error: Error) -> Error {
    if error.status.as_u16() == 400 { refused(format!("The cluster refuses it: {error}")) } else { error }
}

/// What writes a draft, by its ID.
#[derive(Clone, Copy)]
pub enum Writer<'a> {
    Model(&'a str),
    /// It is given the variable `prompt` alone.
    Agent(&'a str),
}

pub struct Drafter<'a> {
    context: &'a Context<'a>,
    writer: Writer<'a>,
    pub variables: Variables<'a>,
}

impl<'a> Drafter<'a> {
    /// The step's parameters all go to the model's connector, as with MLModelTool.
    pub fn new(model_id: &'a str, arguments: &'a Arguments, context: &'a Context<'a>) -> Self {
        let mut variables = for_connector(arguments);
        if variables.get("system_prompt").is_none() {
            variables.set(Origin::Step, "system_prompt", SYSTEM_PROMPT);
        }
        Self { context, writer: Writer::Model(model_id), variables }
    }

    /// The writer gets only what it is told, and none of the step's parameters.
    pub fn without_parameters(writer: Writer<'a>, context: &'a Context<'a>) -> Self {
        Self { context, writer, variables: Variables::new(context.limits().template_size) }
    }

    /// Gives a prompt a value, which stays text.
    pub fn tell(&mut self, name: &str, value: impl Into<String>) {
        self.variables.set(Origin::Step, name, value);
    }

    /// Upstream's prompts write some placeholders as `${indexInfo.name}`.
    pub fn set_template(&mut self, name: &str, template: &str) {
        self.variables.set(Origin::Prompt, name, template.replace("${indexInfo.", "${parameters.indexInfo."));
    }

    pub async fn ask(&self) -> Result<String> {
        match self.writer {
            Writer::Model(id) => {
                Ok(llm::text_of(&self.context.host.predict(id, &self.variables, self.context.cluster).await?))
            }
            Writer::Agent(id) => self.ask_agent(id).await,
        }
    }

    async fn ask_agent(&self, id: &str) -> Result<String> {
        let prompt = payload::filled(&self.variables, "prompt")?;
        let values =
            Parameters::from([("prompt".to_owned(), prompt.clone()), ("question".to_owned(), prompt)]);
        // The documents in the prompt are treated as a model's words are, so they stay text and aim no write.
        let parameters = RunParameters { without_model: Some(Parameters::new()), ..values.into() };
        let reply = self.context.host.run_agent(id, parameters).await?;
        let text = reply.entries.into_iter().next_back().and_then(|entry| entry.result).unwrap_or_default();
        Ok(serde_json::from_str(&text).map_or(text, |reply| llm::text_of(&reply)))
    }

    /// `prompt_name` is the parameter that holds the task.
    pub async fn draft(mut self, prompt_name: &str, check: &impl Check) -> Result<Checked> {
        let first = self.ask().await?;
        let problem = match check.check(&first).await {
            Err(problem) if problem.code == Code::DraftRefused => problem,
            outcome => return outcome,
        };
        let task = payload::filled(&self.variables, prompt_name)?;
        let again = format!(
            "{task}\n\nYou replied:\n{first}\n\nThat was refused. {problem}\nReply again in the same format, with that mended."
        );
        self.variables.set(Origin::Model, prompt_name, again);
        let second = match self.ask().await {
            Ok(second) => second,
            Err(error) => {
                return Err(refused(format!("{problem} The model could not be asked to mend that: {error}")));
            }
        };
        match check.check(&second).await {
            Ok(mut checked) => {
                checked.notes.hint(format!(
                    "The model's first draft was refused, and it wrote another. {}",
                    excerpt(&problem.message)
                ));
                Ok(checked)
            }
            Err(error) if error.code == Code::DraftRefused => {
                Err(error.during("The model's draft was refused twice"))
            }
            Err(error) => Err(error),
        }
    }
}

impl Checked {
    pub fn into_output(self) -> Output {
        let Self { text, mut data, checks, mut notes } = self;
        if !checks.is_empty() {
            notes.hint(format!("It was checked that {}.", checks.join("; that ")));
        }
        data["checked"] = checks.into();
        Output::new(Draft { text, data }, notes)
    }
}

struct Draft {
    text: String,
    data: Value,
}

impl Answer for Draft {
    fn text(&self) -> Content {
        Content::Text(self.text.clone())
    }

    fn json(&self, notes: &[String]) -> String {
        with_notes(self.data.clone(), notes)
    }
}
