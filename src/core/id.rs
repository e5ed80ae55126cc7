//! IDs for stored records, runs and requests.

use sha2::{Digest, Sha256};

/// Returns a random ID in the style of upstream's. It has only letters and digits, because a
/// leading `_` would read as a route and a leading `-` as a flag.
pub fn new_id() -> String {
    nanoid::nanoid!(20, &nanoid::alphabet::SAFE[2..])
}

/// Returns 24 hexadecimal digits, which are the same whenever the text is.
pub fn of_content(text: &str) -> String {
    Sha256::digest(text).iter().take(12).map(|byte| format!("{byte:02x}")).collect()
}

/// Returns 18 random digits, which fit wherever a name or a number does.
pub fn new_number() -> String {
    nanoid::nanoid!(18, &['1', '2', '3', '4', '5', '6', '7', '8', '9'])
}
