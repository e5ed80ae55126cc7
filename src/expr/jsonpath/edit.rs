//! Prints a document anew, with the nodes that a path selects changed or left out.

use super::segment::{Segment, Selector, Walk};
use super::{Ending, JsonPath};
use crate::core::error::{Error, Result};
use crate::core::limits::Limits;
use crate::core::work::Stop;
use crate::expr::json::{Printer, RawJson};
use crate::expr::pattern::CompileBudget;

/// Prints what takes the place of a node.
type Replace<'r> = &'r mut dyn FnMut(RawJson, &mut Printer) -> Result<()>;

enum Edit<'r> {
    Remove,
    Replace(Replace<'r>),
}

/// The nodes that a path selects. There is one bit for each byte of the document at which one could start.
struct Targets<'a> {
    root: RawJson<'a>,
    starts: Vec<u64>,
}

impl JsonPath {
    /// Prints `root`, with `replace` printing each outermost match.
    pub fn replace(&self, root: RawJson, out: &mut Printer, stop: &Stop, replace: Replace) -> Result<()> {
        self.targets(root, stop)?.print(root, &mut Edit::Replace(replace), out, Walk::new(stop))
    }

    /// Prints `root` without the matches.
    pub fn remove(&self, root: RawJson, out: &mut Printer, stop: &Stop) -> Result<()> {
        self.targets(root, stop)?.print(root, &mut Edit::Remove, out, Walk::new(stop))
    }

    fn targets<'a>(&self, root: RawJson<'a>, stop: &Stop) -> Result<Targets<'a>> {
        let mut targets = Targets { root, starts: vec![0; root.text().len() / 64 + 1] };
        Walk::new(stop).visit(&self.segments, root, &mut |node| {
            match &self.ending {
                Ending::Nodes => targets.insert(node),
                Ending::Members(names) => {
                    for (name, member) in node.members() {
                        stop.check()?;
                        if names.iter().any(|wanted| name.is(wanted)) {
                            targets.insert(member);
                        }
                    }
                }
                Ending::Function(_) | Ending::Aggregate(_) => {}
            }
            Ok::<_, Error>(())
        })?;
        Ok(targets)
    }
}

impl Targets<'_> {
    fn insert(&mut self, node: RawJson) {
        let start = node.offset_in(self.root);
        self.starts[start / 64] |= 1 << (start % 64);
    }

    fn contains(&self, node: RawJson) -> bool {
        let start = node.offset_in(self.root);
        self.starts[start / 64] & (1 << (start % 64)) != 0
    }

    /// This may also be true when a target lies just beside the node.
    fn may_lie_in(&self, node: RawJson) -> bool {
        let start = node.offset_in(self.root);
        self.starts[start / 64..=(start + node.text().len()) / 64].iter().any(|bits| *bits != 0)
    }

    fn print(&self, node: RawJson, edit: &mut Edit, out: &mut Printer, walk: Walk) -> Result<()> {
        let removes = matches!(edit, Edit::Remove);
        let is_kept = |child: RawJson| !(removes && self.contains(child));
        match edit {
            Edit::Replace(replace) if self.contains(node) => replace(node, out)?,
            _ if node.is_object() && self.may_lie_in(node) => {
                out.push("{");
                for (name, member) in node.members().filter(|(_, member)| is_kept(*member)) {
                    out.push_raw_name(name);
                    self.print(member, edit, out, walk.deeper()?)?;
                }
                out.push("}");
            }
            _ if node.is_array() && self.may_lie_in(node) => {
                out.push("[");
                for element in node.elements().filter(|element| is_kept(*element)) {
                    out.separate();
                    self.print(element, edit, out, walk.deeper()?)?;
                }
                out.push("]");
            }
            _ => out.push_json(node),
        }
        out.check()
    }
}

/// A path to write to, whose last name need not exist yet.
#[derive(Debug)]
pub struct Destination {
    path: JsonPath,
    member: Option<String>,
}

impl Destination {
    pub(in crate::expr) fn parse(
        text: &str,
        limits: &Limits,
        budget: &mut CompileBudget,
    ) -> Result<Self, String> {
        let mut path = JsonPath::parse(text, limits, budget)?;
        if !matches!(path.ending, Ending::Nodes) {
            return Err("expected a path to one field".to_owned());
        }
        let mut member = None;
        if let Some(Segment { descends: false, selector: Selector::Name(name) }) = path.segments.last() {
            member = Some(name.clone());
            path.segments.pop();
        }
        Ok(Self { path, member })
    }

    /// Prints `root`, with `print_value` printing each place that is set.
    pub fn set(
        &self,
        root: RawJson,
        out: &mut Printer,
        stop: &Stop,
        print_value: impl Fn(&mut Printer),
    ) -> Result<()> {
        self.path.replace(root, out, stop, &mut |node, out| {
            match &self.member {
                None => print_value(out),
                Some(name) if node.is_object() => print_with_member(node, name, &print_value, out),
                Some(_) => out.push_json(node),
            }
            Ok(())
        })
    }
}

fn print_with_member(object: RawJson, name: &str, print_value: impl Fn(&mut Printer), out: &mut Printer) {
    let mut is_set = false;
    out.push("{");
    for (own_name, member) in object.members() {
        out.push_raw_name(own_name);
        if own_name.is(name) {
            print_value(out);
            is_set = true;
        } else {
            out.push_json(member);
        }
    }
    if !is_set {
        out.push_name(name);
        print_value(out);
    }
    out.push("}");
}
