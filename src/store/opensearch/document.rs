//! A record as an OpenSearch document.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::core::error::{Error, Result};
use crate::store::record::Revision;

/// The body is JSON text.
pub const PLAIN_FORMAT: u32 = 1;
/// The body is JSON text that was encrypted with the secret key.
pub const ENCRYPTED_FORMAT: u32 = 2;

#[derive(Serialize, Deserialize)]
pub struct Source {
    /// The format lets a release tell a document that it cannot read from a damaged one.
    pub format: u32,
    pub id: String,
    pub parent: Option<String>,
    pub owner: Option<String>,
    pub created: i64,
    /// The length of `body`, by which pages are cut. The first release did not write it.
    #[serde(default)]
    pub bytes: usize,
    /// The body is text, so that the cluster neither maps nor reorders it.
    pub body: String,
}

pub struct Document {
    pub revision: Revision,
    pub source: Source,
}

/// A document as a search or a look-up returns it.
#[derive(Deserialize)]
pub struct Hit {
    _version: i64,
    _seq_no: i64,
    _primary_term: i64,
    _source: Value,
}

impl TryFrom<Hit> for Document {
    type Error = Error;

    fn try_from(hit: Hit) -> Result<Self> {
        if hit._source["format"].as_u64() > Some(ENCRYPTED_FORMAT.into()) {
            return Err(Error::internal(
                "The store holds a record from a newer masthand. Upgrade this replica.",
            ));
        }
        let source = serde_json::from_value(hit._source)
            .map_err(|error| Error::internal(format!("A stored record cannot be read: {error}")))?;
        let revision =
            Revision { version: hit._version, seq_no: hit._seq_no, primary_term: hit._primary_term };
        Ok(Self { revision, source })
    }
}

pub fn mappings() -> Value {
    let keyword = json!({"type": "keyword"});
    let number = json!({"type": "long"});
    json!({
        "dynamic": false,
        "properties": {"id": keyword, "parent": keyword, "owner": keyword, "created": number, "bytes": number},
    })
}
