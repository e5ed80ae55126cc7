//! All that a stream's writes and searches pass through, however it is nested or inherited.

use std::collections::BTreeSet;

use super::indexes::{INGEST_PIPELINES, IndexSettings, SEARCH_PIPELINE};
use super::pipelines::Pipelines;
use super::streams::Stream;
use super::templates::Templates;

/// Returns the names of the stream's live index, and of its aliases, pipelines and templates.
pub fn of<'a>(
    stream: &'a Stream,
    settings: Option<&'a IndexSettings>,
    pipelines: Option<&'a Pipelines>,
    templates: Option<&'a Templates>,
) -> BTreeSet<&'a str> {
    let mut names = BTreeSet::from_iter(stream.known_as());
    let setting = |name: &str| settings?.value(stream.live, name);
    names.extend(setting(SEARCH_PIPELINE));
    for pipeline in INGEST_PIPELINES.into_iter().filter_map(setting) {
        names.insert(pipeline);
        names.extend(pipelines.into_iter().flat_map(|all| all.reached_from(pipeline)));
    }
    let making = templates.into_iter().flat_map(|all| all.making(stream.name_for_templates()));
    names.extend(making.map(|template| template.name.as_str()));
    names
}
