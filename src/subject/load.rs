//! Reading a subject file, with the bundled subjects that it extends.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use include_dir::{Dir, include_dir};
use serde_saphyr::Spanned;

use super::{
    Subject,
    checks::{self, ComponentDraft},
    file::{Program, SubjectFile},
};
use crate::{
    input::{
        manifest::{CRD, InputError, Manifest},
        pasted, text,
        text::FileError,
    },
    record::{ComponentId, Role},
    subject::file::{ComponentEntry, ComponentName},
};

static BUNDLED: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/fixtures/subjects");

/// One subject file, and where the files that it names are.
struct Layer {
    name: String,
    /// The folder that the file is in. `None` for a bundled subject.
    folder: Option<PathBuf>,
    text: String,
    file: SubjectFile,
}

impl Subject {
    /// Loads a subject file, or the bundled subject that `path` names. `manual` lists the roles
    /// that the user starts by hand.
    pub fn load(path: &Path, manual: &[Role]) -> Result<Self, FileError> {
        Self::assemble(path, manual, true)
    }

    /// Like [`Self::load`], but the subject's executables need not exist.
    pub fn read(path: &Path) -> Result<Self, FileError> {
        Self::assemble(path, &[], false)
    }

    /// The texts of the subjects that a file extends, followed by the file's own text.
    pub fn definition(path: &Path) -> Result<String, FileError> {
        let (layers, top) = Self::layers(path)?;
        Ok(layers.into_iter().chain([top]).map(|layer| layer.text).collect())
    }

    /// The subjects that a file extends, and the file itself.
    fn layers(path: &Path) -> Result<(Vec<Layer>, Layer), FileError> {
        let top = match path.to_str().filter(|_| !path.is_file()).and_then(Layer::bundled) {
            Some(bundled) => bundled?,
            None => Layer::on_disk(path)?,
        };
        let mut layers = Vec::new();
        if let Some(extends) = &top.file.extends {
            for name in &extends.value.0 {
                let unknown = || {
                    top.error_at(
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

    /// Merges a file with the subjects that it extends. If `will_run`, executables must exist.
    fn assemble(path: &Path, manual: &[Role], will_run: bool) -> Result<Self, FileError> {
        let (layers, top) = Self::layers(path)?;
        let (mut subject, mut merged) =
            (Self { manual: manual.to_vec(), ..Self::default() }, Vec::<ComponentDraft>::new());
        for layer in layers.iter().chain([&top]) {
            subject.manifests.extend(layer.manifests()?);
            subject.capabilities.extend(layer.file.capabilities.iter().flatten().cloned());
            // A component that the user's file only inherits is blamed on its `extends`.
            let inherited_at =
                top.file.extends.as_ref().filter(|_| !std::ptr::eq(layer, &top)).map(line_of);
            for mut own in layer.components()? {
                if let Some(line) = inherited_at {
                    (own.line, own.command_line) = (line, line);
                }
                checks::merge(&mut merged, own)
                    .map_err(|error| top.error_at_line(error.line, error.message))?;
            }
        }
        subject.capabilities = top.file.capabilities.clone().unwrap_or(subject.capabilities);
        let folder = top.folder.clone().unwrap_or_default();
        subject.components = checks::complete(merged, &subject, &folder, will_run)
            .map_err(|error| top.error_at_line(error.line, error.message))?;
        subject.scale_deployments_to_zero();
        let required = layers.iter().chain([&top]).flat_map(|layer| &layer.file.required_crds);
        let is_given = |name: &str| {
            subject.manifests.iter().any(|it| it.object.kind == CRD && it.object.name == name)
        };
        let missing: Vec<_> = required.map(String::as_str).filter(|name| !is_given(name)).collect();
        if will_run && !missing.is_empty() {
            let line =
                top.file.manifests.first().map(line_of).or(top.file.extends.as_ref().map(line_of));
            let message = format!(
                "manifests: the program needs its own CRDs {}; list their files, from the source of your build, under `manifests` in a file that extends this subject",
                missing.join(", ")
            );
            return Err(top.error_at_line(line.unwrap_or(1), message));
        }

        Ok(Self { implementation: Some(top.file.implementation), ..subject })
    }

    /// Marks these roles as started by hand. A role that the subject file does not describe is
    /// taken from the bundled subject for upstream's program.
    pub fn with_manual(mut self, roles: &[Role]) -> Result<Self, FileError> {
        for role in roles.iter().filter(|role| !self.is_external(**role)).collect::<Vec<_>>() {
            let name = match role {
                Role::Autoscaler => "upstream-autoscaler",
                Role::Operator => "openshift-operator",
                Role::Metrics => "prometheus-adapter",
            };
            let stand_in = Self::load(Path::new(name), roles)?;
            self.components.extend(stand_in.components);
            self.manifests.extend(stand_in.manifests);
            self.capabilities.extend(stand_in.capabilities);
        }
        Ok(Self { manual: roles.to_vec(), ..self })
    }
}

/// The names of the bundled subjects.
pub(super) fn bundled_subjects() -> Vec<&'static str> {
    BUNDLED.files().filter_map(|file| file.path().file_stem()?.to_str()).collect()
}

fn bundled_names() -> String {
    bundled_subjects().join(", ")
}

impl Layer {
    fn bundled(name: &str) -> Option<Result<Self, FileError>> {
        Some(Self::parse(
            name.to_owned(),
            None,
            BUNDLED.get_file(format!("{name}.yaml"))?.contents_utf8()?,
        ))
    }

    fn on_disk(path: &Path) -> Result<Self, FileError> {
        let name = path.display().to_string();
        match text::read(path).and_then(|text| Ok((text, std::path::absolute(path)?))) {
            Ok((text, path)) => Self::parse(name, path.parent().map(Path::to_owned), &text),
            Err(error) => {
                let message = format!(
                    "could not be read: {error}; give a subject file, or one of: {}",
                    bundled_names()
                );
                Err(FileError { file: name, line: None, message })
            }
        }
    }

    fn parse(name: String, folder: Option<PathBuf>, text: &str) -> Result<Self, FileError> {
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
                Err(FileError {
                    file: name,
                    line: Some(line),
                    message: field + &message.replace("variant", "value"),
                })
            }
        }
    }

    /// The components of this file alone, from `autoscaler`, `operator`, `metrics` and
    /// `components`.
    fn components(&self) -> Result<Vec<ComponentDraft>, FileError> {
        let file = &self.file;
        let short = [
            (Role::Autoscaler, &file.autoscaler),
            (Role::Operator, &file.operator),
            (Role::Metrics, &file.metrics),
        ];
        let draft = |id, serves, field, line, program: &Spanned<Program>| ComponentDraft {
            id,
            serves,
            stated_flags: self.folder.iter().flat_map(|_| program.value.flags()).collect(),
            field,
            line,
            command_line: program.value.command.as_ref().map_or(line, line_of),
            program: Program {
                stated_durations: self
                    .folder
                    .iter()
                    .flat_map(|_| program.value.timers())
                    .map(|(flag, _)| flag.to_owned())
                    .collect(),
                ..program.value.clone()
            },
        };
        let mut drafts = Vec::new();
        for (role, program) in short {
            drafts.extend(program.iter().map(|it| {
                draft(role.into(), BTreeSet::new(), role.key().to_owned(), line_of(it), it)
            }));
        }
        for (index, entry) in file.components.iter().enumerate() {
            let ComponentEntry { name: ComponentName(name), role, serves, program } = &entry.value;
            let field = format!("components[{index}]");
            if drafts.iter().any(|other| *other.id.name == **name) {
                return Err(self.error_at(
                    entry,
                    format!("{field}.name: \"{name}\" is there twice; rename one"),
                ));
            }
            let (id, serves) = (
                ComponentId { name: name.as_str().into(), role: *role },
                serves.iter().map(|api| api.0),
            );
            drafts.push(draft(id, serves.collect(), field, line_of(entry), program));
        }
        Ok(drafts)
    }

    fn manifests(&self) -> Result<Vec<Manifest>, FileError> {
        let mut manifests = Vec::new();
        for path in &self.file.manifests {
            let text = match &self.folder {
                Some(folder) => text::read(&folder.join(&path.value)),
                None => {
                    text::decode(BUNDLED.get_file(&path.value).map_or(&[], |file| file.contents()))
                }
            };
            let text = text.map_err(|error| {
                self.error_at(
                    path,
                    format!(
                        "manifests: could not read \"{}\" from this file's folder: {error}",
                        path.value
                    ),
                )
            })?;
            let parsed = Manifest::parse_all(&text);
            manifests.extend(parsed.map_err(|error| {
                self.error_at(
                    path,
                    format!("manifests: {}:{}: {}", path.value, error.line, error.message),
                )
            })?);
        }
        Ok(manifests)
    }

    fn error_at<T>(&self, place: &Spanned<T>, message: String) -> FileError {
        self.error_at_line(line_of(place), message)
    }

    fn error_at_line(&self, line: usize, message: String) -> FileError {
        FileError { file: self.name.clone(), line: Some(line), message }
    }
}

fn line_of<T>(spanned: &Spanned<T>) -> usize {
    spanned.referenced.line() as usize
}
