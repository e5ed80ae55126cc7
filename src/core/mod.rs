//! The types that carry masthand's promises. They depend on no other part of the crate.

pub mod body;
pub mod cipher;
pub mod effect;
pub mod error;
pub mod gap;
pub mod id;
pub mod limits;
pub mod memory;
pub mod mute;
pub mod owner;
pub mod secret;
pub mod sigv4;
pub mod work;
