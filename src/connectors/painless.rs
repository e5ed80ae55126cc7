//! Runs a connector's Painless functions on the cluster, as the caller.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::cluster::{Request, Session};
use crate::core::error::{Code, Error, Result};
use crate::expr::json::quote;
use crate::expr::template::{Piece, Template};

const PERMISSION: &str = "cluster:admin/scripts/painless/execute";

/// Upstream supplies a function of this name to a script that calls it. It escapes text for a JSON string.
const ESCAPE: &str = r#"String escape(def text) {
    StringBuilder escaped = new StringBuilder();
    for (char letter : String.valueOf(text).toCharArray()) {
        int code = (int) letter;
        if (code == 10 || code == 13) {
            escaped.append(code == 10 ? '\\n' : '\\r');
        } else if (code < 32) {
            escaped.append('\\u00').append(code < 16 ? '0' : '').append(Integer.toHexString(code));
        } else {
            escaped.append(code == 34 || code == 92 ? '\\' : '').append(letter);
        }
    }
    return escaped.toString();
}
"#;

#[derive(Deserialize)]
struct Executed {
    result: String,
}

/// Returns what the script returned, or `None` for null. `parameter` gives the values of its placeholders.
pub async fn run<'a>(
    source: &str,
    mut params: Map<String, Value>,
    parameter: impl Fn(&str) -> Option<&'a str>,
    session: &Session,
) -> Result<Option<String>> {
    let mut script = String::new();
    if source.contains("escape(") && !source.contains("String escape(") {
        script += ESCAPE;
    }
    // A value travels in `params`, so that it stays text and the cluster compiles the script only once.
    for piece in Template::parse(source).into_pieces() {
        match piece {
            Piece::Literal(text) => script += &text,
            Piece::Slot(slot) => {
                let key = format!("parameters.{}", slot.name);
                script += &format!("((String) params[{}])", quote(&key));
                params.insert(key, parameter(&slot.name).or(slot.default.as_deref()).into());
            }
        }
    }
    let body = json!({"script": {"source": script, "params": params}});
    let executed =
        session.on_default_cluster().fetch(Request::post("_scripts/painless/_execute", &body)).await;
    let Executed { result } = executed.map_err(explained)?;
    Ok((result != "null").then_some(result))
}

/// Returns text as it stands inside a JSON string, which is how upstream hands it to a pre-process script.
pub fn escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn explained(mut error: Error) -> Error {
    if error.status.as_u16() == 400 && error.code != Code::RouteAbsent {
        error.type_name = "script_exception".into();
    }
    if error.is_forbidden() {
        error.message +=
            &format!(". Painless functions run on the cluster, and the caller needs {PERMISSION}.");
    }
    error
}
