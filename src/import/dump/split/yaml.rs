//! Splitting YAML by its indentation, which is how kubectl and oc lay it out. A document in another
//! style is passed on whole.

use std::io::BufRead;

use super::{FAREWELL, LOG_START, List, Piece, SplitError, is_unused, read_line, skip_log};

/// Whether users choose the keys under this field, so that one may be any word.
fn has_free_keys(field: &[u8]) -> bool {
    matches!(field, b"labels" | b"matchLabels" | b"nodeSelector" | b"annotations" | b"data")
}

/// Whether this is one of the long annotations that most objects have.
fn is_bulky(key: &[u8]) -> bool {
    key == b"kubectl.kubernetes.io/last-applied-configuration"
        || key == b"k8s.ovn.org/pod-networks"
        || key.starts_with(b"k8s.v1.cni.cncf.io/network")
}

/// One object that is being read.
#[derive(Default)]
struct Object {
    piece: Piece,
    /// The column of the object's own fields.
    margin: usize,
    /// The column of the key whose value is being dropped.
    dropping: Option<usize>,
    /// The column beyond which lines go on with a text, and so are no keys.
    in_text: Option<usize>,
    /// The column of the field whose keys are free.
    in_free_keys: Option<usize>,
}

fn is_item(content: &[u8]) -> bool {
    matches!(content, [b'-'] | [b'-', b' ', ..])
}

impl Object {
    fn new(line: usize, margin: usize) -> Self {
        Self { piece: Piece::at(line), margin, ..Self::default() }
    }

    /// Adds a line that has no line break, and whose content begins at `indent`.
    fn add(&mut self, line: &[u8], indent: usize) {
        let mut content = &line[indent..];
        let is_inside = |column: usize| indent > column || (indent == column && is_item(content));
        if self.dropping.is_some_and(|column| content.is_empty() || is_inside(column)) {
            return;
        } else if content.first().is_none_or(|it| *it == b'#')
            || self.in_text.is_some_and(|it| indent > it)
        {
            return self.keep(line, indent);
        }
        (self.dropping, self.in_text) = (None, None);
        self.in_free_keys.take_if(|column| indent <= *column);
        while is_item(content) {
            content = content[1..].trim_ascii_start();
        }
        let column = line.len() - content.len();
        let colon = memchr::memchr_iter(b':', content)
            .find(|at| content.get(at + 1).is_none_or(|it| *it == b' '));
        let Some((key, value)) = colon.map(|at| (&content[..at], &content[at + 1..])) else {
            self.in_text = (!content.is_empty()).then_some(indent);
            return self.keep(line, indent);
        };
        let is_dropped = if self.in_free_keys.is_some() { is_bulky(key) } else { is_unused(key) };
        // An alias elsewhere may refer to an anchor, and a bracket may close further down.
        if is_dropped && !matches!(value, [b' ', b'&' | b'{' | b'[', ..]) {
            self.dropping = Some(column);
            if column > indent {
                self.keep(&line[..column], indent);
            }
            return;
        }
        if column == self.margin {
            self.piece.note(key, value);
        }
        match value.is_empty() {
            true if has_free_keys(key) => self.in_free_keys = Some(column),
            true => {}
            false => self.in_text = Some(column),
        }
        self.keep(line, indent);
    }

    /// Takes the margin off, so that an object reads the same in a list and in a file of its own.
    fn keep(&mut self, line: &[u8], indent: usize) {
        self.piece.push(&line[self.margin.min(indent)..]);
        self.piece.push(b"\n");
    }
}

/// One document that is being read.
#[derive(Default)]
struct Document {
    head: Option<Object>,
    /// Whether the lines now are under `items`, and the column of their dashes once that is known.
    items: Option<Option<usize>>,
    item: Option<Object>,
    has_items: bool,
}

impl Document {
    fn add(
        &mut self,
        line: &mut [u8],
        number: usize,
        list: &mut List<'_>,
    ) -> Result<(), SplitError> {
        let indent = line.iter().position(|it| *it != b' ').unwrap_or(line.len());
        let is_blank = line.get(indent).is_none_or(|it| *it == b'#');
        if self.head.is_none() && is_blank {
            return Ok(());
        } else if self.head.is_none() && is_item(&line[indent..]) {
            let piece = Piece { kind: Some("List".to_owned()), ..Piece::at(number) };
            (self.head, self.items) = (Some(Object { piece, ..Object::default() }), Some(None));
        }
        if let Some(dashes) = self.items {
            if is_item(&line[indent..]) && dashes.is_none_or(|column| column == indent) {
                self.end_item(list);
                line[indent] = b' ';
                let margin = line.iter().position(|it| *it != b' ').unwrap_or(indent + 2);
                (self.items, self.has_items) = (Some(Some(indent)), true);
                self.item.insert(Object::new(number, margin)).add(line, margin.min(line.len()));
                return Ok(());
            } else if is_blank || dashes.is_some_and(|column| indent > column) {
                self.item.iter_mut().for_each(|item| item.add(line, indent));
                return Ok(());
            }
            self.end_item(list);
            self.items = None;
        }
        // The output of a second command, appended to the first, has no mark between them.
        let has_version = self.head.as_ref().is_some_and(|it| it.piece.api_version.is_some());
        if has_version && line.starts_with(b"apiVersion:") {
            self.end(list)?;
        }
        let head = self.head.get_or_insert_with(|| Object::new(number, indent));
        match &line[indent..] {
            b"items:" if indent == head.margin => self.items = Some(None),
            _ => head.add(line, indent),
        }
        Ok(())
    }

    fn end_item(&mut self, list: &mut List<'_>) {
        if let Some((item, head)) = self.item.take().zip(self.head.as_ref()) {
            list.add(item.piece, &head.piece);
        }
    }

    fn end(&mut self, list: &mut List<'_>) -> Result<(), SplitError> {
        let line = self.item.as_ref().or(self.head.as_ref()).map_or(1, |it| it.piece.line);
        self.end_item(list);
        let Self { head: Some(Object { piece: head, .. }), has_items, .. } = std::mem::take(self)
        else {
            return Ok(());
        };
        match (has_items, &head.kind) {
            (true, None) if head.api_version.is_some() => return Err(SplitError::CutShort(line)),
            (true, _) => list.end(&head),
            (false, _) => (list.take)(head),
        }
        Ok(())
    }
}

pub fn split(input: &mut dyn BufRead, list: &mut List<'_>) -> Result<(), SplitError> {
    let (mut document, mut line, mut number) = (Document::default(), Vec::new(), 0);
    loop {
        read_line(input, &mut line)?;
        if line.is_empty() {
            return document.end(list);
        }
        number += 1;
        line.truncate(line.trim_ascii_end().len());
        if matches!(&line[..], b"---" | b"..." | [b'-', b'-', b'-', b' ', ..])
            || line.starts_with(FAREWELL)
        {
            document.end(list)?;
        } else if line.starts_with(LOG_START) {
            document.end(list)?;
            number = skip_log(input, number)?;
        } else {
            document.add(&mut line, number, list)?;
        }
    }
}
