//! `results.jsonl`: the plan, a line for each attempt as it ends, and the end.

use std::{
    fs::{self, File},
    io::{self, Seek, SeekFrom, Write},
    path::Path,
};

use serde::{Deserialize, Serialize};

use super::{Attempt, End, Plan, Results};
use crate::input::text::FileError;

pub const FILE_NAME: &str = "results.jsonl";
const FORMAT: &str = "plimsoll.dev/results/v1";

/// The first line of the file.
#[derive(Serialize, Deserialize)]
struct Head<P> {
    format: String,
    plan: P,
}

/// Any line after the first.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Line<A, E> {
    /// One finished attempt. `scenario` is an index into the plan's scenarios.
    Attempt {
        scenario: usize,
        result: A,
    },
    End(E),
}

/// A results file that is being written.
pub struct Journal(File);

impl Journal {
    /// Starts the file, and writes all that `results` holds so far.
    pub fn begin(file: File, results: &Results) -> io::Result<Self> {
        let mut journal = Self(file);
        journal.write(&Head { format: FORMAT.to_owned(), plan: &results.plan })?;
        for (scenario, attempts) in results.attempts.iter().enumerate() {
            attempts.iter().try_for_each(|attempt| journal.add(scenario, attempt))?;
        }
        results.end.iter().try_for_each(|end| journal.end(end))?;
        Ok(journal)
    }

    pub fn add(&mut self, scenario: usize, result: &Attempt) -> io::Result<()> {
        self.write(&Line::<_, ()>::Attempt { scenario, result })
    }

    pub fn end(&mut self, end: &End) -> io::Result<()> {
        self.write(&Line::<(), _>::End(end))
    }

    /// Appends one line. A failed write is undone, since on a full disk half a line would spoil the
    /// next one that fits.
    fn write(&mut self, value: &impl Serialize) -> io::Result<()> {
        let start = self.0.stream_position()?;
        self.0.write_all((serde_json::to_string(value)? + "\n").as_bytes()).inspect_err(|_| {
            _ = self.0.set_len(start).and_then(|()| self.0.seek(SeekFrom::Start(start)));
        })
    }
}

impl Results {
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let problem = |line, message| FileError { file: path.display().to_string(), line, message };
        let bytes =
            fs::read(path).map_err(|error| problem(None, format!("could not be read: {error}")))?;
        Self::parse(&bytes).map_err(|(line, message)| problem(Some(line), message))
    }

    /// Parses a results file. The error is a line number and a message.
    fn parse(bytes: &[u8]) -> Result<Self, (usize, String)> {
        let damaged = |line, why: &dyn std::fmt::Display| {
            (
                line,
                format!(
                    "this is no line of a results file ({why}); give the {FILE_NAME} of a run, unedited"
                ),
            )
        };
        let mut lines = bytes.split_inclusive(|byte| *byte == b'\n');
        let first = lines.next().unwrap_or_default();
        let head: Head<serde::de::IgnoredAny> =
            serde_json::from_slice(first).map_err(|error| damaged(1, &error))?;
        if head.format != FORMAT {
            return Err((
                1,
                format!(
                    "the format {} is not {FORMAT}; use the Plimsoll that wrote it, or a newer one",
                    head.format
                ),
            ));
        }
        let Head::<Plan> { plan, .. } =
            serde_json::from_slice(first).map_err(|error| damaged(1, &error))?;
        let shards = 1..=plan.shard.count;
        if plan.shard.to_string().parse() != Ok(plan.shard)
            || !plan.scenarios.iter().all(|it| shards.contains(&it.shard))
        {
            return Err(damaged(1, &"it has no such shard"));
        }
        let mut results = Self::new(plan);
        for (text, number) in lines.zip(2..).filter(|(text, _)| !text.trim_ascii().is_empty()) {
            match serde_json::from_slice(text) {
                Ok(Line::Attempt { scenario, result }) => {
                    let attempts = results.attempts.get_mut(scenario);
                    let attempts = attempts
                        .ok_or_else(|| damaged(number, &"the plan has no such scenario"))?;
                    attempts.push(Attempt::after(result, attempts));
                }
                Ok(Line::End(end)) => results.end = Some(end),
                // The run was killed as it wrote this.
                Err(error) if error.is_eof() && !text.ends_with(b"\n") => {}
                Err(error) => return Err(damaged(number, &error)),
            }
        }
        Ok(results)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::VerdictKind;

    /// A results file as the first release wrote it. Never edit that file.
    const STORED: &[u8] = include_bytes!("../../../tests/stored/results-v1.jsonl");

    #[test]
    fn a_stored_file_opens_whole() {
        let (results, copy) =
            (Results::parse(STORED).unwrap(), tempfile::NamedTempFile::new().unwrap());
        Journal::begin(copy.reopen().unwrap(), &results).unwrap();
        let lines = |bytes: &[u8]| {
            let mut lines: Vec<_> = serde_json::Deserializer::from_slice(bytes)
                .into_iter::<serde_json::Value>()
                .map(|line| line.unwrap().to_string())
                .collect();
            lines.sort();
            lines
        };
        assert_eq!(lines(&fs::read(copy.path()).unwrap()), lines(STORED));
        assert!(
            results.summary().has(VerdictKind::Failed)
                && results.summary().has(VerdictKind::Passed)
        );
    }

    #[test]
    fn a_file_that_was_cut_anywhere_is_refused_or_has_no_end() {
        for length in (0..STORED.len() - 2).step_by(211) {
            assert!(
                Results::parse(&STORED[..length]).map_or(true, |results| results.end.is_none())
            );
        }
        let cut = Results::parse(&STORED[..STORED.len() - 200]).unwrap();
        assert!(cut.summary().has(VerdictKind::NotRun));
    }

    #[test]
    fn a_stored_pass_after_a_failure_is_inconclusive() {
        let mut results = Results::parse(STORED).unwrap();
        let failed =
            results.attempts.iter_mut().find(|it| it[0].verdict == VerdictKind::Failed).unwrap();
        failed.push(Attempt {
            verdict: VerdictKind::Passed,
            time_scale: Some(10),
            ..Attempt::default()
        });
        let copy = tempfile::NamedTempFile::new().unwrap();
        Journal::begin(copy.reopen().unwrap(), &results).unwrap();
        let summary = Results::read(copy.path()).unwrap().summary().to_string();
        assert!(summary.starts_with("1 passed, 0 failed") && summary.ends_with("1 inconclusive"));
    }

    #[test]
    fn a_later_format_is_refused() {
        let later = String::from_utf8_lossy(STORED).replacen("results/v1", "results/v2", 1);
        assert!(Results::parse(later.as_bytes()).unwrap_err().1.contains("a newer one"));
    }
}
