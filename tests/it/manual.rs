//! Follows the README and the tutorial as a reader would, on a real node, and checks every link of the manual.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;

use crate::support::*;

/// Returns each fenced block's language and text.
fn blocks(page: &str) -> Vec<(&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')).collect()
}

/// Numbers, spacing and the IDs of runs and incidents may differ from a page's, and `...` stands for any text.
fn shows(printed: &str, shown: &str) -> bool {
    let varying = Regex::new(r"\b(run|inc)-[0-9a-f]+|\d+|\s+").unwrap();
    let printed = varying.replace_all(printed, "");
    let mut rest = &*printed;
    shown.lines().flat_map(|line| line.split("...")).all(|piece| {
        let piece = varying.replace_all(piece, "");
        rest.split_once(&*piece).map(|(_, after)| rest = after).is_some()
    })
}

/// A block of `text` is what the commands before it print. A block of `toml` is added to the settings.
fn follow(page: &str, node: &Scratch, hook: &Hook) {
    let folder = tempfile::tempdir().unwrap();
    let programs = Path::new(env!("CARGO_BIN_EXE_masthand")).parent().unwrap();
    let mut server: Option<Masthand> = None;
    let blocks = blocks(page);
    for (position, (language, text)) in blocks.iter().enumerate() {
        if *language == "toml" {
            let file = folder.path().join("masthand.toml");
            std::fs::write(&file, std::fs::read_to_string(&file).unwrap() + text).unwrap();
        }
        // Other steps of `.ci/run` build, install and run the demo.
        if *language != "sh" || text.starts_with("cargo ") {
            continue;
        }
        let mut script = text.replace("http://127.0.0.1:9200", node.api.url());
        if let Some(server) = &server {
            script = script.replace("http://127.0.0.1:9292", server.api.url());
        }
        let mut shell = Command::new("sh");
        shell
            .env_clear()
            .current_dir(folder.path())
            .env("HOME", folder.path())
            .env("SLACK_WEBHOOK_URL", &hook.url);
        shell.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap())).arg("-ec");
        if script.starts_with("masthand serve") {
            // The data folder stays the default one, which the other commands use too.
            server = Some(Masthand::spawn(shell.arg(format!("unset MASTHAND_DATA_DIR; exec {script}"))));
            continue;
        }
        shell.arg(&script).env("MASTHAND_CLUSTER", node.api.url());
        let shown = blocks.get(position + 1).filter(|(language, _)| *language == "text");
        let mut run = || Printed::by(&mut shell);
        let mut printed = run();
        let Some((_, shown)) = shown else {
            assert_eq!(printed.code, 0, "{script}{printed:?}");
            continue;
        };
        // The reader is told to wait for the watcher.
        for _ in 0..120 {
            if script.starts_with("masthand history") && !shows(&printed.out, shown) {
                std::thread::sleep(std::time::Duration::from_secs(1));
                printed = run();
            }
        }
        assert!(shows(&printed.out, shown), "{script}printed:\n{}{}", printed.out, printed.err);
    }
}

#[test]
fn the_readme_runs_and_prints_what_it_shows() {
    let node = scratch_node().with_sample();
    node.call("PUT", "host-metrics-1");
    follow(include_str!("../../README.md"), &node, &Hook::start());
}

#[test]
fn the_tutorial_runs_and_prints_what_it_shows() {
    let hook = Hook::start();
    follow(include_str!("../../docs/tutorial.md"), &scratch_node(), &hook);
    hook.await_message(&["WARNING", "tutorial-orders"]);
}

fn pages_in(folder: &Path) -> Vec<PathBuf> {
    let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|file| file.extension().is_some_and(|extension| extension == "md")).collect()
}

fn anchors_of(page: &Path) -> BTreeSet<String> {
    let text = std::fs::read_to_string(page).unwrap();
    let headings =
        text.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches(['#', ' ']));
    let is_kept = |letter: &char| letter.is_alphanumeric() || "-_".contains(*letter);
    headings
        .map(|heading| heading.to_lowercase().replace(' ', "-").chars().filter(is_kept).collect())
        .collect()
}

#[test]
fn every_link_of_the_manual_leads_somewhere() {
    let link = Regex::new(r"\]\(([^):#\s]*)(?:#([^)\s]+))?\)").unwrap();
    let (root, mut broken) = (Path::new(env!("CARGO_MANIFEST_DIR")), Vec::new());
    for page in
        ["", "docs", "docs/guides", "docs/reference"].iter().flat_map(|folder| pages_in(&root.join(folder)))
    {
        for found in link.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            if !target.exists()
                || found.get(2).is_some_and(|anchor| !anchors_of(&target).contains(anchor.as_str()))
            {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
