use proptest::prelude::*;

use super::*;

fn patterns_at(threshold: usize, lines: &[impl AsRef<str>]) -> Vec<String> {
    let groups = group(lines.iter().map(AsRef::as_ref), threshold, &Stop::NEVER).unwrap();
    groups.into_iter().map(|group| group.pattern).collect()
}

fn patterns(lines: &[impl AsRef<str>]) -> Vec<String> {
    patterns_at(5, lines)
}

#[test]
fn what_is_plainly_a_variable_is_masked_in_a_single_line() {
    for (line, pattern) in [
        ("from 10.0.0.7:9300 at 2026-03-01T08:00:00.120Z", "from <*IP*> at <*DATETIME*>"),
        ("shard [3] took 7.25 ms, on db-2", "shard [<*>] took <*> ms on db-<*>"),
        ("job 123e4567-e89b-12d3-a456-426614174000 wrote /var/tmp/out", "job <*> wrote <*>"),
        ("mail for ann@example.org via https://example.org/a?b=c", "mail for <*> via <*>"),
        ("lease of de:ad:be:ef:ca:fe ends Sun Jul 3 10:00:00 UTC 2026", "lease of <*> ends <*>"),
        ("用户123登录失败", "用户<*>登录失败"),
    ] {
        assert_eq!(patterns(&[line]), [pattern]);
    }
}

#[test]
fn lines_of_one_event_share_a_pattern_however_few_values_they_show() {
    for (lines, pattern) in [
        (["worker 0 is idle", "worker 1 is idle"], "worker <*> is idle"),
        (["rotated on Jun 30", "rotated on Jul 1"], "rotated on <*>"),
        (["freed 900 KB in 2 s", "freed 1.2 GB in 40 ms"], "freed <*> in <*>"),
        (["evicting blk_1 now", "evicting blk_2, blk_-3, blk_4 now"], "evicting blk_<*> now"),
        (["auth user= zone=east", "auth user=ann zone=west"], "auth user=<*> zone=<*>"),
        (["session ended for user ann", "session ended for user bob"], "session ended for user <*>"),
        (
            ["joined network 'Cafe Central' again", "joined network 'attic' again"],
            "joined network '<*>' again",
        ),
        (["ring members: oak", "ring members: oak, elm, fir"], "ring members: <*>"),
        (["GET / gave 200", "GET /cart gave 200"], "GET <*> gave <*>"),
        (["login as guest7 took long", "login as root took long"], "login as <*> took long"),
    ] {
        assert_eq!(patterns(&lines), [pattern]);
    }
}

#[test]
fn different_events_stay_apart_however_many_there_are() {
    let endings = ["opened", "closed", "succeeded", "failed", "resumed", "paused", "up", "down"];
    for sentence in ["the link to the store {}", "store link state: {}", "level=info msg={}"] {
        let lines = endings.map(|ending| sentence.replace("{}", ending));
        assert_eq!(patterns(&lines), lines);
    }
    assert_eq!(patterns(&["reply status=200", "reply status=503"]), ["reply status=<*>", "reply status=503"]);
    assert_eq!(patterns(&["job-1-done", "job-2-failed"]), ["job-<*>-done", "job-<*>-failed"]);
}

#[test]
fn a_failure_is_never_taken_for_one_more_name() {
    let lines =
        ["fig", "plum", "pear", "lime", "kiwi", "alfred", "timeout"].map(|word| format!("fetch gave {word}"));
    assert_eq!(patterns(&lines), ["fetch gave <*>", "fetch gave timeout"]);
}

#[test]
fn several_names_may_change_at_once() {
    let pairs = [("ann", "oslo"), ("bob", "rome"), ("cyd", "lima"), ("dan", "kyiv"), ("eve", "bern")];
    let lines = pairs.map(|(name, city)| format!("{name} signed in from {city}"));
    assert_eq!(patterns(&lines), ["<*> signed in from <*>"]);
}

#[test]
fn a_word_becomes_a_variable_at_the_threshold() {
    let lines = ["fig", "plum", "pear"].map(|fruit| format!("basket holds one {fruit}"));
    assert_eq!(patterns_at(3, &lines), ["basket holds one <*>"]);
    assert_eq!(patterns_at(4, &lines), lines);
}

fn pattern_of_each(lines: &[String]) -> Vec<String> {
    let mut patterns = vec![None; lines.len()];
    for group in group(lines.iter().map(String::as_str), 2, &Stop::NEVER).unwrap() {
        for line in group.lines {
            assert_eq!(patterns[line].replace(group.pattern.clone()), None, "a line is in two groups");
        }
    }
    patterns.into_iter().map(|pattern| pattern.expect("a line is in no group")).collect()
}

proptest! {
    #![proptest_config(crate::expr::seeded())]
    #[test]
    fn each_line_gets_one_pattern_whatever_the_order(
        mut lines in prop::collection::vec("(x |y |ok |Jun |ms |[ab1é字.:,=()\" /-]){0,8}", 0..12),
    ) {
        let forwards = pattern_of_each(&lines);
        lines.reverse();
        let mut backwards = pattern_of_each(&lines);
        backwards.reverse();
        prop_assert_eq!(forwards, backwards);
    }

    #[test]
    fn any_text_can_be_mined(line in "\\PC{0,60}") {
        prop_assert_eq!(patterns(&[line]).len(), 1);
    }
}
