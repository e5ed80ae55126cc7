//! What every HTTP exchange needs, whichever side masthand is on.

pub mod body;
pub mod headers;
pub mod sigv4;
