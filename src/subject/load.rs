//! Reading a subject file, with the bundled subjects that it extends.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use include_dir::{Dir, include_dir};
use serde_saphyr::Spanned;

use super::{
    Subject,
    file::{Program, SubjectFile},
};
use crate::{
    input::{
        manifest::{InputError, Manifest},
        pasted, text,
        text::Problem,
    },
    record::Role,
    sys::process::find_executable,
};

static BUNDLED: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/fixtures/subjects");

/// One subject file, and where the files that it names are.
struct Layer {
    name: String,
    /// `None` for a bundled subject.
    folder: Option<PathBuf>,
    text: String,
    file: SubjectFile,
}

impl Subject {
    /// `path` may also be the name of a bundled subject.
    pub fn load(path: &Path, manual: &[Role]) -> Result<Self, Problem> {
        Self::assemble(path, manual, true)
    }

    /// Its programs need not have been built.
    pub fn read(path: &Path) -> Result<Self, Problem> {
        Self::assemble(path, &[], false)
    }

    /// The text of a subject file, after that of the subjects that it extends.
    pub fn definition(path: &Path) -> Result<String, Problem> {
        let (layers, top) = Self::layers(path)?;
        Ok(layers.into_iter().chain([top]).map(|layer| layer.text).collect())
    }

    /// The subjects that a file extends, and the file itself.
    fn layers(path: &Path) -> Result<(Vec<Layer>, Layer), Problem> {
        let top = match path.to_str().filter(|_| !path.is_file()).and_then(Layer::bundled) {
            Some(bundled) => bundled?,
            None => Layer::on_disk(path)?,
        };
        let mut layers = Vec::new();
        if let Some(extends) = &top.file.extends {
            for name in &extends.value.0 {
                let unknown = || {
                    top.problem(
                        extends,
                        format!(
                            "extends: there is no bundled subject \"{name}\"; there are: {}",
                            bundled_names()
                        ),
                    )
                };
                layers.push(Layer::bundled(name).ok_or_else(unknown)??);
            }
        }
        Ok((layers, top))
    }

    fn assemble(path: &Path, manual: &[Role], will_run: bool) -> Result<Self, Problem> {
        let (layers, top) = Self::layers(path)?;
        let (mut subject, mut programs) =
            (Self { manual: manual.to_vec(), ..Self::default() }, BTreeMap::<Role, Program>::new());
        for layer in layers.iter().chain([&top]) {
            subject.manifests.extend(layer.manifests()?);
            subject.capabilities.extend(layer.file.capabilities.iter().flatten().cloned());
            for (role, own) in layer.programs() {
                programs.entry(role).or_default().extend(own.value.clone());
            }
        }
        if programs.is_empty() {
            return Err(top.problem_at(
                1,
                "this subject replaces nothing; add `autoscaler`, `operator` or `metrics`"
                    .to_owned(),
            ));
        }
        for (role, mut program) in programs {
            top.complete(role, &mut program, manual.contains(&role), will_run)?;
            program.fit_build();
            subject.programs.insert(role, Arc::new(program));
        }
        subject.idle_deployments();
        subject.capabilities = top.file.capabilities.unwrap_or(subject.capabilities);
        Ok(Self { implementation: Some(top.file.implementation), ..subject })
    }

    /// For roles that the user starts by hand and no subject file describes, upstream's stand in.
    pub fn with_manual(mut self, roles: &[Role]) -> Result<Self, Problem> {
        for role in
            roles.iter().filter(|role| !self.programs.contains_key(role)).collect::<Vec<_>>()
        {
            let name = match role {
                Role::Autoscaler => "upstream-autoscaler",
                Role::Operator => "openshift-operator",
                Role::Metrics => "prometheus-adapter",
            };
            let stand_in = Self::load(Path::new(name), roles)?;
            self.programs.extend(stand_in.programs);
            self.manifests.extend(stand_in.manifests);
            self.capabilities.extend(stand_in.capabilities);
        }
        Ok(Self { manual: roles.to_vec(), ..self })
    }
}

fn bundled_names() -> String {
    BUNDLED
        .files()
        .filter_map(|file| file.path().file_stem()?.to_str())
        .collect::<Vec<_>>()
        .join(", ")
}

impl Layer {
    fn bundled(name: &str) -> Option<Result<Self, Problem>> {
        Some(Self::parse(
            name.to_owned(),
            None,
            BUNDLED.get_file(format!("{name}.yaml"))?.contents_utf8()?,
        ))
    }

    fn on_disk(path: &Path) -> Result<Self, Problem> {
        let name = path.display().to_string();
        match text::read(path).and_then(|text| Ok((text, std::path::absolute(path)?))) {
            Ok((text, path)) => Self::parse(name, path.parent().map(Path::to_owned), &text),
            Err(error) => {
                let message = format!(
                    "could not be read: {error}; give a subject file, or one of: {}",
                    bundled_names()
                );
                Err(Problem { file: name, line: None, message })
            }
        }
    }

    fn parse(name: String, folder: Option<PathBuf>, text: &str) -> Result<Self, Problem> {
        let mut field = String::new();
        let parsed = serde_saphyr::with_deserializer_from_str(text, |deserializer| {
            let mut track = serde_path_to_error::Track::new();
            let parsed = serde::Deserialize::deserialize(serde_path_to_error::Deserializer::new(
                deserializer,
                &mut track,
            ));
            // `value` is the field of the wrapper that keeps a line number.
            field = track.path().to_string().replace(".value", "");
            parsed
        });
        match pasted::check_yaml(text).and(parsed.map_err(InputError::from)) {
            Ok(file) => Ok(Self { name, folder, text: text.to_owned(), file }),
            Err(InputError { line, message }) => {
                let field = if field.trim_matches(['.', '?']).is_empty() {
                    String::new()
                } else {
                    format!("{field}: ")
                };
                Err(Problem {
                    file: name,
                    line: Some(line),
                    message: field + &message.replace("variant", "value"),
                })
            }
        }
    }

    fn programs(&self) -> impl Iterator<Item = (Role, &Spanned<Program>)> {
        let file = &self.file;
        let all = [
            (Role::Autoscaler, &file.autoscaler),
            (Role::Operator, &file.operator),
            (Role::Metrics, &file.metrics),
        ];
        all.into_iter().filter_map(|(role, program)| Some((role, program.as_ref()?)))
    }

    fn manifests(&self) -> Result<Vec<Manifest>, Problem> {
        let mut manifests = Vec::new();
        for path in &self.file.manifests {
            let text = match &self.folder {
                Some(folder) => text::read(&folder.join(&path.value)),
                None => {
                    text::decode(BUNDLED.get_file(&path.value).map_or(&[], |file| file.contents()))
                }
            };
            let text = text.map_err(|error| {
                self.problem(
                    path,
                    format!(
                        "manifests: could not read \"{}\" from this file's folder: {error}",
                        path.value
                    ),
                )
            })?;
            let parsed = Manifest::parse_all(&text);
            manifests.extend(parsed.map_err(|error| {
                self.problem(
                    path,
                    format!("manifests: {}:{}: {}", path.value, error.line, error.message),
                )
            })?);
        }
        Ok(manifests)
    }

    /// Checks what only the merged program can show, and finds its executable.
    fn complete(
        &self,
        role: Role,
        program: &mut Program,
        is_manual: bool,
        will_run: bool,
    ) -> Result<(), Problem> {
        let own = self.programs().find(|(own, _)| *own == role).map(|(_, own)| own);
        let role_line = own.map(line_of).or(self.file.extends.as_ref().map(line_of)).unwrap_or(1);
        let command_line =
            own.and_then(|own| own.value.command.as_ref()).map_or(role_line, line_of);
        let problem =
            |line, message: &str| self.problem_at(line, format!("{}.{message}", role.key()));

        let has_providers = program.providers.values().any(Option::is_some);
        if role == Role::Autoscaler && !has_providers {
            return Err(problem(
                role_line,
                "providers: name those that it supports, as in `providers: {machine-api: {}}`",
            ));
        } else if role != Role::Autoscaler && (has_providers || !program.settings.is_empty()) {
            return Err(problem(
                role_line,
                "providers and settings: only an autoscaler has these; remove them",
            ));
        } else if role != Role::Operator && program.webhooks.is_some() {
            return Err(problem(role_line, "webhooks: only an operator has these; remove them"));
        }
        let lacks_signs = program.ready.is_none() || program.heartbeat.is_none();
        if program.deployment.is_some() && role != Role::Metrics && lacks_signs {
            return Err(problem(
                role_line,
                "deployment: its requests do not pass the harness, so add `ready` and `heartbeat`",
            ));
        } else if !program.is_process() && is_manual {
            return Err(problem(
                role_line,
                "image and deployment: --manual is for a `command`; remove them",
            ));
        } else if !program.is_process() {
            return Ok(());
        }
        let Some([executable, rest @ ..]) =
            program.command.as_mut().map(|command| command.value.as_mut_slice())
        else {
            return Err(problem(
                command_line,
                "command: say how to run it, as in `command: [./program]`, or give an `image` or a `deployment`",
            ));
        };
        let folder = self.folder.clone().unwrap_or_default();
        // It runs in a folder of its own.
        for word in rest.iter_mut().filter(|word| word.starts_with("./") || word.starts_with("../"))
        {
            *word = folder.join(&word).display().to_string();
        }
        match find_executable(executable, &folder) {
            Some(path) => *executable = path.display().to_string(),
            None if is_manual || !will_run => {}
            None => {
                let place =
                    if executable.contains('/') { "from this file's folder" } else { "on PATH" };
                return Err(problem(
                    command_line,
                    &format!(
                        "command: there is no executable \"{executable}\" {place}; give its path"
                    ),
                ));
            }
        }
        Ok(())
    }

    fn problem<T>(&self, place: &Spanned<T>, message: String) -> Problem {
        self.problem_at(line_of(place), message)
    }

    fn problem_at(&self, line: usize, message: String) -> Problem {
        Problem { file: self.name.clone(), line: Some(line), message }
    }
}

fn line_of<T>(spanned: &Spanned<T>) -> usize {
    spanned.referenced.line() as usize
}
