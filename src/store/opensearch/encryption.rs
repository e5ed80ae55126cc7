//! Encrypts confidential records, because others may be allowed to read the store's indexes.

use tokio::sync::OnceCell;

use super::document::{Document, ENCRYPTED_FORMAT, PLAIN_FORMAT, Source};
use super::index::{Index, Operation};
use crate::cluster::Session;
use crate::core::error::{Code, Error, Result};
use crate::core::owner::Owner;
use crate::store::cipher::Cipher;
use crate::store::record::{Collection, RawRecord};

/// The name of an index and of its only document, which the first encrypted write leaves. It keeps a
/// replica with another key, or with none, from adding records that the others would trip over.
const KEY_CHECK: &str = "key-check";

pub struct Encryption {
    cipher: Option<Cipher>,
    key_is_registered: OnceCell<()>,
}

impl Encryption {
    pub fn new(cipher: Option<Cipher>) -> Self {
        Self { cipher, key_is_registered: OnceCell::new() }
    }

    pub fn encode(&self, collection: Collection, record: RawRecord) -> Result<Source> {
        let cipher = self.cipher.as_ref().filter(|_| collection.is_confidential());
        to_source(collection.name(), record, cipher)
    }

    pub fn decode(&self, collection: Collection, document: Document) -> Result<RawRecord> {
        self.to_record(collection.name(), document)
    }

    /// Fails if the store's records are encrypted with a key that this server does not have.
    pub async fn check_key(&self, session: &Session) -> Result<()> {
        match Index::new(session, KEY_CHECK).get(KEY_CHECK).await? {
            Some(document) => self.to_record(KEY_CHECK, document).map(drop),
            None => Ok(()),
        }
    }

    /// Does the same, after making this server's key the store's key if the store has none yet.
    pub async fn register_key(&self, session: &Session) -> Result<()> {
        let Some(cipher) = &self.cipher else { return self.check_key(session).await };
        let register = async {
            let record = RawRecord { id: KEY_CHECK.to_owned(), ..RawRecord::new("{}".to_owned()) };
            let create = Operation::Create(to_source(KEY_CHECK, record, Some(cipher))?);
            Index::new(session, KEY_CHECK).write(&[create]).await?;
            self.check_key(session).await
        };
        self.key_is_registered.get_or_try_init(|| register).await.copied()
    }

    fn to_record(&self, index: &str, Document { revision, source }: Document) -> Result<RawRecord> {
        let Source { format, id, parent, owner, created, mut body, .. } = source;
        if format == ENCRYPTED_FORMAT {
            let cipher = self.cipher.as_ref().ok_or_else(|| key_error("no secret key is set"))?;
            body = cipher
                .decrypt(&body, &format!("{index}/{id}"))
                .ok_or_else(|| key_error("the secret key that is set does not decrypt them"))?;
        }
        Ok(RawRecord { id, parent, owner: Owner::from_stored(owner.as_deref()), created, revision, body })
    }
}

fn to_source(index: &str, record: RawRecord, cipher: Option<&Cipher>) -> Result<Source> {
    let RawRecord { id, parent, owner, created, body, .. } = record;
    let (format, body) = match cipher {
        Some(cipher) => (ENCRYPTED_FORMAT, cipher.encrypt(&body, &format!("{index}/{id}"))?),
        None => (PLAIN_FORMAT, body),
    };
    Ok(Source { format, id, parent, owner: owner.to_stored(), created, bytes: body.len(), body })
}

fn key_error(problem: &str) -> Error {
    let advice = "Set MASTHAND_SECRET_KEY to the key that they were stored with.";
    Error::new(
        Code::Internal,
        format!("The store's tasks and memories are encrypted, and {problem}. {advice}"),
    )
}
