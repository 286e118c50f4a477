//! A subject that is a shell script around kubectl, which can misbehave as a test likes.

use crate::support::{Folder, SUBJECT};

/// A folder with one scenario, and a script that does `deed`, logs `done`, and then idles. `fields`
/// are the script's further fields in the subject file.
pub fn folder(fields: &str, deed: &str, steps: &str) -> Folder {
    let folder = Folder::with("features/t.feature", &format!("Feature: f\nScenario: s\n{steps}\n"));
    let idle = "while kubectl get nodes >/dev/null; do sleep 0.2; done";
    folder.write("run.sh", &format!("set -e\n{deed}\necho done\n{idle}\n"));
    let program = format!("command: [sh, ./run.sh], {fields}");
    folder.write("subject.yaml", &format!("{SUBJECT}\nautoscaler: {{{program}}}\n"));
    folder
}

/// Runs the scenario of such a [`folder`]. It must fail with this text, or else pass.
pub fn expect(fields: &str, deed: &str, steps: &str, failure: Option<&str>) {
    folder(fields, deed, steps)
        .run(&["run", "--subject", "subject.yaml"])
        .expect(failure.is_some().into(), failure.as_slice());
}
