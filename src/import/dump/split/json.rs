//! Splitting JSON by its brackets.

use std::{io::BufRead, ops::Range};

use super::{FAREWELL, LOG_START, List, Piece, SplitError, is_unused, read_line, skip_log};

/// One value at the top of the stream that is being read.
#[derive(Default)]
struct Document {
    head: Piece,
    item: Option<Piece>,
    depth: usize,
    /// The depth inside the list of items, while that is being read.
    items_depth: Option<usize>,
    has_items: bool,
    /// The depth outside the value that is being dropped.
    dropping: Option<usize>,
    /// Where in the current piece the last string lies, and the key that awaits its value.
    string: Range<usize>,
    key: Option<Range<usize>>,
    is_in_string: bool,
    is_escaped: bool,
}

impl Document {
    fn piece(&mut self) -> &mut Piece {
        self.item.as_mut().unwrap_or(&mut self.head)
    }

    fn keep(&mut self, bytes: &[u8]) {
        if self.dropping.is_none() && (self.item.is_some() || self.items_depth.is_none()) {
            self.piece().push(bytes);
        }
    }

    /// Reads on in a string, and returns how many bytes were of it.
    fn read_string(&mut self, bytes: &[u8]) -> usize {
        let skipped = usize::from(std::mem::take(&mut self.is_escaped));
        let found = memchr::memchr2(b'"', b'\\', &bytes[skipped..]).map(|at| skipped + at);
        let count = found.map_or(bytes.len(), |at| at + 1);
        self.keep(&bytes[..count]);
        match found.map(|at| bytes[at]) {
            Some(b'"') => self.end_string(),
            other => self.is_escaped = other.is_some(),
        }
        count
    }

    fn end_string(&mut self) {
        self.is_in_string = false;
        if self.dropping.is_some() {
            return;
        }
        self.string.end = self.piece().text.len().saturating_sub(1);
        let is_own_field = self.depth == self.items_depth.unwrap_or_default() + 1;
        if let Some(key) = self.key.take().filter(|_| is_own_field) {
            let (string, piece) = (self.string.clone(), self.piece());
            let [key, value] =
                [key, string].map(|it| piece.text.get(it).unwrap_or_default().to_vec());
            piece.note(&key, &value);
        }
    }

    fn open(&mut self, bracket: u8, line: usize) {
        let (depth, key) = (self.depth, self.key.take().unwrap_or_default());
        self.depth += 1;
        if self.dropping.is_some() {
            return;
        }
        let is_in_list = self.items_depth.is_some();
        let key = self.piece().text.get(key).unwrap_or_default();
        // A label may have the name of such a field, but its value is never in brackets.
        if is_unused(key) {
            self.keep(b"null");
            self.dropping = Some(depth);
        } else if bracket == b'[' && !is_in_list && (depth == 0 || (depth == 1 && key == b"items"))
        {
            (self.items_depth, self.has_items) = (Some(depth + 1), true);
        } else {
            if self.items_depth == Some(depth) {
                self.item = Some(Piece::at(line));
            }
            self.keep(&[bracket]);
        }
    }

    fn close(&mut self, bracket: u8, list: &mut List<'_>) {
        self.keep(&[bracket]);
        self.depth -= 1;
        self.key = None;
        if self.dropping.is_some() {
            self.dropping.take_if(|depth| *depth == self.depth);
        } else if self.items_depth == Some(self.depth) {
            self.item.take().into_iter().for_each(|item| list.add(item, &self.head));
        } else {
            self.items_depth.take_if(|depth| *depth > self.depth);
        }
    }

    /// Reads up to the end of the document, and returns how many bytes that took.
    fn read(
        &mut self,
        bytes: &[u8],
        line: &mut usize,
        list: &mut List<'_>,
    ) -> Result<usize, SplitError> {
        let mut at = 0;
        while let Some(&byte) = bytes.get(at) {
            if self.is_in_string {
                at += self.read_string(&bytes[at..]);
                continue;
            }
            at += 1;
            match byte {
                b' ' => {
                    while bytes.get(at..at + 4) == Some(b"    ") {
                        at += 4;
                    }
                }
                b'\t' | b'\r' => {}
                b'\n' => *line += 1,
                b'"' => {
                    self.keep(b"\"");
                    self.is_in_string = true;
                    self.string.start = self.piece().text.len();
                }
                b':' => {
                    self.key = Some(self.string.clone());
                    self.keep(b":");
                }
                b'{' | b'[' => self.open(byte, *line),
                b'}' | b']' => {
                    self.close(byte, list);
                    if self.depth == 0 {
                        break;
                    }
                }
                b',' | b'.' | b'-' | b'+' | b'E' | b'0'..=b'9' | b'a'..=b'z' => {
                    self.key = None;
                    self.keep(&[byte]);
                }
                _ => return Err(SplitError::NotJson(self.piece().line)),
            }
        }
        Ok(at)
    }
}

pub fn split(input: &mut dyn BufRead, list: &mut List<'_>) -> Result<(), SplitError> {
    let (mut line, mut text) = (1, Vec::new());
    while let Some(&first) = input.fill_buf()?.first() {
        if matches!(first, b'{' | b'[') {
            read_document(input, &mut line, list)?;
        } else if first.is_ascii_whitespace() {
            input.consume(1);
            line += usize::from(first == b'\n');
        } else {
            read_line(input, &mut text)?;
            if text.starts_with(LOG_START) {
                line = skip_log(input, line)?;
            } else if !text.starts_with(FAREWELL) {
                return Err(SplitError::NotJson(line));
            }
            line += 1;
        }
    }
    Ok(())
}

fn read_document(
    input: &mut dyn BufRead,
    line: &mut usize,
    list: &mut List<'_>,
) -> Result<(), SplitError> {
    let mut document = Document { head: Piece::at(*line), ..Document::default() };
    loop {
        let count = match input.fill_buf()? {
            [] => return Err(SplitError::CutShort(document.piece().line)),
            bytes => document.read(bytes, line, list)?,
        };
        input.consume(count);
        if document.depth == 0 {
            if document.has_items {
                list.end(&document.head)
            } else {
                (list.take)(document.head)
            }
            return Ok(());
        }
    }
}
