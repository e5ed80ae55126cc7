//! What users install: the crate, a git URL, the tarball, the Debian package and the image.

use std::process::Command;

use crate::support::sample_node;

#[test]
#[ignore = "needs root, and the packages that deploy/check builds before it runs this"]
fn every_install_does_the_main_job() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/check-installed");
    assert!(Command::new(script).arg(sample_node().url()).status().unwrap().success());
}
