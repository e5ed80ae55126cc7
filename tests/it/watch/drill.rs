//! The saved cases of [the drill](../../../docs/performance.md). A case's folder says what its clients come to.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread;

use devcluster::drill::{Site, Verdict, play, read_case};

/// A round mostly waits, so two at once still leave their clients on time.
const ROUNDS_AT_ONCE: usize = 2;

#[test]
#[ignore = "the clients keep time, so it needs the machine to itself"]
fn saved_cases_open_one_incident_if_they_harm_and_only_then() {
    let mut cases = Vec::new();
    for (folder, expected) in [("harmless", Verdict::Quiet), ("harmful", Verdict::Caught)] {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/drill").join(folder);
        let mut files = Vec::from_iter(folder.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        assert!(!files.is_empty());
        files.sort();
        cases.extend(files.into_iter().map(|file| (file, expected)));
    }
    let cases = Mutex::new(cases);
    let wrong = thread::scope(|scope| {
        let players = [(); ROUNDS_AT_ONCE].map(|()| scope.spawn(|| play_until_none_is_left(&cases)));
        players.map(|player| player.join().unwrap()).concat()
    });
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// Returns a line for each case that went wrong.
fn play_until_none_is_left(cases: &Mutex<Vec<(PathBuf, Verdict)>>) -> Vec<String> {
    let binary = Path::new(env!("CARGO_BIN_EXE_masthand"));
    let mut site = Site::default();
    let mut wrong = Vec::new();
    loop {
        let Some((file, expected)) = cases.lock().unwrap().pop() else { return wrong };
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
