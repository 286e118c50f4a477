//! Imports point one way, as docs/architecture.md draws them.
#![allow(clippy::unwrap_used, reason = "a test helper may panic")]

use std::{collections::BTreeSet, fs, path::Path};

use regex::Regex;
use walkdir::WalkDir;

/// A module may import those before it.
const LAYERS: &str = "sys time k8s wire input builtin cluster record sim subject world steps suite \
                      bench runner report certify cli";

fn layers() -> Vec<&'static str> {
    LAYERS.split_whitespace().collect()
}

/// The first name of each path that begins with `crate::`, or of each path in its braces.
fn roots(code: &str) -> Vec<String> {
    let (mut roots, words) = (Vec::new(), Regex::new(r"\w+|[{},]").unwrap());
    for path in code.split("crate::").skip(1) {
        let (mut depth, mut is_first) = (0, true);
        for word in words.find_iter(path).map(|found| found.as_str()) {
            match word {
                "{" => depth += 1,
                "}" => depth -= 1,
                "," => is_first |= depth == 1,
                name if std::mem::take(&mut is_first) => roots.push(name.to_owned()),
                _ => {}
            }
            if depth == 0 {
                break;
            }
        }
    }
    roots
}

/// The other modules that a module uses outside its tests.
fn imports(module: &str) -> BTreeSet<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let places = [module.to_owned(), format!("src/{module}"), format!("src/{module}.rs")];
    let place = places.iter().map(|place| root.join(place)).find(|path| path.exists()).unwrap();
    let files = WalkDir::new(place).into_iter();
    let files = files.filter_entry(|entry| entry.path().file_stem().unwrap() != "tests").flatten();
    let files = files.filter(|entry| entry.path().extension().is_some_and(|it| it == "rs"));
    let used = files.flat_map(|file| {
        let code = fs::read_to_string(file.path()).unwrap();
        roots(code.split("#[cfg(test)]\nmod tests {").next().unwrap())
    });
    used.filter(|name| name != module && layers().contains(&name.as_str())).collect()
}

#[test]
fn every_module_has_a_layer() {
    let declaration = Regex::new(r"(?m)^mod (\w+);").unwrap();
    let declared = declaration.captures_iter(include_str!("../src/lib.rs"));
    let declared: BTreeSet<_> = declared.map(|found| found.get(1).unwrap().as_str()).collect();
    assert_eq!(declared, layers().into_iter().collect());
}

#[test]
fn imports_point_down() {
    for (place, module) in layers().iter().enumerate() {
        for used in imports(module) {
            assert!(layers()[..place].contains(&used.as_str()), "{module} imports {used}");
        }
    }
}

#[test]
fn the_built_in_components_and_the_scenarios_cannot_see_each_other() {
    assert_eq!(Vec::from_iter(imports("builtin")), ["k8s", "sys", "time", "wire"]);
    let users = layers().into_iter().filter(|module| imports(module).contains("builtin"));
    assert_eq!(Vec::from_iter(users), ["subject", "cli"]);
}
