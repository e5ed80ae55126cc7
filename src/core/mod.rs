//! The types that carry masthand's promises. They depend on no other part of the crate.

pub mod effect;
pub mod error;
pub mod gap;
pub mod id;
pub mod limits;
#[cfg(test)]
pub mod manual;
pub mod memory;
pub mod owner;
pub mod reloadable;
pub mod secret;
pub mod work;
