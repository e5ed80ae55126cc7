//! IDs for stored records, runs and requests.

/// Returns a random ID in the style of upstream's. It has only letters and digits, because a
/// leading `_` would read as a route and a leading `-` as a flag.
pub fn new_id() -> String {
    nanoid::nanoid!(20, &nanoid::alphabet::SAFE[2..])
}

/// Returns 18 random digits, which fit wherever a name or a number does.
pub fn new_number() -> String {
    nanoid::nanoid!(18, &['1', '2', '3', '4', '5', '6', '7', '8', '9'])
}
