//! Reading a step's table by the column names in its header.

use std::fmt::Display;

use super::{InputError, Row, args::Args};

/// One row, read by the names of its columns.
pub struct NamedRow<'a> {
    header: &'a [String],
    row: &'a Row,
}

impl<'a> Args<'a> {
    /// Checks the table's header and returns the rows under it. An unknown, repeated or missing
    /// column is an error. Letter case does not matter.
    pub fn named_rows(
        &self,
        required: &[&str],
        optional: &[&str],
    ) -> Result<Vec<NamedRow<'a>>, InputError> {
        let Some((header, rows)) = self.rows().split_first().filter(|(_, rows)| !rows.is_empty())
        else {
            return Err(self.error(format!(
                "the table needs a header ({}) and at least one row",
                required.join(", ")
            )));
        };
        let error = |message| Err(InputError { line: header.line, message });
        let names: Vec<_> = header.cells.iter().map(|cell| cell.to_lowercase()).collect();
        let known = [required, optional].concat();
        for (index, name) in names.iter().enumerate() {
            if !known.contains(&name.as_str()) {
                return error(format!(
                    "unknown column \"{name}\"; the columns are: {}",
                    known.join(", ")
                ));
            } else if names[..index].contains(name) {
                return error(format!("the column \"{name}\" is there twice; remove one"));
            }
        }
        match required.iter().find(|name| !names.iter().any(|given| given == *name)) {
            Some(name) => error(format!("the column \"{name}\" is missing; add it")),
            None => Ok(rows.iter().map(|row| NamedRow { header: &header.cells, row }).collect()),
        }
    }
}

impl<'a> NamedRow<'a> {
    pub fn error(&self, message: impl Display) -> InputError {
        InputError { line: self.row.line, message: message.to_string() }
    }

    /// Parses the cell in `column`. Returns `None` if the column is absent or the cell is empty.
    pub fn optional<T, E: Display>(
        &self,
        column: &str,
        read: impl FnOnce(&'a str) -> Result<T, E>,
    ) -> Result<Option<T>, InputError> {
        let cell = self
            .header
            .iter()
            .zip(&self.row.cells)
            .find(|(name, cell)| name.eq_ignore_ascii_case(column) && !cell.is_empty());
        cell.map(|(_, cell)| read(cell).map_err(|error| self.error(format!("{column}: {error}"))))
            .transpose()
    }

    pub fn required<T, E: Display>(
        &self,
        column: &str,
        read: impl FnOnce(&'a str) -> Result<T, E>,
    ) -> Result<T, InputError> {
        self.optional(column, read)?
            .ok_or_else(|| self.error(format!("the cell under \"{column}\" is empty; fill it in")))
    }
}
