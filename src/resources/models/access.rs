//! The fields with which upstream restricts a model or a group. masthand refuses them, because
//! their author would take the model for private.

use serde::Deserialize;
use serde_json::Value;
use serde_with::serde_as;

use crate::core::error::{Error, Result};
use crate::expr::lenient::Text;
use crate::expr::parameters::parse_optional_flag;

#[serde_as]
#[derive(Clone, Default, Deserialize)]
pub(super) struct AccessFields {
    #[serde_as(as = "Option<Text>")]
    access_mode: Option<String>,
    backend_roles: Option<Value>,
    #[serde_as(as = "Option<Text>")]
    add_all_backend_roles: Option<String>,
}

impl AccessFields {
    pub fn require_public(&self) -> Result<()> {
        let has_mode = self.access_mode.as_ref().is_some_and(|mode| !mode.eq_ignore_ascii_case("public"));
        let has_roles =
            self.backend_roles.as_ref().is_some_and(|roles| !roles.as_array().is_some_and(Vec::is_empty));
        if has_mode || has_roles || parse_optional_flag(self.add_all_backend_roles.as_deref())? {
            return Err(Error::invalid(
                "You cannot specify model access control parameters: everyone who may use agents may use a model.",
            ));
        }
        Ok(())
    }
}
