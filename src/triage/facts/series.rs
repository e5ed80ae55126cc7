//! Series of indexes, such as a data stream or `logs-2026.12.26`, and which member takes the writes.
//! OpenSearch does not record why an index is read-only, so this is worked out from names and aliases.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::Offset;
use regex::Regex;

use super::fact::Fact;
use super::indexes::{Alias, IndexSettings, Names, is_internal};
use crate::time::HOUR;

/// A name's date may be in any time zone, so a period is surely over only this long after its end.
const TIME_ZONE_SLACK: i64 = 13 * HOUR;
/// A copy that is made to be kept tends to have one of these in its name.
const KEPT_COPY_WORDS: [&str; 3] = ["shrink", "shrunk", "archive"];

/// The end of a name: a date with an optional counter, or a counter alone.
static SUFFIX: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let date = r"(?<year>20[0-9]{2})(?:[-_.]?(?<month>[0-9]{2})(?:[-_.]?(?<day>[0-9]{2}))?)?";
    Regex::new(&format!(r"^(?<stem>.*?)(?:{date}(?:[-_.](?<after>[0-9]+))?|(?<counter>[0-9]+))$")).ok()
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Writes to its series, alias or data stream go here.
    Live,
    /// It has been rolled over, shrunk or archived, so it is not meant to take writes.
    Retired,
    /// Its name or its origin suggests that it is retired, as with `app-1` beside `app-2`.
    MaybeRetired,
    /// Nothing says whether it takes writes.
    Standalone,
}

pub struct Series<'a> {
    /// The data stream's name, or else a pattern such as `logs-*`.
    pub name: String,
    /// The oldest comes first.
    pub members: Vec<&'a str>,
    /// The member that takes writes, or took them last.
    pub newest: &'a str,
    /// Whether it is known to be a series, as opposed to names that happen to end in numbers.
    pub is_certain: bool,
}

#[derive(Default)]
pub struct Catalog<'a> {
    pub series: Vec<Series<'a>>,
    roles: BTreeMap<&'a str, Role>,
}

/// What the end of an index's name says about its place in a series.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Position<'a> {
    /// The start and end of the day, month or year in the name, in epoch milliseconds.
    period: Option<(i64, i64)>,
    numbers: Vec<u64>,
    is_padded: bool,
    index: &'a str,
}

impl<'a> Position<'a> {
    /// Returns the stem that the members of a series share, and this member's position.
    fn of(index: &'a str) -> Option<(&'a str, Self)> {
        let parts = SUFFIX.as_ref()?.captures(index)?;
        let number = |name| parts.name(name)?.as_str().parse::<u64>().ok();
        let position = Self {
            period: number("year").and_then(|year| period(year, number("month"), number("day"))),
            numbers: ["year", "month", "day", "after", "counter"].into_iter().filter_map(number).collect(),
            is_padded: parts
                .name("counter")
                .is_none_or(|counter| counter.len() > 3 && counter.as_str().starts_with('0')),
            index,
        };
        Some((parts.name("stem")?.as_str(), position))
    }

    fn is_over(&self, now: i64) -> bool {
        self.period.is_some_and(|(_, end)| end + TIME_ZONE_SLACK < now)
    }

    fn has_begun(&self, now: i64) -> bool {
        self.period.is_none_or(|(start, _)| start <= now)
    }
}

fn period(year: u64, month: Option<u64>, day: Option<u64>) -> Option<(i64, i64)> {
    let start = Date::new(year as i16, month.unwrap_or(1) as i8, day.unwrap_or(1) as i8).ok()?;
    let length = match (month, day) {
        (_, Some(_)) => 1.day(),
        (Some(_), None) => 1.month(),
        (None, None) => 1.year(),
    };
    let millis = |date: Date| Some(Offset::UTC.to_timestamp(date.at(0, 0, 0, 0)).ok()?.as_millisecond());
    millis(start).zip(millis(start.checked_add(length).ok()?))
}

/// Returns the start and end of the day, month or year in an index's name, in epoch milliseconds.
pub fn period_in_name(index: &str) -> Option<(i64, i64)> {
    Position::of(index)?.1.period
}

/// Returns the pattern of the series that an index begins or belongs to, if its name ends in a date or a padded number.
pub fn pattern_of(index: &str) -> Option<String> {
    Position::of(index).filter(|(_, position)| position.is_padded).map(|(stem, _)| format!("{stem}*"))
}

impl<'a> Catalog<'a> {
    /// Makes do with the facts that could be read. Later rules overrule earlier ones.
    pub fn new(
        settings: &'a Fact<IndexSettings>,
        names: &'a Fact<Names>,
        aliases: &'a Fact<BTreeMap<String, Alias>>,
        now: i64,
    ) -> Self {
        let mut catalog = Self::default();
        let settings = settings.optional();
        let names = names.optional();
        // Either list will do, so that an old index is not taken for a live one when the other is refused.
        let named = names.into_iter().flat_map(|names| &names.indices).map(|index| index.name.as_str());
        let indexes: BTreeSet<_> =
            settings.into_iter().flat_map(IndexSettings::iter).map(|(index, _)| index).chain(named).collect();
        let alias_members = names.into_iter().flat_map(|names| &names.aliases).map(|alias| &alias.indices);
        let only_members: BTreeSet<_> =
            alias_members.filter(|members| members.len() == 1).flatten().map(String::as_str).collect();
        let aliases: Vec<_> = aliases.optional().into_iter().flat_map(BTreeMap::values).collect();
        let write_indexes: BTreeSet<_> =
            aliases.iter().filter_map(|alias| alias.write_index.as_deref()).collect();

        catalog.assign(only_members.iter().copied(), Role::Live);
        let by_name =
            indexes.iter().copied().filter(|index| !is_internal(index) && !index.starts_with(".ds-"));
        let has_own_alias = |index: &str| only_members.contains(index) || write_indexes.contains(index);
        catalog.add_series_by_name(by_name, has_own_alias, now);
        for index in indexes {
            let source = settings.and_then(|settings| settings.value(index, "index.resize.source.name"));
            let is_named_as_kept = KEPT_COPY_WORDS.iter().any(|word| index.contains(word));
            // The result of a split or a clone takes over its source's writes through an alias.
            let is_kept_copy = source.is_some() && (is_named_as_kept || !has_own_alias(index));
            catalog.assign(source, Role::Retired);
            if is_kept_copy || settings.is_some_and(|settings| settings.is_remote(index)) {
                catalog.assign([index], Role::Retired);
            } else if (source.is_some() || is_named_as_kept) && catalog.role(index) != Role::Retired {
                catalog.assign([index], Role::MaybeRetired);
            }
        }
        for alias in &aliases {
            for index in alias.former_write_indexes.iter().map(String::as_str) {
                // Clients may well write by its own name to an index whose alias is for reading.
                let is_certain = !alias.is_for_reading || catalog.role(index) == Role::Retired;
                catalog.assign([index], if is_certain { Role::Retired } else { Role::MaybeRetired });
            }
        }
        for alias in names.into_iter().flat_map(|names| &names.aliases) {
            let members = alias.indices.iter().map(String::as_str);
            if members.clone().any(|index| write_indexes.contains(index)) {
                let unknown: Vec<_> = members.filter(|index| catalog.role(index) != Role::Live).collect();
                catalog.assign(unknown, Role::Retired);
            }
        }
        catalog.assign(write_indexes.iter().copied(), Role::Live);
        for stream in names.into_iter().flat_map(|names| &names.data_streams) {
            catalog.add_data_stream(&stream.name, &stream.indices);
        }
        catalog
    }

    pub fn role(&self, index: &str) -> Role {
        self.roles.get(index).copied().unwrap_or(Role::Standalone)
    }

    /// Whether clients may be writing to the index, as far as anything says.
    pub fn may_take_writes(&self, index: &str) -> bool {
        self.role(index) != Role::Retired
    }

    fn assign(&mut self, indexes: impl IntoIterator<Item = &'a str>, role: Role) {
        self.roles.extend(indexes.into_iter().map(|index| (index, role)));
    }

    fn add_series_by_name(
        &mut self,
        indexes: impl Iterator<Item = &'a str>,
        has_own_alias: impl Fn(&str) -> bool,
        now: i64,
    ) {
        let mut by_stem: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (stem, position) in indexes.filter_map(Position::of) {
            by_stem.entry((stem, position.period.is_some())).or_default().push(position);
        }
        for ((stem, _), mut members) in by_stem {
            members.sort();
            // Some jobs create tomorrow's index ahead of time.
            let newest_at = members.iter().rposition(|member| member.has_begun(now)).unwrap_or(0);
            let (older, [newest, ..]) = members.split_at(newest_at) else { continue };
            let alias_moved_on =
                has_own_alias(newest.index) && !older.iter().any(|old| has_own_alias(old.index));
            let is_certain = newest.is_padded || (alias_moved_on && !older.is_empty());
            self.assign(
                older.iter().map(|old| old.index),
                if is_certain { Role::Retired } else { Role::MaybeRetired },
            );
            if newest.is_over(now) && !has_own_alias(newest.index) {
                self.assign([newest.index], Role::Retired);
            } else if is_certain {
                self.assign([newest.index], Role::Live);
            }
            if !older.is_empty() || (is_certain && has_own_alias(newest.index)) {
                let members = members.iter().map(|member| member.index).collect();
                self.series.push(Series {
                    name: format!("{stem}*"),
                    members,
                    newest: newest.index,
                    is_certain,
                });
            }
        }
    }

    fn add_data_stream(&mut self, name: &str, backing_indexes: &'a [String]) {
        let mut members: Vec<_> = backing_indexes.iter().map(String::as_str).collect();
        members.sort_by_cached_key(|index| {
            Position::of(index).map(|(_, position)| position.numbers.last().copied())
        });
        let Some((&newest, older)) = members.split_last() else { return };
        self.assign(older.iter().copied(), Role::Retired);
        self.assign([newest], Role::Live);
        self.series.push(Series { name: name.to_owned(), members, newest, is_certain: true });
    }
}
