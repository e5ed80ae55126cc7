//! Whose a stored record is.

/// Someone who can own a record.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Owner {
    /// A user of a secured cluster, by name.
    User(String),
    /// The holder of an API key, by the key's name.
    Key(String),
    /// Whoever runs masthand where there are no users: on an unsecured cluster, or as a command.
    Operator,
    /// Someone on this machine while the cluster has not said who is calling. The text stands for
    /// the credentials that they sent, and is empty if they sent none.
    Guest(String),
}

const KEY: &str = "key:";
const GUEST: &str = "guest:";
/// This starts the stored name of a user whose own name starts like a key's or a guest's.
const USER: &str = "user:";

impl Owner {
    /// Reads a record's owner as it is stored. A record that names nobody, such as an imported
    /// agent, is the operator's. No guest, user or key is ever the operator.
    pub fn from_stored(stored: Option<&str>) -> Self {
        let Some(stored) = stored else { return Self::Operator };
        if let Some(name) = stored.strip_prefix(KEY) {
            Self::Key(name.to_owned())
        } else if let Some(credentials) = stored.strip_prefix(GUEST) {
            Self::Guest(credentials.to_owned())
        } else {
            let escaped = stored.strip_prefix(USER).filter(|name| needs_prefix(name));
            Self::User(escaped.unwrap_or(stored).to_owned())
        }
    }

    pub fn to_stored(&self) -> Option<String> {
        match self {
            Self::User(name) if needs_prefix(name) => Some(format!("{USER}{name}")),
            Self::User(name) => Some(name.clone()),
            Self::Key(name) => Some(format!("{KEY}{name}")),
            Self::Guest(credentials) => Some(format!("{GUEST}{credentials}")),
            Self::Operator => None,
        }
    }

    /// Returns the name that memories and the audit log show. The operator and guests have none.
    pub fn name(&self) -> Option<String> {
        match self {
            Self::User(name) => Some(name.clone()),
            Self::Key(name) => Some(format!("{KEY}{name}")),
            Self::Operator | Self::Guest(_) => None,
        }
    }
}

fn needs_prefix(user: &str) -> bool {
    let name = user.trim_start_matches(USER);
    name.starts_with(KEY) || name.starts_with(GUEST)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_owner_is_read_back_as_another() {
        let users = ["ana", "key:pager", "guest:", "user:ana", "user:key:pager", ""]
            .map(|name| Owner::User(name.into()));
        let others = [Owner::Key("pager".into()), Owner::Guest(String::new()), Owner::Operator];
        for owner in users.into_iter().chain(others) {
            assert_eq!(Owner::from_stored(owner.to_stored().as_deref()), owner);
        }
    }
}
