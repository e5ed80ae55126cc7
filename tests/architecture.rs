//! Holds the source to what `ARCHITECTURE.md` says of it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::Visit;

/// A module's path, or a path that it names, such as `["cluster", "session"]`.
type ModulePath = Vec<String>;

/// The paths that one file names outside its tests, as they are written.
#[derive(Default)]
struct Names {
    paths: Vec<ModulePath>,
    /// What each name of a `pub use` stands for.
    exports: BTreeMap<String, ModulePath>,
}

fn is_for_tests(attributes: &[syn::Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        attribute.path().is_ident("cfg")
            && attribute.parse_args::<syn::Ident>().is_ok_and(|name| name == "test")
    })
}

fn flatten(tree: &syn::UseTree, prefix: &[String]) -> Vec<(String, ModulePath)> {
    let longer = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
    match tree {
        syn::UseTree::Path(path) => flatten(&path.tree, &longer(&path.ident)),
        syn::UseTree::Name(name) => vec![(name.ident.to_string(), longer(&name.ident))],
        syn::UseTree::Rename(renamed) => vec![(renamed.rename.to_string(), longer(&renamed.ident))],
        syn::UseTree::Glob(_) => vec![("*".to_owned(), prefix.to_vec())],
        syn::UseTree::Group(group) => group.items.iter().flat_map(|tree| flatten(tree, prefix)).collect(),
    }
}

impl Visit<'_> for Names {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        if !is_for_tests(&module.attrs) {
            syn::visit::visit_item_mod(self, module);
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        for (name, path) in flatten(&item.tree, &[]) {
            if !matches!(item.vis, syn::Visibility::Inherited) {
                self.exports.insert(name, path.clone());
            }
            self.paths.push(path);
        }
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        syn::visit::visit_path(self, path);
    }
}

struct Source(BTreeMap<ModulePath, Names>);

impl Source {
    fn read() -> Self {
        let mut source = Self(BTreeMap::new());
        source.add(Vec::new());
        source
    }

    /// Adds a module and those that it declares.
    fn add(&mut self, module: ModulePath) {
        let stem = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module.join("/"));
        let files = [stem.join("lib.rs"), stem.join("mod.rs"), stem.with_extension("rs")];
        let text = files.iter().find_map(|file| std::fs::read_to_string(file).ok()).unwrap();
        let file = syn::parse_file(&text).unwrap();
        for item in &file.items {
            if let syn::Item::Mod(child) = item
                && child.content.is_none()
                && !is_for_tests(&child.attrs)
            {
                self.add([&module[..], &[child.ident.to_string()]].concat());
            }
        }
        let mut names = Names::default();
        names.visit_file(&file);
        self.0.insert(module, names);
    }

    /// Returns the module that defines what `path` names in `from`, unless another crate does.
    fn definer(&self, from: &[String], path: &[String]) -> Option<ModulePath> {
        let mut module = from.to_vec();
        for (position, segment) in path.iter().enumerate() {
            let child = [&module[..], std::slice::from_ref(segment)].concat();
            match segment.as_str() {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                _ if self.0.contains_key(&child) => module = child,
                _ if position == 0 => return None,
                _ => match self.0[&module].exports.get(segment) {
                    Some(exported) => return self.definer(&module, exported),
                    None => break,
                },
            }
        }
        Some(module)
    }

    fn imports(&self) -> BTreeSet<(ModulePath, ModulePath)> {
        let mut imports = BTreeSet::new();
        for (module, names) in &self.0 {
            for imported in names.paths.iter().filter_map(|path| self.definer(module, path)) {
                imports.insert((module.clone(), imported));
            }
        }
        imports
    }
}

/// Returns the folders in the order of the table in `ARCHITECTURE.md`.
fn layers() -> Vec<&'static str> {
    let rows = include_str!("../ARCHITECTURE.md").lines().filter_map(|line| line.strip_prefix("| `"));
    rows.filter_map(|row| Some(row.split_once("/` |")?.0)).collect()
}

#[test]
fn each_folder_imports_only_the_folders_below_it() {
    let layers = layers();
    let depth = |folder: &String| layers.iter().position(|layer| layer == folder).expect(folder);
    let mut upward = Vec::new();
    for (module, imported) in Source::read().imports() {
        if let (Some(from), Some(to)) = (module.first(), imported.first())
            && depth(to) < depth(from)
        {
            upward.push(format!("{} imports {}", module.join("::"), imported.join("::")));
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn no_files_import_each_other_apart_from_a_module_and_its_children() {
    let mut imports = Source::read().imports();
    imports.retain(|(module, imported)| !module.starts_with(imported));
    // An import that leads to a dead end, or that nothing leads to, is on no circle.
    loop {
        let before = imports.clone();
        imports.retain(|(module, imported)| {
            before.iter().any(|(other, _)| other == imported)
                && before.iter().any(|(_, other)| other == module)
        });
        if imports.len() == before.len() {
            break;
        }
    }
    let circles: Vec<_> =
        imports.iter().map(|(from, to)| format!("{} imports {}", from.join("::"), to.join("::"))).collect();
    assert!(circles.is_empty(), "{circles:#?}");
}

#[test]
fn each_protocol_library_stays_in_its_own_folders() {
    let homes = [
        ("axum", &["api"][..]),
        ("maud", &["api::console"]),
        ("rmcp", &["api::mcp", "connectors::mcp_client", "connectors::mcp_sse"]),
        ("rusqlite", &["store::sqlite"]),
        (
            "reqwest",
            &["cluster", "connectors", "config", "api::proxy", "transport", "watch::receivers::endpoint"],
        ),
    ];
    let mut strays = BTreeSet::new();
    for (module, names) in Source::read().0 {
        let module = module.join("::");
        for (library, folders) in homes {
            let is_used = names.paths.iter().any(|path| path[0] == library);
            if is_used && !folders.iter().any(|folder| module.starts_with(folder)) {
                strays.insert(format!("{module} uses {library}"));
            }
        }
    }
    assert!(strays.is_empty(), "{strays:#?}");
}
