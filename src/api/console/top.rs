//! The load of the last seconds, by index, by client and by the shape of the query.

use axum::response::Response;
use maud::{Markup, html};

use super::parts::{self, bar};
use super::visit::Visit;
use crate::triage::facts::top::{Top, USUAL_LENGTH};
use crate::views::top::{Table, tables};

pub async fn show(visit: Visit) -> Response {
    let reader = visit.reader();
    let content = match reader.read("TopTool", async |session| Top::read(&session, USUAL_LENGTH).await).await
    {
        Err(error) => parts::problem(&error),
        Ok((top, notes)) => html! {
            (parts::notes(&notes.sentences()))
            @for table in tables(&top) { (draw(&table)) }
            p.quiet.small { (top.coverage.join(" ")) }
        },
    };
    let heading =
        html! { h1 { "Top" span.hint { " the load of the last " (USUAL_LENGTH.as_secs()) " seconds" } } };
    visit.page("Top", html! { div.heading { (heading) (parts::age()) } (parts::live(content)) })
}

fn draw(Table { columns, rows, nothing }: &Table) -> Markup {
    html! {
        h2 { "By " (columns[0].to_lowercase()) }
        @if rows.is_empty() { p.card.empty { (nothing) } } @else {
            div.card.flush {
                table.rows {
                    thead { tr { @for column in *columns { th scope="col" { (column) } } } }
                    tbody {
                        @for (share, cells) in rows {
                            tr {
                                @for (column, text) in columns.iter().zip(cells) {
                                    td.short[text.len() <= 24] data-label=(column) {
                                        @match *column {
                                            "Share" => div { strong { (text) } (bar("change", *share, None)) },
                                            "Shape" | "Mostly as" => code { (text) },
                                            _ => (text),
                                        }
                                    }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}
