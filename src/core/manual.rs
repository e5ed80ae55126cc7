//! Keeps the manual's generated tables the same as the code that they come from.

use std::fs;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

/// The table stands between `<!-- name -->` and `<!-- end -->` in some page. With `UPDATE_DOCS`, it is written there.
pub fn assert_table(name: &str, table: &str) {
    static EDITING: Mutex<()> = Mutex::new(());
    let _turn = EDITING.lock().unwrap_or_else(PoisonError::into_inner);
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let marker = format!("<!-- {name} -->\n");
    for page in
        ["guides", "reference"].into_iter().flat_map(|folder| fs::read_dir(docs.join(folder)).unwrap())
    {
        let page = page.unwrap().path();
        let text = fs::read_to_string(&page).unwrap();
        let Some((before, rest)) = text.split_once(&marker) else { continue };
        let (_, after) = rest.split_once("<!-- end -->").unwrap();
        let current = format!("{before}{marker}{table}<!-- end -->{after}");
        if std::env::var_os("UPDATE_DOCS").is_some() {
            return fs::write(page, current).unwrap();
        }
        return assert!(current == text, "{} is stale: run UPDATE_DOCS=1 cargo test table", page.display());
    }
    panic!("no page in docs/ has the line {marker}");
}
