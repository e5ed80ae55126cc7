//! The indexes, templates and pipelines of a stream, and the names that its clients use.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::case::{Layout, Pipeline, Stream};
use crate::Api;

/// Each index starts with this many documents from two days ago.
const OLD_DOCUMENTS: usize = 150;

impl Stream {
    pub fn outer_pipeline(&self) -> String {
        format!("enrich-{}", self.number)
    }

    pub fn inner_pipeline(&self) -> String {
        format!("parse-{}", self.number)
    }

    pub fn template(&self) -> String {
        format!("team-{}", self.number)
    }

    pub fn component(&self) -> String {
        format!("base-{}", self.number)
    }

    pub fn rolls_over(&self) -> bool {
        !matches!(self.layout, Layout::Plain | Layout::ReadAlias)
    }

    pub fn has_read_alias(&self) -> bool {
        matches!(self.layout, Layout::ReadAlias | Layout::RolloverAlias | Layout::TwoAliases)
    }

    /// The first generation is 1, and a round begins with the second.
    pub fn index(&self, generation: i64) -> String {
        let name = &self.name;
        match self.layout {
            Layout::Plain => name.clone(),
            Layout::ReadAlias => format!("{name}-v1"),
            Layout::RolloverAlias | Layout::TwoAliases => format!("{name}-{generation:06}"),
            Layout::DataStream => format!(".ds-{name}-{generation:06}"),
            Layout::Daily => {
                let day = Timestamp::now() + SignedDuration::from_hours(24 * (generation - 2));
                format!("{name}-{}", day.strftime("%Y.%m.%d"))
            }
        }
    }

    pub fn name_for_writing(&self, generation: i64) -> String {
        match self.layout {
            Layout::RolloverAlias | Layout::DataStream => self.name.clone(),
            Layout::TwoAliases => format!("{}-write", self.name),
            Layout::Plain | Layout::ReadAlias | Layout::Daily => self.index(generation),
        }
    }

    pub fn name_for_reading(&self) -> String {
        if self.layout == Layout::Daily { format!("{}-*", self.name) } else { self.name.clone() }
    }

    pub fn outer_processors(&self) -> Vec<Value> {
        let mut processors = vec![json!({"set": {"field": "team", "value": "shop"}})];
        processors.extend(match self.pipeline {
            Pipeline::Nested => Some(json!({"pipeline": {"name": self.inner_pipeline()}})),
            Pipeline::Sampling => Some(json!({"drop": {"if": "ctx.level == 'debug'"}})),
            Pipeline::Ignoring => {
                Some(json!({"rename": {"field": "absent", "target_field": "other", "ignore_failure": true}}))
            }
            Pipeline::None | Pipeline::Default | Pipeline::Final => None,
        });
        processors
    }

    pub fn inner_processors(&self) -> Vec<Value> {
        vec![json!({"lowercase": {"field": "message"}})]
    }

    pub fn component_body(&self) -> Value {
        let mut settings = json!({"number_of_shards": self.shards, "number_of_replicas": self.replicas});
        match self.pipeline {
            Pipeline::None => {}
            Pipeline::Final => settings["final_pipeline"] = self.outer_pipeline().into(),
            _ => settings["default_pipeline"] = self.outer_pipeline().into(),
        }
        json!({"template": {"settings": settings}})
    }

    pub fn template_body(&self) -> Value {
        let properties = json!({
            "@timestamp": {"type": "date"}, "host": {"type": "keyword"}, "level": {"type": "keyword"},
            "amount": {"type": "long"}, "message": {"type": "text"}, "serial": {"type": "long"}, "team": {"type": "keyword"},
        });
        let mut body = json!({
            "index_patterns": [format!("{}*", self.name)],
            "composed_of": [self.component()],
            "template": {"mappings": {"properties": properties}},
        });
        match self.layout {
            Layout::DataStream => {
                body["data_stream"] = json!({});
                body["index_patterns"] = json!([self.name]);
            }
            Layout::TwoAliases => body["template"]["aliases"] = json!({&self.name: {}}),
            _ => {}
        }
        body
    }

    pub fn set_up(&self, api: &Api) -> Result<()> {
        let put = |uri: String, body: Value| api.ok("PUT", &uri, &body).map(drop);
        put(
            format!("_ingest/pipeline/{}", self.inner_pipeline()),
            json!({"processors": self.inner_processors()}),
        )?;
        put(
            format!("_ingest/pipeline/{}", self.outer_pipeline()),
            json!({"processors": self.outer_processors()}),
        )?;
        put(format!("_component_template/{}", self.component()), self.component_body())?;
        put(format!("_index_template/{}", self.template()), self.template_body())?;
        match self.layout {
            Layout::ReadAlias => put(self.index(1), json!({"aliases": {&self.name: {}}}))?,
            Layout::RolloverAlias | Layout::TwoAliases => {
                put(self.index(1), json!({"aliases": {self.name_for_writing(1): {"is_write_index": true}}}))?;
            }
            Layout::Plain | Layout::DataStream | Layout::Daily => {}
        }
        if self.rolls_over() {
            self.load_old_documents(api, 1)?;
            self.roll_over(api)?;
        }
        self.load_old_documents(api, 2)
    }

    /// A daily index is made by the first write to it.
    pub fn roll_over(&self, api: &Api) -> Result<()> {
        if self.layout != Layout::Daily {
            api.ok("POST", &format!("{}/_rollover?timeout=3s", self.name_for_writing(1)), &Value::Null)?;
        }
        Ok(())
    }

    fn load_old_documents(&self, api: &Api, generation: i64) -> Result<()> {
        let time = (Timestamp::now() - SignedDuration::from_hours(48)).to_string();
        let document =
            json!({"@timestamp": time, "host": "retired", "level": "info", "amount": 1, "message": "old"});
        let lines = format!("{{\"create\":{{}}}}\n{document}\n").repeat(OLD_DOCUMENTS);
        let uri = format!("{}/_bulk?refresh=true&filter_path=errors", self.name_for_writing(generation));
        let reply = api.ok("POST", &uri, &lines.into())?;
        anyhow::ensure!(reply["errors"] == false, "the old documents of {} were refused", self.name);
        Ok(())
    }
}
