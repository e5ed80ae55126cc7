//! Makes a case from a seed.

use fastrand::Rng;

use super::case::{Case, Layout, Noise, Pipeline, Step, Stream};
use super::changes;
use super::settings::Settings;

const NAMES: [&str; 5] = ["orders", "payments", "weblogs", "metrics", "audit"];
const LAYOUTS: [Layout; 6] = [
    Layout::Plain,
    Layout::ReadAlias,
    Layout::RolloverAlias,
    Layout::TwoAliases,
    Layout::DataStream,
    Layout::Daily,
];
const PIPELINES: [Pipeline; 8] = [
    Pipeline::None,
    Pipeline::None,
    Pipeline::None,
    Pipeline::Default,
    Pipeline::Final,
    Pipeline::Nested,
    Pipeline::Sampling,
    Pipeline::Ignoring,
];
const SHORT_WARM_UP: u64 = 10;
/// A shipper that changes can be told only from one that has long been steady. Some other rounds get this too.
const LONG_WARM_UP: u64 = 70;

pub fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

pub fn case(seed: u64, settings: &Settings) -> Case {
    let random = &mut Rng::with_seed(seed);
    let nodes = if random.u8(..20) == 0 { 3 } else { 1 };
    let mut names = NAMES;
    random.shuffle(&mut names);
    let mut streams = Vec::new();
    for (number, name) in names.into_iter().enumerate().take(random.usize(1..=3)) {
        streams.push(Stream {
            name: name.to_owned(),
            number: number + 1,
            layout: pick(random, &LAYOUTS),
            pipeline: pick(random, &PIPELINES),
            shards: pick(random, &[1, 1, 2]),
            replicas: random.usize(..nodes.min(2)),
            hosts: random.usize(1..=3),
        });
    }
    let noise = Noise::ALL.into_iter().filter(|_| random.u8(..4) == 0).collect();
    let mut changes = Vec::new();
    for _ in 0..pick(random, &[1, 1, 1, 2]) {
        let stream = pick(random, &streams);
        changes.push(changes::draw(&stream, nodes, settings, random));
    }
    let changes_a_shipper = |step: &Step| matches!(step, Step::Shippers { .. });
    let is_long =
        changes.iter().flat_map(|change| &change.steps).any(changes_a_shipper) || random.u8(..30) == 0;
    Case {
        nodes,
        warm_up_seconds: if is_long { LONG_WARM_UP } else { SHORT_WARM_UP },
        streams,
        noise,
        changes,
    }
}
