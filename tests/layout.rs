//! The layout that docs/architecture.md draws: imports point one way, and providers keep to their folders.
#![allow(clippy::unwrap_used, reason = "a test helper may panic")]

use std::{collections::BTreeSet, fs, path::Path};

use regex::Regex;
use walkdir::WalkDir;

/// A module may import those before it, so no two import each other.
const LAYERS: &str = "time sys participants k8s wire input builtin cluster record judge gateway sim \
                      providers subject world steps suite session runner explore shrink import bench report \
                      certify cli embed cucumber";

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

/// The path and the code of each file of a module, without its tests and its comments.
fn sources(module: &str) -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let places = [module.to_owned(), format!("src/{module}"), format!("src/{module}.rs")];
    let place = places.iter().map(|place| root.join(place)).find(|path| path.exists()).unwrap();
    let files = WalkDir::new(place).into_iter();
    let files = files.filter_entry(|entry| entry.path().file_stem().unwrap() != "tests").flatten();
    let files = files.filter(|entry| entry.path().extension().is_some_and(|it| it == "rs"));
    let read = |file: walkdir::DirEntry| {
        let code = fs::read_to_string(file.path()).unwrap();
        let lines = code.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        let code: Vec<_> = lines.filter(|line| !line.trim().starts_with("//")).collect();
        (file.path().strip_prefix(root).unwrap().display().to_string(), code.join("\n"))
    };
    files.map(read).collect()
}

/// The other modules that a module uses outside its tests.
fn imports(module: &str) -> BTreeSet<String> {
    let used = sources(module).into_iter().flat_map(|(_, code)| roots(&code));
    used.filter(|name| name != module)
        .inspect(|name| {
            // A path through the crate's own re-exports would hide the module that it leads to.
            assert!(
                layers().contains(&name.as_str()),
                "{module} imports crate::{name}, which is no module"
            );
        })
        .collect()
}

#[test]
fn every_module_has_a_layer() {
    let declaration = Regex::new(r"(?m)^(?:pub )?mod (\w+);").unwrap();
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

#[test]
fn the_judge_reads_only_the_record() {
    assert_eq!(Vec::from_iter(imports("judge")), ["k8s", "record", "time"]);
    let io = Regex::new(r"\b(async|tokio|Clock|Instant|Kube|Record|std::(fs|net|io))\b").unwrap();
    for (path, code) in sources("judge") {
        assert_eq!(io.find(&code).map(|found| found.as_str()), None, "{path}");
    }
}

/// Code can branch on a provider only if it can name one: by its module, its constant or its name.
#[test]
fn only_folders_called_providers_name_a_provider() {
    let folders =
        fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/providers")).unwrap().flatten();
    let folders = folders
        .filter(|entry| entry.path().is_dir())
        .map(|entry| entry.file_name().into_string().unwrap());
    let folders = Vec::from_iter(folders).join("|");
    assert!(folders.contains("machine_api"));
    let names = folders.replace('_', "-");
    let naming = format!(
        r#"providers::\{{?[^;]*\b({folders})\b|\bPROVIDER\b|CloudProvider::|Provider::ALL\[|"({names})"|downcast::<"#
    );
    let naming = Regex::new(&naming).unwrap();
    // The survey of an existing cluster looks for a program that has a provider's name.
    let is_exempt = |path: &str| path.contains("/providers/") || path.ends_with("guest/survey.rs");
    for (path, code) in layers().into_iter().flat_map(sources).filter(|(path, _)| !is_exempt(path))
    {
        assert_eq!(naming.find(&code).map(|found| found.as_str()), None, "{path}");
    }
}
