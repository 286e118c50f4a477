//! Gherkin's keywords, in the language of one file.

use cucumber::gherkin::{Feature, GherkinEnv};

use crate::steps::InputError;

#[derive(Default)]
pub struct Keywords {
    /// The keywords for `Feature` and `Rule`, under which a description may stand but no step.
    pub groupings: Vec<String>,
    /// The headings of backgrounds, scenarios and examples.
    pub headings: Vec<String>,
    /// The keywords that begin a step. In most languages they end in a space.
    pub steps: Vec<String>,
}

impl Keywords {
    pub fn english() -> Self {
        let owned = |words: &[&str]| words.iter().map(|word| (*word).to_owned()).collect();
        Self {
            groupings: owned(&["Feature", "Rule"]),
            headings: owned(&[
                "Background",
                "Scenario",
                "Scenario Outline",
                "Scenario Template",
                "Example",
                "Examples",
                "Scenarios",
            ]),
            steps: owned(&["Given ", "When ", "Then ", "And ", "But ", "* "]),
        }
    }

    /// Collects the keywords that a parsed file uses. The parser keeps its full list for each
    /// language private.
    pub fn used_in(feature: &Feature) -> Self {
        let mut all = Self { groupings: vec![feature.keyword.clone()], ..Self::default() };
        all.groupings.extend(feature.rules.iter().map(|rule| rule.keyword.clone()));
        let of_rules = feature.rules.iter().map(|rule| (&rule.background, &rule.scenarios));
        for (background, scenarios) in of_rules.chain([(&feature.background, &feature.scenarios)]) {
            let sections = background.iter().map(|it| (&it.keyword, &it.steps));
            for (heading, steps) in
                sections.chain(scenarios.iter().map(|it| (&it.keyword, &it.steps)))
            {
                all.headings.push(heading.clone());
                all.steps.extend(steps.iter().map(|step| step.keyword.clone()));
            }
            let examples = scenarios.iter().flat_map(|scenario| &scenario.examples);
            all.headings.extend(examples.map(|examples| examples.keyword.clone()));
        }
        for words in [&mut all.groupings, &mut all.headings, &mut all.steps] {
            words.sort();
            words.dedup();
        }
        all
    }
}

/// A file's language, from a comment such as `# language: de` anywhere above the first heading.
pub struct Language {
    pub is_english: bool,
    pub parser: GherkinEnv,
    /// The file's text with the language comment blanked, since the parser accepts that comment
    /// only on the first line.
    pub text: String,
}

impl Language {
    pub fn of(text: &str) -> Result<Self, InputError> {
        let mut comments = (text.split('\n').zip(1..))
            .take_while(|(line, _)| line.trim().is_empty() || line.trim().starts_with('#'));
        let named = comments.find_map(|(comment, line)| {
            let (word, code) = comment.trim().strip_prefix('#')?.split_once(':')?;
            (word.trim() == "language").then(|| (comment, code.trim(), line))
        });
        let Some((comment, code, line)) = named else {
            let (parser, text) = (GherkinEnv::default(), text.to_owned());
            return Ok(Self { is_english: true, parser, text });
        };
        let parser = GherkinEnv::new(code).map_err(|_| InputError {
            line,
            message: format!(
                "Gherkin has no language \"{code}\"; write a code such as de or zh-CN"
            ),
        })?;
        let text = text.replacen(comment, &"#".repeat(comment.len()), 1);
        Ok(Self { is_english: code == "en", parser, text })
    }
}
