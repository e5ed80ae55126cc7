//! The rules for when two templates are one event.

use std::cmp::Reverse;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::template::Template;
use super::token::{Role, join_variables};
use crate::core::error::Result;
use crate::core::work::Stop;

/// Lines that share this many words are so alike that fewer names are needed to make a variable.
const LONG_CONTEXT: usize = 5;

/// Templates without repeats, in an order that does not depend on the order of the lines.
#[derive(Default)]
pub struct Templates(BTreeMap<Vec<String>, Template>);

impl Templates {
    pub fn add(&mut self, template: Template) {
        let identity = template.identity();
        match self.0.get_mut(&identity) {
            Some(same) => same.absorb(template),
            None => {
                self.0.insert(identity, template);
            }
        }
    }

    /// Returns the number of tokens in all templates, which every merge and every join lowers.
    fn size(&self) -> usize {
        self.0.keys().map(Vec::len).sum()
    }

    /// Merges templates until no more can be. After each round, neighbouring variables become one,
    /// which gives a template another length and so other templates to be compared with.
    pub fn merge(mut self, threshold: usize, stop: &Stop) -> Result<Vec<Template>> {
        let merger = Merger { threshold, stop };
        loop {
            let size = self.size();
            let mut by_length: BTreeMap<usize, Vec<Template>> = BTreeMap::new();
            for template in std::mem::take(&mut self.0).into_values() {
                by_length.entry(template.tokens.len()).or_default().push(template);
            }
            for (length, templates) in by_length {
                let templates = merger.merge_at_several_places(templates)?;
                for mut template in merger.merge_at_one_place(templates, length)? {
                    template.tokens = join_variables(template.tokens);
                    self.add(template);
                }
            }
            if self.size() == size {
                return Ok(self.merge_same_words());
            }
        }
    }

    /// Merges templates that differ only in which variables they have, because a value may be empty
    /// or all punctuation, like the path `/`. The one with the most variables gives the pattern.
    fn merge_same_words(self) -> Vec<Template> {
        let mut templates: Vec<_> = self.0.into_values().collect();
        templates.sort_by_key(|template| Reverse(template.tokens.len()));
        let mut by_words: BTreeMap<Vec<String>, Template> = BTreeMap::new();
        for mut template in templates {
            match by_words.entry(template.words().map(str::to_owned).collect()) {
                Entry::Occupied(mut fuller) => fuller.get_mut().lines.append(&mut template.lines),
                Entry::Vacant(place) => {
                    place.insert(template);
                }
            }
        }
        by_words.into_values().collect()
    }
}

/// What the templates of a group have at one place.
struct Place<'a> {
    /// Each different token, with its most cautious role.
    roles: HashMap<&'a str, Role>,
}

impl<'a> Place<'a> {
    fn of(templates: impl IntoIterator<Item = &'a Template>, position: usize) -> Self {
        let mut roles = HashMap::new();
        for template in templates {
            let token = &template.tokens[position];
            let role = roles.entry(token.identity()).or_insert(token.role);
            *role = token.role.min(*role);
        }
        Self { roles }
    }

    fn count(&self, least: Role) -> usize {
        self.roles.values().filter(|role| **role >= least).count()
    }

    /// Returns the least role of the tokens that make a variable of this place, if any do.
    /// `context` is how many words the templates share elsewhere.
    fn varying_from(&self, threshold: usize, context: usize) -> Option<Role> {
        let names = self.count(Role::Word);
        let prose = self.count(Role::Prose) - names;
        let values = self.count(Role::Value);
        let has_variable = self.count(Role::Variable) > 0;
        let is_known_to_vary = has_variable && names > 1 && context > 1 && prose < names;
        let varies_in_long_line =
            context >= LONG_CONTEXT && names >= threshold.saturating_sub(2).max(3) && prose == 0;
        if context == 0 {
            None
        } else if names >= threshold.max(2) && prose * 2 < names {
            Some(Role::Prose)
        } else if is_known_to_vary || varies_in_long_line {
            Some(Role::Word)
        } else if values >= (threshold / 2).max(2) || (has_variable && values > 1) {
            Some(Role::Value)
        } else {
            None
        }
    }
}

struct Merger<'a> {
    threshold: usize,
    stop: &'a Stop,
}

impl Merger<'_> {
    /// Splits templates of one length until each group differs only in places that vary, and merges
    /// each group. This finds events in which several names change at once.
    fn merge_at_several_places(&self, templates: Vec<Template>) -> Result<Vec<Template>> {
        let mut merged = Vec::new();
        let mut groups = vec![templates];
        while let Some(group) = groups.pop() {
            self.stop.check()?;
            match self.split_at(&group) {
                Some((position, keep_values_together)) => {
                    groups.extend(split(group, position, keep_values_together))
                }
                None => merged.extend(merge_all(group)),
            }
        }
        Ok(merged)
    }

    /// Returns the place at which to split a group that is not one event, and whether the values at
    /// that place can stay in one part.
    fn split_at(&self, group: &[Template]) -> Option<(usize, bool)> {
        let [first, _, ..] = group else { return None };
        let places = (0..first.tokens.len()).map(|position| (position, Place::of(group, position)));
        let (differing, shared): (Vec<_>, Vec<_>) = places.partition(|(_, place)| place.roles.len() > 1);
        let context = shared.iter().filter(|(_, place)| place.count(Role::Variable) == 0).count();

        let varies = |place: &Place| {
            place
                .varying_from(self.threshold, context)
                .is_some_and(|least| place.count(least) == place.roles.len())
        };
        let holds_words = |place: &Place| place.count(Role::Value) < place.roles.len();
        let wordy: Vec<_> = differing.iter().filter(|(_, place)| holds_words(place)).collect();
        // Plain words that change side by side, or outnumber the shared ones, are different sentences.
        let are_sentences =
            wordy.len() * 2 > context + 1 || wordy.windows(2).any(|pair| pair[0].0 + 1 == pair[1].0);
        if !are_sentences && differing.iter().all(|(_, place)| varies(place)) {
            return None;
        }
        // The place with the fewest different tokens is the least likely to be a variable.
        let (position, place) = differing
            .iter()
            .min_by_key(|(_, place)| (!holds_words(place), varies(place), place.roles.len()))?;
        Some((*position, holds_words(place)))
    }

    /// Merges templates of one length that are the same but for one place that varies.
    fn merge_at_one_place(&self, templates: Vec<Template>, length: usize) -> Result<Vec<Template>> {
        let hash_at = |template: &Template, position: usize| {
            BuildHasherDefault::<DefaultHasher>::default()
                .hash_one((position, template.tokens[position].identity()))
        };
        // The hashes of the places are combined so that one can be taken out again in constant time.
        let hash_all =
            |template: &Template| (0..length).fold(0, |all, position| all ^ hash_at(template, position));
        let mut hashed: Vec<_> =
            templates.into_iter().map(|template| (hash_all(&template), template)).collect();
        for position in 0..length {
            self.stop.check()?;
            let mut alike: BTreeMap<u64, Vec<Template>> = BTreeMap::new();
            for (hash, template) in hashed.drain(..) {
                alike.entry(hash ^ hash_at(&template, position)).or_default().push(template);
            }
            for (hash_of_rest, group) in alike {
                for template in self.merge_varying(group, position) {
                    hashed.push((hash_of_rest ^ hash_at(&template, position), template));
                }
            }
        }
        Ok(hashed.into_iter().map(|(_, template)| template).collect())
    }

    fn merge_varying(&self, group: Vec<Template>, position: usize) -> Vec<Template> {
        let [first, _, ..] = &group[..] else { return group };
        let context = first.words().count() - usize::from(!first.tokens[position].is_variable());
        let Some(least) = Place::of(&group, position).varying_from(self.threshold, context) else {
            return group;
        };
        let (varying, mut kept): (Vec<_>, Vec<_>) =
            group.into_iter().partition(|template| template.tokens[position].role >= least);
        kept.extend(merge_all(varying));
        kept
    }
}

fn split(group: Vec<Template>, position: usize, keep_values_together: bool) -> Vec<Vec<Template>> {
    let mut values = Vec::new();
    let mut words: BTreeMap<String, Vec<Template>> = BTreeMap::new();
    for template in group {
        let token = &template.tokens[position];
        if keep_values_together && token.role >= Role::Value {
            values.push(template);
        } else {
            words.entry(token.identity().to_owned()).or_default().push(template);
        }
    }
    words.into_values().chain([values]).collect()
}

fn merge_all(templates: Vec<Template>) -> Option<Template> {
    templates.into_iter().reduce(|mut all, template| {
        all.absorb(template);
        all
    })
}
