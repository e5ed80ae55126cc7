//! Runs `tests/python`, in which official clients drive masthand.

use crate::support::*;

/// `modules` are names with spaces between them.
pub fn run(modules: &str, variables: &[(&str, &str)]) {
    let status = std::process::Command::new(std::env::var_os("PYTHON").expect("PYTHON names an interpreter"))
        .args(["-B", "-m", "unittest", "-v"])
        .args(modules.split(' '))
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/python"))
        .env("AWS_EC2_METADATA_DISABLED", "true")
        .envs(variables.iter().copied())
        .status();
    assert!(status.unwrap().success());
}

#[test]
#[ignore = "needs PYTHON to name a Python that has tests/python/requirements.txt"]
fn opensearch_py_drives_every_route() {
    let masthand = Masthand::start(sample_node().url());
    run("test_client", &[("MASTHAND_URL", masthand.api.url())]);
}
