//! Keeping an error with its causes, and showing them.

use std::{error::Error, fmt, sync::Arc};

/// Formats the error and its causes on one line.
pub fn describe(error: &dyn Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
        // Some libraries repeat their cause in their own message.
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

/// An error of the harness itself, of any type. The wrapper is transparent: its message and its
/// causes are those of the error that it holds.
#[derive(Clone, Debug)]
pub struct HarnessError(Arc<dyn Error + Send + Sync>);

/// A message, and the error that led to it.
#[derive(Debug, thiserror::Error)]
#[error("{text}")]
struct Message {
    text: String,
    source: Option<HarnessError>,
}

impl HarnessError {
    pub fn new(error: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self(error.into().into())
    }

    /// Makes this error the cause of one that says what was being done.
    pub fn context(self, text: impl Into<String>) -> Self {
        Self::new(Message { text: text.into(), source: Some(self) })
    }

    /// Edits the message of this error and of each cause. The causes keep their types unless
    /// `edit` changes a message.
    pub fn edit_messages(&mut self, edit: impl Fn(&mut String)) {
        let chain = std::iter::successors(Some(&*self as &dyn Error), |&cause| cause.source());
        let before: Vec<_> = chain.map(ToString::to_string).collect();
        let mut after = before.clone();
        after.iter_mut().for_each(edit);
        if after != before {
            let chained = |source, text| Some(Self::new(Message { text, source }));
            *self = after.into_iter().rev().fold(None, chained).unwrap_or_else(|| self.clone());
        }
    }
}

impl fmt::Display for HarnessError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Error for HarnessError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.source()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, thiserror::Error)]
    #[error("could not log in")]
    struct Login(#[source] std::io::Error);

    #[test]
    fn causes_survive_context_and_the_hiding_of_a_secret() {
        let mut error = HarnessError::new(Login(std::io::Error::other("hunter2 is wrong")));
        error.edit_messages(|_| {});
        assert!(error.source().unwrap().is::<std::io::Error>());

        let mut error = error.context("the BMC failed");
        error.edit_messages(|text| *text = text.replace("hunter2", "[hidden]"));
        assert_eq!(describe(&error), "the BMC failed: could not log in: [hidden] is wrong");
        assert_eq!(error.source().unwrap().to_string(), "could not log in");
        assert!(!format!("{error:?}").contains("hunter2"));
    }
}
