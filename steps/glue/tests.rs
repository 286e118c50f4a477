use std::collections::{BTreeSet, HashMap};

use cucumber_expressions::Expression;
use regex::Regex;
use walkdir::WalkDir;

use super::*;
use crate::steps::OwnStep;

/// One regular expression for each step, which Cucumber's own library has made of its expressions.
fn compiled(glue: &Glue<'_>) -> Vec<Regex> {
    let types: HashMap<_, _> =
        glue.parameter_types.iter().map(|(name, regex)| (name.as_str(), regex.as_str())).collect();
    let compile = |text: &String| {
        let regex = Expression::regex_with_parameters(text.as_str(), &types);
        // The groups of a `{string}` have names, which would clash between expressions.
        regex.unwrap_or_else(|error| panic!("{text}: {error}")).as_str().replace("?P<", "?P<n#")
    };
    let step = |(_, expressions): &(_, Vec<String>)| {
        let each = expressions.iter().map(compile).enumerate();
        let each = each.map(|(index, regex)| regex.replace("<n#", &format!("<n{index}")));
        Regex::new(&each.collect::<Vec<_>>().join("|")).unwrap()
    };
    glue.steps.iter().map(step).collect()
}

/// Checks that each step's expressions match the same texts as its definition, and returns the
/// number of matches.
fn count_agreed_matches<'a>(
    glue: &Glue<'_>,
    texts: impl Iterator<Item = &'a str> + Clone,
) -> usize {
    let mut matches = 0;
    for ((definition, expressions), theirs) in glue.steps.iter().zip(compiled(glue)) {
        let ours = Regex::new(&definition.regex().unwrap()).unwrap();
        for text in texts.clone() {
            let is_match = ours.is_match(text);
            assert_eq!(theirs.is_match(text), is_match, "`{text}` and {expressions:#?}");
            matches += usize::from(is_match);
        }
    }
    matches
}

fn expressions_of<'a>(glue: &'a Glue<'_>, example: &str) -> &'a [String] {
    &glue.steps.iter().find(|(definition, _)| definition.example == example).unwrap().1
}

#[test]
fn the_expressions_match_what_the_definitions_match_in_the_bundled_features() {
    let step = Regex::new(r"(?m)^ *(?:Given|When|Then|And|But) (.+)$").unwrap();
    let folders = ["features", "steps/examples"];
    let files = folders.map(|it| WalkDir::new(format!("{}/{it}", env!("CARGO_MANIFEST_DIR"))));
    let mut texts = BTreeSet::new();
    for file in files.into_iter().flatten().flatten().filter(|it| it.file_type().is_file()) {
        let feature = std::fs::read_to_string(file.path()).unwrap();
        texts.extend(step.captures_iter(&feature).map(|found| found[1].to_owned()));
    }
    let vocabulary = Vocabulary::standard().unwrap();
    // An example with one word left out or misspelt is a near miss, on which both must agree too.
    for definition in vocabulary.definitions() {
        let words: Vec<_> = definition.example.split(' ').collect();
        for (index, word) in words.iter().enumerate() {
            for changed in [&[][..], &[&format!("{word}x")[..]]] {
                texts.insert([&words[..index], changed, &words[index + 1..]].concat().join(" "));
            }
        }
    }
    let glue = Glue::of(&vocabulary).unwrap();
    let matches = count_agreed_matches(&glue, texts.iter().map(String::as_str));
    assert!(matches > 1000 && texts.len() - matches > 500, "{matches} of {}", texts.len());
}

#[test]
fn a_completion_reads_as_its_step() {
    let vocabulary = Vocabulary::standard().unwrap();
    let script = Glue::of(&vocabulary).unwrap().to_string();
    for line in [
        r#"Then('node group "{text}" has/have size {count}');"#,
        r#"Then('node group "{text}" has/have size {count} {ending}');"#,
        r#"Given('new nodes of "{text}" never join');"#,
        "Given('a node group(s):');",
        r"Then('the autoscaler\'s status matches:');",
        r#"defineParameterType({ name: 'value', regexp: /[^ ":]+/ });"#,
    ] {
        assert!(script.lines().any(|it| it == line), "no {line} in:\n{script}");
    }
    assert!(!script.contains("{value "), "a regular expression needs a name in `NAMES`");
}

#[test]
fn a_teams_steps_keep_their_punctuation_and_their_parameters() {
    let (plain, checked) = (r#"it's 3 (or so) of "a" w/ {b}."#, "2 pods cost 'x' on/off today");
    let own = [
        OwnStep::composed("it's {number} (or so) of {text} w/ {b}.", plain, "", |_| Ok(Vec::new())),
        OwnStep::check(r"{int} pod(s) cost {string} on\/off now/today", checked, "", async |_| {
            Ok(())
        }),
        OwnStep::act("we buy/sell", "we buy:", "", async |_| Ok(())).with_table(),
    ];
    let vocabulary = Vocabulary::with(own.map(OwnStep::into_definition).into()).unwrap();
    let mut glue = Glue::of(&vocabulary).unwrap();
    assert_eq!(expressions_of(&glue, plain), [r#"it's {number} \(or so\) of "{text}" w\/ \{b\}."#]);
    assert_eq!(expressions_of(&glue, checked), [r"{int} pod(s) cost {string} on\/off now/today"]);
    assert_eq!(expressions_of(&glue, "we buy:"), ["we buy(:)/sell(:)"]);
    glue.steps.drain(..glue.steps.len() - 3);
    let texts = [plain, checked, "we buy:", "we sell", "we buy::", "2 pods cost x on/off now"];
    assert_eq!(count_agreed_matches(&glue, texts.into_iter()), 4);
}
