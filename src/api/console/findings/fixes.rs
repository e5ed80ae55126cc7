//! A finding's fixes, ready to be copied.

use maud::{Markup, html};

use crate::api::console::parts::badge;
use crate::core::owner::Owner;
use crate::triage::Fix;
use crate::views::Reader;
use crate::views::fix::{Curl, Login, for_dev_tools};

/// A phone fits about this many letters of a request on a line.
const LONGEST_WORD: usize = 32;

/// Returns how this caller's own curl would reach the cluster.
pub fn curl_for(reader: &Reader, owner: &Owner) -> Curl {
    let session = &reader.session;
    let login = match owner {
        Owner::User(name) => Login::User(name.clone()),
        _ if session.has_own_credentials() => Login::FromVariable,
        _ => Login::None,
    };
    Curl { url: session.address(), insecure: session.is_insecure(), login }
}

/// Returns the alternatives, the safest first. Each is one or more requests that are sent in order.
pub fn alternatives(fixes: &[Fix]) -> Vec<&[Fix]> {
    fixes.chunk_by(|_, next| next.continues).collect()
}

pub fn steps(steps: &[Fix], curl: &Curl) -> Markup {
    html! {
        @for fix in steps {
            div.fix.dangerous[fix.loses_data] {
                p {
                    @if fix.loses_data { (badge("critical", "danger")) " " }
                    strong { @if fix.continues { "Then: " } @else { "Fix: " } }
                    (fix.why)
                }
                pre.request data-text="dev-tools" tabindex="0" { (whole_words(&for_dev_tools(fix))) }
                div.actions {
                    button.plain type="button" data-copy="curl" hidden { "Copy as curl" }
                    button.plain type="button" data-copy="dev-tools" hidden { "Copy for Dev Tools" }
                    details {
                        summary { "Show curl" }
                        pre.request data-text="curl" tabindex="0" { (whole_words(&curl.command(fix))) }
                    }
                }
                @if fix.loses_data { p.quiet.small { "The curl command starts with #, so that pasting it does not run it." } }
            }
        }
    }
}

/// Lets a line break only between the parts of a request, and never inside a name. It adds no text.
fn whole_words(request: &str) -> Markup {
    html! {
        @for word in request.split_inclusive([' ', '\n', '/', '?', '&', ',']) {
            @let visible = word.trim_end();
            @if visible.len() > LONGEST_WORD {
                @for part in visible.split_inclusive(['.', '=', ':']) { span { (part) } wbr; }
            } @else if !visible.is_empty() {
                span { (visible) } wbr;
            }
            (word[visible.len()..])
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn a_request_is_copied_as_it_was_written(request in "([ -~]|\n|é|[a-z.]{35}){0,30}") {
            let markup = super::whole_words(&request).into_string();
            let text = markup.replace("<span>", "").replace("</span>", "").replace("<wbr>", "");
            prop_assert_eq!(text, maud::html! { (request) }.into_string());
        }
    }
}
