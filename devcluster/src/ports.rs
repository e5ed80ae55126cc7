//! Loopback ports that a node keeps for its whole life, so that its peers find it after a restart.

use std::fs::File;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;

use anyhow::{Result, bail};

/// These are below the range that the system hands out, so no other socket takes one while its node is down.
const PORTS: Range<u16> = 21_000..25_000;

pub struct Port {
    pub number: u16,
    /// The lock keeps other tests and processes from choosing the same port.
    _lock: File,
}

impl Port {
    pub fn reserve() -> Result<Self> {
        for number in PORTS {
            let path = std::env::temp_dir().join(format!("devcluster-port-{number}.lock"));
            // Another user's file cannot be opened, which only means that the port is theirs.
            if let Ok(lock) = File::create(path)
                && lock.try_lock().is_ok()
                && TcpListener::bind((Ipv4Addr::LOCALHOST, number)).is_ok()
            {
                return Ok(Self { number, _lock: lock });
            }
        }
        bail!("no port in {PORTS:?} is free")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_not_given_out_twice_while_nothing_listens_on_it() {
        let first = Port::reserve().unwrap();
        assert_ne!(Port::reserve().unwrap().number, first.number);
    }
}
