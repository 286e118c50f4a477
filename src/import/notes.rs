//! What an import has left out or had to guess.

/// The most names that a note lists.
const MOST_NAMES: usize = 4;

/// Each note once, in the order in which they came, with the names of all that it is about.
#[derive(Clone, Default)]
pub struct Notes(Vec<(String, Vec<String>)>);

impl Notes {
    pub fn add(&mut self, sentence: impl Into<String>) {
        self.entry(sentence.into());
    }

    /// Adds `name` to the list that ends this sentence.
    pub fn about(&mut self, sentence: &str, name: impl ToString) {
        let (names, name) = (self.entry(sentence.to_owned()), name.to_string());
        if names.last() != Some(&name) {
            names.push(name);
        }
    }

    fn entry(&mut self, sentence: String) -> &mut Vec<String> {
        let place = self.0.iter().position(|(own, _)| *own == sentence).unwrap_or_else(|| {
            self.0.push((sentence, Vec::new()));
            self.0.len() - 1
        });
        &mut self.0[place].1
    }

    pub fn sentences(&self) -> Vec<String> {
        let whole = |(sentence, names): &(String, Vec<String>)| match names.len() {
            0 => format!("{sentence}."),
            1..=MOST_NAMES => format!("{sentence}: {}.", names.join(", ")),
            all => format!(
                "{sentence}: {} and {} more.",
                names[..MOST_NAMES].join(", "),
                all - MOST_NAMES
            ),
        };
        self.0.iter().map(whole).collect()
    }
}
