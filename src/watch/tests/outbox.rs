//! What becomes of messages that a receiver refuses.

use crate::history::Event;
use crate::time::Time;
use crate::triage::Severity;
use crate::watch::outbox::{Outbox, Round};
use crate::watch::receivers::{Failure, FailureKind, Notice};

fn add(outbox: &mut Outbox, finding: &str, event: Event) {
    let mut notice = Notice { event, ..Notice::for_test(Severity::Critical) };
    notice.finding.id = finding.to_owned();
    notice.finding.evidence.insert("details".to_owned());
    outbox.add("hook".to_owned(), notice);
}

/// Runs rounds against a receiver that refuses some messages. Returns what it took, and how often it was tried.
fn deliver(
    outbox: &mut Outbox,
    rounds: usize,
    kind: FailureKind,
    refuses: impl Fn(&Notice) -> bool,
) -> (Vec<String>, usize) {
    let (mut taken, mut attempts) = (Vec::new(), 0);
    for _ in 0..rounds {
        let mut round = Round::default();
        loop {
            let notices = outbox.next("hook", &round);
            if notices.is_empty() {
                break;
            }
            attempts += 1;
            if notices.iter().any(&refuses) {
                let failure = Failure { kind, reason: "No.".to_owned(), retry_after: None };
                if !outbox.failed("hook", &notices, &failure, Time::now(), &mut round) {
                    break;
                }
            } else {
                taken
                    .extend(notices.iter().map(|notice| format!("{} {:?}", notice.finding.id, notice.event)));
                outbox.delivered("hook", &notices);
            }
        }
        *outbox = serde_json::from_value(serde_json::json!(outbox)).unwrap();
    }
    (taken, attempts)
}

#[test]
fn a_refused_message_blocks_no_other_and_is_given_up_only_after_its_finding_has_ended() {
    let mut outbox = Outbox::default();
    let is_bad = |notice: &Notice| notice.finding.id == "bad";
    add(&mut outbox, "bad", Event::Opened);
    add(&mut outbox, "outage", Event::Opened);
    assert_eq!(deliver(&mut outbox, 1, FailureKind::Refused, is_bad).0, ["outage Opened"]);
    deliver(&mut outbox, 200, FailureKind::Refused, is_bad);
    assert!(outbox.failing_receivers()[0].misses_critical);
    add(&mut outbox, "bad", Event::Closed);
    add(&mut outbox, "outage", Event::Closed);
    deliver(&mut outbox, 120, FailureKind::Refused, is_bad);
    assert_eq!((outbox.waiting(), outbox.failing_receivers().len()), (0, 0));
}

#[test]
fn a_receiver_that_refuses_everything_is_not_flooded_and_gets_it_all_in_order_later() {
    let mut outbox = Outbox::default();
    let mut expected = Vec::new();
    for number in 0..10 {
        for event in [Event::Opened, Event::Closed] {
            add(&mut outbox, &number.to_string(), event);
            expected.push(format!("{number} {event:?}"));
        }
    }
    assert_eq!(deliver(&mut outbox, 1001, FailureKind::Refused, |_| true).1, 20 + 3 * 1000);
    assert_eq!(deliver(&mut outbox, 1, FailureKind::Refused, |_| false).0, expected);
}

#[test]
fn an_opening_never_arrives_after_its_ending() {
    let mut outbox = Outbox::default();
    add(&mut outbox, "a", Event::Opened);
    add(&mut outbox, "a", Event::Closed);
    let is_opening = |notice: &Notice| notice.event == Event::Opened;
    assert_eq!(deliver(&mut outbox, 1, FailureKind::Refused, is_opening).0, ["a Closed"]);
    assert_eq!(outbox.waiting(), 0);
}

#[test]
fn one_bad_finding_in_a_storm_goes_alone_and_without_its_details() {
    let mut outbox = Outbox::default();
    for number in 0..100 {
        add(&mut outbox, &number.to_string(), Event::Opened);
    }
    let is_bad = |notice: &Notice| notice.finding.id == "37" && !notice.finding.evidence.is_empty();
    let (taken, attempts) = deliver(&mut outbox, 10, FailureKind::BadContent, is_bad);
    assert!(taken.len() == 100 && attempts < 20 && outbox.waiting() == 0, "{attempts} {taken:?}");
}

#[test]
fn a_message_that_kills_a_gateways_handler_holds_up_the_next_for_three_attempts() {
    let mut outbox = Outbox::default();
    add(&mut outbox, "bad", Event::Opened);
    add(&mut outbox, "outage", Event::Opened);
    assert_eq!(
        deliver(&mut outbox, 3, FailureKind::ServerError, |notice| notice.finding.id == "bad").0.len(),
        0
    );
    assert_eq!(
        deliver(&mut outbox, 1, FailureKind::ServerError, |notice| notice.finding.id == "bad").0,
        ["outage Opened"]
    );
}
