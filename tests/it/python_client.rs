//! Runs `tests/python`, in which the official client drives masthand.

use crate::support::*;

#[test]
#[ignore = "needs PYTHON to name a Python that has tests/python/requirements.txt"]
fn opensearch_py_drives_every_route() {
    let masthand = Masthand::start(sample_node().url());
    let status = std::process::Command::new(std::env::var_os("PYTHON").expect("PYTHON names an interpreter"))
        .args([
            "-B",
            "-m",
            "unittest",
            "discover",
            "-v",
            "-s",
            concat!(env!("CARGO_MANIFEST_DIR"), "/tests/python"),
        ])
        .env("MASTHAND_URL", masthand.api.url())
        .status();
    assert!(status.unwrap().success());
}
