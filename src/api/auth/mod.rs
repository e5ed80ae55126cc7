//! Decides who is calling, and whether they are answered at all.

mod admission;
mod keys;
pub mod origin;

pub use admission::Admission;
pub use keys::Keys;
