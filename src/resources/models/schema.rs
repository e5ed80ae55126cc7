//! A model's `interface`: JSON Schemas for the input and the output of its predictions.

use boon::{Compiler, SchemaIndex, Schemas, SchemeUrlLoader};
use serde_json::Value;

use crate::core::error::{Code, Error, Result};
use crate::expr::parameters::Parameters;

const LOCATION: &str = "model:interface";

pub fn require_usable(interface: &Parameters) -> Result<()> {
    for side in ["input", "output"] {
        if let Some(schema) = interface.get(side) {
            compile(side, schema)?;
        }
    }
    Ok(())
}

/// `side` is `input` or `output`.
pub fn validate(interface: &Parameters, side: &str, instance: &Value) -> Result<()> {
    let Some(schema) = interface.get(side) else { return Ok(()) };
    let (schemas, index) = compile(side, schema)?;
    let validated = schemas.validate(instance, index);
    validated.map_err(|error| Error::new(Code::Rejected, format!("Error validating {side} schema: {error}")))
}

fn compile(side: &str, schema: &str) -> Result<(Schemas, SchemaIndex)> {
    let unusable =
        |why: &dyn std::error::Error| Error::bad_parameter(&format!("interface.{side}"), schema, why);
    let mut compiler = Compiler::new();
    // Without loaders, a `$ref` can reach no file and no host.
    compiler.use_loader(Box::new(SchemeUrlLoader::new()));
    let document = serde_json::from_str(schema).map_err(|error| unusable(&error))?;
    compiler.add_resource(LOCATION, document).map_err(|error| unusable(&error))?;
    let mut schemas = Schemas::new();
    let index = compiler.compile(LOCATION, &mut schemas).map_err(|error| unusable(&error))?;
    Ok((schemas, index))
}
