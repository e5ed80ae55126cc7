//! Reads and changes a stored record's body as a struct.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::core::error::Result;
use crate::store::Record;

pub fn read<T: DeserializeOwned>(record: &Record) -> Result<T> {
    Ok(record.typed()?.body)
}

pub fn change<T: Serialize + DeserializeOwned>(
    record: &mut Record,
    change: impl FnOnce(T) -> Result<T>,
) -> Result<()> {
    record.body = json!(change(read(record)?)?);
    Ok(())
}
