//! Measures the miner on made-up logs, whose events are known because the lines are generated from them.

use std::collections::HashMap;

use super::*;

const TEMPLATES: &str = include_str!("../../../tests/fixtures/log-templates.txt");
const LINES: usize = 2000;

/// SplitMix64. A library's generator could change between releases, and the corpus with it.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) % bound
    }

    fn choose<'a>(&mut self, choices: &'a str) -> &'a str {
        let choices: Vec<_> = choices.split('|').collect();
        choices[self.below(choices.len() as u64) as usize]
    }

    /// Replaces each `«slot»`. The top of the templates' file lists the slots.
    fn fill(&mut self, template: &str, slots: &HashMap<&str, &str>) -> String {
        let Some((before, rest)) = template.split_once('«') else { return template.to_owned() };
        let (slot, after) = rest.split_once('»').unwrap();
        format!("{before}{}{}", self.value(slot, slots), self.fill(after, slots))
    }

    fn value(&mut self, slot: &str, slots: &HashMap<&str, &str>) -> String {
        if let Some((item, separator)) = slot.split_once('…') {
            let items: Vec<_> = (0..=self.below(5)).map(|_| self.value(item, slots)).collect();
            return items.join(separator);
        }
        if let Some(digits) = slot.strip_prefix('x').and_then(|digits| digits.parse().ok()) {
            return (0..digits).map(|_: u32| format!("{:x}", self.below(16))).collect();
        }
        if let Ok(bound) = slot.parse() {
            return self.below(bound).to_string();
        }
        let choices = if slot.contains('|') { slot } else { slots[slot] };
        let choice = self.choose(choices);
        self.fill(choice, slots)
    }
}

/// Returns each kind's name with its lines, and the template that each line came from.
fn corpus() -> Vec<(&'static str, Vec<(usize, String)>)> {
    let mut sections = TEMPLATES.split("\n== ");
    let slots = sections.next().unwrap().lines().filter_map(|line| line.split_once(" := ")).collect();
    let mut random = Random(9292);
    let mut kinds = Vec::new();
    for section in sections {
        let (name, templates) = section.split_once('\n').unwrap();
        let templates: Vec<_> = templates.lines().filter(|line| !line.is_empty()).collect();
        // As in real logs, the first few events make up most lines and the last are rare.
        let weights = (0..templates.len()).flat_map(|rank| vec![rank; 1 + 400 / (rank + 2).pow(2)]);
        let urn: Vec<_> = weights.collect();
        let mut lines = Vec::new();
        for _ in 0..LINES {
            let event = urn[random.below(urn.len() as u64) as usize];
            lines.push((event, random.fill(templates[event], &slots)));
        }
        kinds.push((name, lines));
    }
    kinds
}

/// Returns the share of lines whose group holds all the lines of their event and no others.
fn grouping_accuracy(lines: &[(usize, String)]) -> f64 {
    let mut right = 0;
    for group in group(lines.iter().map(|(_, line)| line.as_str()), DEFAULT_THRESHOLD, &Stop::NEVER).unwrap()
    {
        let event = lines[group.lines[0]].0;
        if (0..lines.len()).filter(|line| lines[*line].0 == event).eq(group.lines.iter().copied()) {
            right += group.lines.len();
        }
    }
    right as f64 / lines.len() as f64
}

#[test]
fn most_lines_are_grouped_with_exactly_the_others_of_their_event() {
    let mut scores = Vec::new();
    for (kind, lines) in corpus() {
        let score = grouping_accuracy(&lines);
        println!("{score:.3} {kind}");
        scores.push(score);
    }
    let mean = scores.iter().sum::<f64>() / scores.len() as f64;
    println!("{mean:.3} on average");
    assert!(mean >= 0.8);
}
