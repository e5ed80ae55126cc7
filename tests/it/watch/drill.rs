//! The saved cases of [the drill](../../../docs/performance.md). A case's folder says what its clients come to.

use std::path::Path;

use devcluster::drill::{Site, Verdict, play, read_case};

#[test]
#[ignore = "the clients keep time, so it needs the machine to itself"]
fn saved_cases_open_one_incident_if_they_harm_and_only_then() {
    let mut site = Site::default();
    let mut wrong = Vec::new();
    for (folder, expected) in [("harmful", Verdict::Caught), ("harmless", Verdict::Quiet)] {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/drill").join(folder);
        let files = Vec::from_iter(folder.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        assert!(!files.is_empty());
        for file in files {
            let binary = Path::new(env!("CARGO_BIN_EXE_masthand"));
            let outcome = play(&read_case(&file).unwrap(), &mut site, binary).unwrap();
            if outcome.verdict != expected || outcome.has_failed() || outcome.incidents > 1 {
                wrong.push(format!(
                    "{}: {:?} {:?} {:?}",
                    file.display(),
                    outcome.verdict,
                    outcome.harms,
                    outcome.pages
                ));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
