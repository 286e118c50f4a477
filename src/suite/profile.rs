//! The tags that place a scenario in a conformance profile.

use std::collections::HashMap;

use super::Scenario;
use crate::input::text::FileError;

/// Checks that ids are unique, and that each scenario of a profile has one `@id:` and either
/// `@core` or `@requires:`. A report names a scenario by its id, and counts it under the core or
/// under capabilities.
pub fn problems(scenarios: &[Scenario]) -> Vec<FileError> {
    let (mut problems, mut owners) = (Vec::new(), HashMap::new());
    for scenario in scenarios {
        let mut complain = |message: String| {
            problems.push(FileError {
                file: scenario.file.clone(),
                line: Some(scenario.line),
                message,
            });
        };
        for id in scenario.tagged("id") {
            if let Some(Scenario { file, line, .. }) = owners.insert(id, scenario) {
                complain(format!(
                    "the id {id} is also used at {file}:{line}; give each scenario, and each row of \
                     an outline, its own"
                ));
            }
        }
        if scenario.tagged("profile").next().is_none() {
            continue;
        }
        if scenario.tagged("id").count() != 1 {
            complain("a scenario of a profile needs one tag @id:NAME".to_owned());
        }
        let is_core = scenario.tags.iter().any(|tag| tag == "core");
        if is_core == scenario.tagged("requires").next().is_some() {
            complain(
                "a scenario of a profile needs either @core or @requires:CAPABILITY".to_owned(),
            );
        }
    }
    problems
}
