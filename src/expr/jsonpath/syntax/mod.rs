//! Reads a Jayway path.

mod cursor;
mod filter;

use cursor::Cursor;
use indexmap::IndexSet;

use super::Ending;
use super::function::Function;
use super::segment::{Segment, Selector, Slice};
use crate::core::limits::DEEPEST;
use crate::expr::pattern::CompileBudget;

const MAX_LENGTH: usize = 4096;

struct Parser<'a> {
    cursor: Cursor<'a>,
    max_depth: usize,
    budget: &'a mut CompileBudget,
    is_in_filter: bool,
}

pub fn parse(
    text: &str,
    max_depth: usize,
    budget: &mut CompileBudget,
) -> Result<(Vec<Segment>, Ending), String> {
    let text = text.trim();
    if text.len() > MAX_LENGTH {
        return Err(format!("a path may have at most {MAX_LENGTH} characters"));
    }
    if text.contains("${") {
        return Err("a path cannot hold placeholders".to_owned());
    }
    let aggregate = ["sum", "min", "max", "avg"].into_iter().find_map(|name| {
        let inner = text.strip_prefix("$.")?.strip_prefix(name)?.strip_prefix('(')?.strip_suffix(')')?;
        inner.trim_start().starts_with('$').then_some((name, inner.trim()))
    });
    let path = aggregate.map_or(text, |(_, inner)| inner);
    let after_root = match path.strip_prefix(['$', '@']) {
        Some(rest) if rest.is_empty() || rest.starts_with(['.', '[']) => rest.to_owned(),
        _ if path.starts_with('$') => return Err("expected . or [ after $".to_owned()),
        _ => format!(".{path}"),
    };
    let mut parser = Parser { cursor: Cursor(&after_root), max_depth, budget, is_in_filter: false };
    let (segments, ending) = parser.segments()?;
    if !parser.cursor.0.is_empty() {
        return Err(parser
            .cursor
            .unexpected("the end of the path (write ['a b'] for a name with odd characters)"));
    }
    match (aggregate, ending) {
        (Some((name, _)), Ending::Nodes) => Ok((segments, Ending::Aggregate(Function::parse(name, "")?))),
        (Some((name, _)), _) => Err(format!("{name}() takes a plain path")),
        (None, ending) => Ok((segments, ending)),
    }
}

impl<'a> Parser<'a> {
    /// Reads segments for as long as there are any.
    fn segments(&mut self) -> Result<(Vec<Segment>, Ending), String> {
        let mut segments = Vec::<Segment>::new();
        while segments.len() <= DEEPEST {
            let descends = self.cursor.eat("..");
            let is_dotted = descends || self.cursor.eat(".");
            let selector = if self.cursor.eat("[") {
                self.bracket()?
            } else if !is_dotted {
                return Ok((segments, Ending::Nodes));
            } else if self.cursor.eat("*") {
                Selector::Wildcard
            } else {
                let name = self.name()?;
                if self.cursor.eat("(") {
                    let function = Function::parse(name, self.cursor.delimited(")")?)?;
                    // Jayway gathers the matches of `..` for some functions and not for others.
                    let gathers = |segment: &Segment| {
                        segment.descends && !matches!(segment.selector, Selector::Filter(_))
                    };
                    if descends || segments.iter().any(gathers) {
                        return Err(format!(
                            "{name}() after .. is not supported; write $.sum($..a) to add up matches"
                        ));
                    }
                    return Ok((segments, Ending::Function(function)));
                }
                Selector::Name(name.to_owned())
            };
            match selector {
                Selector::Names(_) if descends => {
                    return Err("several names after .. are not supported".to_owned());
                }
                // Only at the end of a path do several names make an object.
                Selector::Names(names) if !self.cursor.0.starts_with(['.', '[']) => {
                    let distinct = IndexSet::<String>::from_iter(names).into_iter().collect();
                    return Ok((segments, Ending::Members(distinct)));
                }
                selector => segments.push(Segment { descends, selector }),
            }
        }
        Err(format!("a path may have at most {DEEPEST} segments"))
    }

    fn name(&mut self) -> Result<&'a str, String> {
        let stops = if self.is_in_filter { ".[]()=!<>&|," } else { ".[]()" };
        match self.cursor.take_until(|character| character.is_whitespace() || stops.contains(character)) {
            "" => Err(self.cursor.unexpected("a name")),
            name => Ok(name),
        }
    }

    /// Reads what follows `[`.
    fn bracket(&mut self) -> Result<Selector, String> {
        let selector = if self.cursor.eat_spaced("?") {
            Selector::Filter(self.filter()?)
        } else if self.cursor.eat("*") {
            Selector::Wildcard
        } else if let Some(first) = self.cursor.string()? {
            let mut names = vec![first];
            while self.cursor.eat_spaced(",") {
                names.push(self.cursor.string()?.ok_or_else(|| self.cursor.unexpected("a quoted name"))?);
            }
            if names.len() == 1 { Selector::Name(names.remove(0)) } else { Selector::Names(names) }
        } else {
            self.positions()?
        };
        self.cursor.expect("]")?;
        Ok(selector)
    }

    fn positions(&mut self) -> Result<Selector, String> {
        let text = self.cursor.take_until(|character| !"0123456789-,: ".contains(character)).replace(' ', "");
        if text.is_empty() {
            return Err(self.cursor.unexpected("a position, a quoted name, * or a filter"));
        }
        if text.matches(':').count() > 1 {
            return Err("a slice cannot have a step".to_owned());
        }
        let position =
            |digits: &str| digits.parse::<i64>().map_err(|_| format!("cannot read the positions [{text}]"));
        if !text.contains([',', ':']) {
            return position(&text).map(Selector::Position);
        }
        let bound = |digits: &str, default| if digits.is_empty() { Ok(default) } else { position(digits) };
        let slice = |part: &str| match part.split_once(':') {
            Some((start, end)) => Ok(Slice { start: bound(start, 0)?, end: bound(end, i64::MAX)? }),
            None => position(part).map(Slice::of_one),
        };
        text.split(',').map(slice).collect::<Result<_, _>>().map(Selector::Slices)
    }
}
