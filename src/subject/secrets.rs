//! The credentials that a subject brings with it, which no report may show.

use super::{Subject, template::Template};
use crate::record::Secrets;

impl Subject {
    /// The values that look secret in the subject's environments, arguments, files and manifests.
    pub fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        self.manifests.iter().for_each(|manifest| secrets.add_document(&manifest.body));
        for program in self.programs() {
            let env = program.env.iter().filter_map(|(name, it)| Some((name, it.as_ref()?)));
            let files = program.files.iter().filter_map(|(name, it)| Some((&name.0, it.as_ref()?)));
            let added = program.additions().flat_map(|addition| &addition.env);
            for (name, value) in env.chain(files).chain(added) {
                secrets.add_named(name, &own_text(value));
            }
            let args: Vec<_> = program.all_args().map(own_text).collect();
            let command = program.command.iter().flat_map(|command| &command.value);
            secrets.add_arguments(command.chain(&args).map(String::as_str));
        }
        secrets
    }
}

/// A template's text without its variables. Each piece is on its own line, so that it is redacted
/// on its own.
fn own_text(template: &Template) -> String {
    let text = template.fill(|_| "\n".to_owned());
    // A value such as `${FOLDER}/token` is the path of a credential, and not a secret itself.
    if text.starts_with("\n/") { String::new() } else { text }
}
