//! Ranges in tables: a row that contains `{1..10}` expands to one row for each of those numbers.

use std::sync::LazyLock;

use regex::Regex;

use super::{InputError, Row, args::number};

/// The most rows that ranges may expand a table to.
const MAX_ROWS: usize = 10_000;
/// The most text that ranges may add to a table.
const MAX_TEXT_BYTES: usize = 8 << 20;

static RANGE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\{([0-9]+)\.\.([0-9]+)\}").ok());

pub fn expand(rows: &[Row]) -> Result<Vec<Row>, InputError> {
    let (mut expanded, mut length) = (Vec::new(), 0);
    for Row { line, cells } in rows {
        let error = |message: String| InputError { line: *line, message };
        let mut ranges =
            cells.iter().flat_map(|cell| RANGE.iter().flat_map(|it| it.captures_iter(cell)));
        let Some((range, [first, last])) = ranges.next().map(|found| found.extract()) else {
            expanded.push(Row { line: *line, cells: cells.clone() });
            continue;
        };
        let (first, last) = (number(first).map_err(error)?, number(last).map_err(error)?);
        if first > last {
            return Err(error(format!("the range {range} is empty; swap its ends")));
        } else if ranges.any(|other| &other[0] != range) {
            return Err(error("this row has two different ranges; use one".to_owned()));
        } else if expanded.len() + (last - first) as usize >= MAX_ROWS {
            return Err(error(format!(
                "with {range} the table has over {MAX_ROWS} rows; use fewer"
            )));
        }
        length += cells.iter().map(|cell| cell.len() + 1).sum::<usize>() * (last - first) as usize;
        if length > MAX_TEXT_BYTES {
            return Err(error(format!(
                "with {range} the table has over {} MiB; use fewer rows",
                MAX_TEXT_BYTES >> 20
            )));
        }
        expanded.extend((first..=last).map(|number| Row {
            line: *line,
            cells: cells.iter().map(|cell| cell.replace(range, &number.to_string())).collect(),
        }));
    }
    Ok(expanded)
}

/// Estimates the memory, in bytes, that these rows take once a step has parsed them.
pub fn size(rows: &[Row]) -> usize {
    rows.iter().flat_map(|row| &row.cells).map(|cell| 150 + 20 * cell.len()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(row: &str) -> Result<String, String> {
        let row = Row { line: 7, cells: row.split('|').map(str::to_owned).collect() };
        let rows = expand(&[row]).map_err(|error| format!("{}: {}", error.line, error.message))?;
        Ok(rows.iter().map(|row| row.cells.join("|")).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn a_range_repeats_its_row_and_other_braces_stay() {
        assert_eq!(expanded("a-{9..11}|k={9..11}").unwrap(), "a-9|k=9 a-10|k=10 a-11|k=11");
        assert_eq!(expanded("{a}|{1,2}|{1..}").unwrap(), "{a}|{1,2}|{1..}");
    }

    #[test]
    fn a_range_that_would_drop_the_row_or_swamp_the_table_is_refused() {
        for (row, why) in [
            ("{2..1}", "7: the range {2..1} is empty"),
            ("{1..2}|{1..3}", "two different"),
            ("{0..10000}", "over 10000 rows"),
            (&format!("{{1..9999}}|{}", "x".repeat(999)), "over 8 MiB"),
            ("{1..99999999999}", "not a whole number"),
        ] {
            assert!(expanded(row).unwrap_err().contains(why), "{row}");
        }
    }
}
