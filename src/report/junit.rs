//! `junit.xml`: a suite for each feature, a case for each scenario.
//!
//! A failure blames the subject. An error says that there is no verdict on it.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use junit_report::{Report, TestCase, TestCaseBuilder, TestSuite};

use super::{Kind, details, details::headline};
use crate::runner::{Job, Outcome};

#[derive(Debug, thiserror::Error)]
#[error("could not write {}; name another place with --out or --junit", path.display())]
pub struct JunitError {
    path: PathBuf,
    source: io::Error,
}

/// Removes an earlier run's report, which CI could take for this run's.
pub fn discard(path: &Path) -> Result<(), JunitError> {
    match path.is_file() {
        true => {
            fs::remove_file(path).map_err(|source| JunitError { path: path.to_owned(), source })
        }
        false => Ok(()),
    }
}

pub fn write(path: &Path, jobs: &[Job], outcomes: &[Outcome]) -> Result<(), JunitError> {
    let mut suites: Vec<(&str, TestSuite)> = Vec::new();
    for (job, outcome) in jobs.iter().zip(outcomes) {
        let file = job.scenario.file.as_str();
        let index = suites.iter().position(|(known, _)| *known == file).unwrap_or_else(|| {
            suites.push((file, TestSuite::new(&legal(&job.scenario.feature))));
            suites.len() - 1
        });
        suites[index].1.add_testcase(case(job, outcome));
    }
    let mut report = Report::new();
    report.add_testsuites(suites.into_iter().map(|(_, suite)| suite));

    let write = || {
        let mut xml = Vec::new();
        report.write_xml(&mut xml).map_err(io::Error::other)?;
        path.parent().map(fs::create_dir_all).transpose()?;
        fs::write(path, xml)
    };
    write().map_err(|source| JunitError { path: path.to_owned(), source })
}

fn case(job: &Job, outcome: &Outcome) -> TestCase {
    let (name, message, kind) =
        (legal(&job.name), legal(&headline(outcome)), Kind::of(&outcome.verdict));
    let time = outcome.wall_time.try_into().unwrap_or_default();
    let mut case = match kind {
        Kind::Passed => TestCaseBuilder::success(&name, time),
        Kind::Failed => TestCaseBuilder::failure(&name, time, kind.word(), &message),
        Kind::Error | Kind::Invalid | Kind::NotRun => {
            TestCaseBuilder::error(&name, time, kind.word(), &message)
        }
        Kind::Skipped | Kind::Unsupported => {
            TestCaseBuilder::skipped_with_cause(&name, kind.word(), &message)
        }
    };
    // The crate wraps these in CDATA as they are.
    let details = legal(&details(job, outcome)).replace("]]>", "]]]]><![CDATA[>");
    case.set_trace(&details);
    if kind == Kind::Passed && !details.is_empty() {
        case.set_system_out(&details);
    }
    case.set_classname(&legal(&job.scenario.feature))
        .set_filepath(&legal(&job.scenario.file))
        .build()
}

/// XML has no way to write these characters.
fn legal(text: &str) -> String {
    text.replace(
        |c: char| (c < ' ' && !"\t\n\r".contains(c)) || matches!(c, '\u{fffe}' | '\u{ffff}'),
        "\u{fffd}",
    )
}
