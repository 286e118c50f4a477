//! Merging a subject's components with those that it extends, and validating the result.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use super::Component;
use crate::{
    input::manifest::InputError,
    k8s::metrics::MetricsApi,
    providers::Provider,
    record::{ComponentId, Role},
    subject::{Subject, file::Program},
    sys::process::{Network, find_executable},
};

/// A component as one or more subject files describe it, with its place in the user's file.
pub struct ComponentDraft {
    pub id: ComponentId,
    pub serves: BTreeSet<MetricsApi>,
    pub program: Program,
    /// The flags that the user's own file names, which the program is taken to have.
    pub stated_flags: BTreeSet<String>,
    /// The path of its field, such as `autoscaler` or `components[1]`.
    pub field: String,
    /// The line that errors in this component are reported at.
    pub line: usize,
    /// The line number of its `command` field, or else the same as `line`.
    pub command_line: usize,
}

impl ComponentDraft {
    /// Makes an error at this component. `message` begins with the name of one of its fields.
    fn error(&self, message: &str) -> InputError {
        InputError { line: self.line, message: format!("{}.{message}", self.field) }
    }

    /// Makes an error at this component's program. `message` begins with a field of the program.
    fn program_error(&self, message: &str) -> InputError {
        let is_listed = self.field != self.id.role.key();
        self.error(&format!("{}{message}", if is_listed { "program." } else { "" }))
    }
}

/// Adds a component to `drafts`. If one of that name is there already, the new one extends it.
pub fn merge(drafts: &mut Vec<ComponentDraft>, mut own: ComponentDraft) -> Result<(), InputError> {
    if let Some(role) =
        Role::ALL.into_iter().find(|role| *own.id.name == *role.key() && own.id.role != *role)
    {
        return Err(own.error(&format!(
            "name: \"{}\" is the name of another role; choose another",
            role.key()
        )));
    }
    let Some(earlier) = drafts.iter_mut().find(|earlier| earlier.id == own.id) else {
        drafts.push(own);
        return Ok(());
    };
    earlier.program.extend(std::mem::take(&mut own.program));
    *earlier = ComponentDraft { program: std::mem::take(&mut earlier.program), ..own };
    Ok(())
}

/// Checks the components, gives each its metrics APIs, and finds their executables from `folder`.
/// Unless `will_run`, the executables need not exist.
pub fn complete(
    mut drafts: Vec<ComponentDraft>,
    subject: &Subject,
    folder: &Path,
    will_run: bool,
) -> Result<Vec<Component>, InputError> {
    if drafts.is_empty() {
        let message = "this subject replaces nothing; add `autoscaler`, `operator`, `metrics` or `components`";
        return Err(InputError { line: 1, message: message.to_owned() });
    }
    drafts.sort_by_key(|draft| draft.id.role);
    drafts.iter().try_for_each(check_fields)?;
    check_exclusive_fields(&drafts)?;
    assign_apis(&mut drafts, subject)?;
    let completed = drafts.into_iter().map(|mut draft| {
        let is_manual = subject.manual.contains(&draft.id.role);
        if draft.program.deployment.is_some()
            && draft.serves.is_empty()
            && (draft.program.ready.is_none() || draft.program.heartbeat.is_none())
        {
            return Err(draft.program_error(
                "deployment: its requests do not pass the harness, so add `ready` and `heartbeat`",
            ));
        } else if draft.program.is_process() {
            resolve_command(&mut draft, folder, will_run && !is_manual)?;
        } else if is_manual {
            return Err(draft
                .program_error("image and deployment: --manual is for a `command`; remove them"));
        }
        check_network(&draft, will_run && !is_manual)?;
        draft.program.adapt_to_executable();
        draft.program.drop_missing_flags(&draft.stated_flags, will_run && !is_manual);
        Ok(Component { id: draft.id, serves: draft.serves, program: Arc::new(draft.program) })
    });
    completed.collect()
}

/// Refuses a program that is to stay on loopback, where that cannot be done. A pod has a network of
/// its own.
fn check_network(draft: &ComponentDraft, will_run: bool) -> Result<(), InputError> {
    const CURE: &str = "write `loopbackOnly: false` if this machine's own network is private";
    let (program, network) = (&draft.program, draft.program.network());
    if network == Network::Any || program.deployment.is_some() {
        Ok(())
    } else if program.image.is_some() {
        Err(draft.program_error(&format!(
            "loopbackOnly: a container has this machine's network, and would listen on all of it; use a `command` or a `deployment`, or {CURE}"
        )))
    } else if let Some(Err(error)) = will_run.then(|| network.check()) {
        Err(draft.program_error(&format!(
            "loopbackOnly: this needs Linux 5.14 and its seccomp notifications ({error}); {CURE}"
        )))
    } else {
        Ok(())
    }
}

/// Refuses the fields that mean nothing in the component's role.
fn check_fields(draft: &ComponentDraft) -> Result<(), InputError> {
    let (role, program) = (draft.id.role, &draft.program);
    if role != Role::Autoscaler
        && (program.has_providers()
            || !program.settings.is_empty()
            || !program.fixed_settings.is_empty())
    {
        Err(draft
            .program_error("providers and settings: only an autoscaler has these; remove them"))
    } else if role != Role::Operator && program.webhooks.is_some() {
        Err(draft.program_error("webhooks: only an operator has these; remove them"))
    } else if role != Role::Metrics && !draft.serves.is_empty() {
        Err(draft.error("serves: only a component of the role metrics has this; remove it"))
    } else {
        Ok(())
    }
}

/// Checks that just one autoscaler component scales the node groups and has settings, and that at
/// most one component serves the webhooks.
fn check_exclusive_fields(drafts: &[ComponentDraft]) -> Result<(), InputError> {
    let autoscalers = || drafts.iter().filter(|draft| draft.id.role == Role::Autoscaler);
    let (scaling, others): (Vec<_>, Vec<_>) =
        autoscalers().partition(|draft| draft.program.has_providers());
    if let ([], [first, ..]) = (&scaling[..], &others[..]) {
        let example = Provider::default();
        return Err(first.program_error(&format!(
            "providers: name those that it supports, as in `providers: {{{example}: {{}}}}`"
        )));
    } else if let Some(second) = scaling.get(1) {
        return Err(second.program_error(
            "providers: only one component scales the node groups; remove them from the others",
        ));
    } else if let Some(other) = others.iter().find(|it| {
        !it.program.settings.is_empty()
            || !it.program.fixed_settings.is_empty()
            || it.program.fixed_timers.is_some()
    }) {
        return Err(other.program_error("settings and fixedTimers: only the component with `providers` has these; move them there"));
    }
    let second = drafts.iter().filter(|draft| draft.program.webhooks.is_some()).nth(1);
    second.map_or(Ok(()), |it| {
        Err(it
            .program_error("webhooks: only one component serves them; remove them from the others"))
    })
}

/// Decides which component serves each metrics API. The component named `metrics` serves each API
/// that no component lists, unless it has a list itself. The built-in pipeline never serves a
/// missing API, since its passes would be credited to the subject.
fn assign_apis(drafts: &mut [ComponentDraft], subject: &Subject) -> Result<(), InputError> {
    let Some(first) = drafts.iter().position(|draft| draft.id.role == Role::Metrics) else {
        return Ok(());
    };
    let default =
        drafts.iter().position(|draft| draft.id == Role::Metrics.into() && draft.serves.is_empty());
    for api in MetricsApi::ALL {
        let servers: Vec<_> = drafts.iter().filter(|draft| draft.serves.contains(&api)).collect();
        let is_needed =
            api.capability().is_none_or(|name| subject.capabilities.iter().any(|it| it == name));
        match (&servers[..], default) {
            ([_, second, ..], _) => {
                return Err(second.error(&format!(
                    "serves: two components serve {}; remove it from one",
                    api.group()
                )));
            }
            ([], Some(default)) => _ = drafts[default].serves.insert(api),
            ([], None) if is_needed => {
                return Err(drafts[first].error(&format!(
                    "serves: no component serves {}; list it under one",
                    api.group()
                )));
            }
            _ => {}
        }
    }
    Ok(())
}

/// Makes the command's paths absolute, because the program runs in a folder of its own.
fn resolve_command(
    draft: &mut ComponentDraft,
    folder: &Path,
    must_exist: bool,
) -> Result<(), InputError> {
    let command = draft.program.command.as_mut().map(|command| command.value.as_mut_slice());
    let message = if let Some([executable, rest @ ..]) = command {
        for word in rest.iter_mut().filter(|word| word.starts_with("./") || word.starts_with("../"))
        {
            *word = folder.join(&word).display().to_string();
        }
        if let Some(path) = find_executable(executable, folder) {
            *executable = path.display().to_string();
            return Ok(());
        } else if !must_exist {
            return Ok(());
        }
        let place = if executable.contains('/') { "from this file's folder" } else { "on PATH" };
        format!("command: there is no executable \"{executable}\" {place}; give its path")
    } else {
        "command: say how to run it, as in `command: [./program]`, or give an `image` or a `deployment`".to_owned()
    };
    Err(InputError { line: draft.command_line, ..draft.program_error(&message) })
}
