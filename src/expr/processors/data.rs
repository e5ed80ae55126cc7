//! What passes from one processor to the next.

use std::borrow::Cow;

use serde_json::Value;

use crate::core::error::Result;
use crate::expr::json::{self, Printer, RawJson, Style};
use crate::expr::jsonpath::Selection;

pub struct Data<'a> {
    text: Cow<'a, str>,
    form: Form,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// The text is a string, which may happen to hold JSON.
    String,
    /// The text is any other JSON value, spelled as its source spelled it.
    SourceJson,
    /// The text is any other JSON value, spelled as Java prints it.
    PrintedJson,
}

impl<'a> Data<'a> {
    pub const NULL: Self = Self { text: Cow::Borrowed("null"), form: Form::PrintedJson };

    pub fn string(text: impl Into<Cow<'a, str>>) -> Self {
        Self { text: text.into(), form: Form::String }
    }

    pub fn of_node(node: RawJson<'a>) -> Self {
        match node.as_string() {
            Some(text) => Self::string(text),
            None => Self { text: node.text().into(), form: Form::SourceJson },
        }
    }

    pub fn of_setting(value: &Value) -> Self {
        let form = if value.is_string() { Form::String } else { Form::PrintedJson };
        Self { text: json::to_text(value).into(), form }
    }

    pub fn of_selection(selection: Selection) -> Self {
        match selection {
            Selection::Text(text) => Self::string(text),
            Selection::Json(text) => Self { text: text.into(), form: Form::PrintedJson },
        }
    }

    /// Returns the JSON value that `print` prints, if it fits into `room` bytes.
    pub fn printed(room: usize, print: impl FnOnce(&mut Printer) -> Result<()>) -> Result<Self> {
        let mut out = Printer::new(Style::JAVA, room);
        print(&mut out)?;
        let text = out.finish()?;
        if let Some(string) = RawJson::from_checked(&text).as_string() {
            return Ok(Self::string(string.into_owned()));
        }
        Ok(Self { text: text.into(), form: Form::PrintedJson })
    }

    pub fn borrowed(&self) -> Data<'_> {
        Data { text: Cow::Borrowed(&self.text), form: self.form }
    }

    /// Returns how many bytes this holds that it does not borrow.
    pub fn own_size(&self) -> usize {
        match &self.text {
            Cow::Owned(text) => text.len(),
            Cow::Borrowed(_) => 0,
        }
    }

    pub fn as_string(&self) -> Option<&str> {
        (self.form == Form::String).then_some(&self.text)
    }

    /// Whether this is neither null nor an empty array.
    pub fn is_present(&self) -> bool {
        let json = RawJson::from_checked(&self.text);
        let is_absent = json.is_null() || (json.is_array() && json.elements().next().is_none());
        self.form == Form::String || !is_absent
    }

    /// Returns a string as it is, and any other value as Java prints it.
    pub fn into_text(self, room: usize) -> Result<Cow<'a, str>> {
        if self.form != Form::SourceJson {
            return Ok(self.text);
        }
        let mut out = Printer::new(Style::JAVA, room);
        self.print(&mut out);
        Ok(out.finish()?.into())
    }

    pub fn print(&self, out: &mut Printer) {
        match self.form {
            Form::String => out.push_string(&self.text),
            Form::SourceJson => out.push_json(RawJson::from_checked(&self.text)),
            Form::PrintedJson => out.push(&self.text),
        }
    }

    /// Calls `read` with what a path sees of this, and with the room that is left. A string that
    /// holds an object or an array is seen as that.
    pub fn as_document<T>(&self, room: usize, read: impl FnOnce(RawJson, usize) -> Result<T>) -> Result<T> {
        if self.form != Form::String {
            return read(RawJson::from_checked(&self.text), room);
        }
        if let Some(structure) = RawJson::parse_structure(&self.text) {
            return read(structure, room);
        }
        let mut out = Printer::new(Style::JAVA, room);
        self.print(&mut out);
        let quoted = out.finish()?;
        read(RawJson::from_checked(&quoted), room - quoted.len())
    }
}
