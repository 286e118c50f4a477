//! Steps that start the autoscaler, and check its arguments, its status and its log.

use regex::Regex;
use serde_json::Value;

use super::{
    Definition, InputError, Row, Step,
    args::Args,
    definition::BuildResult,
    facts::{Document, Fact, Name, Prerequisite},
    subset::difference,
};
use crate::{
    input::{manifest::ObjectRef, schema::Purpose},
    judge::{Happening, Reading, Sighting, State},
    k8s::{
        crds::autoscaling::CLUSTER_AUTOSCALER_NAME,
        names::{MACHINE_NAMESPACE, STATUS_CONFIG_MAP},
        object::Key,
    },
    record::{Change, Role},
    subject::Setting,
    world::{Requirement, StepError, World},
};

const NAMESPACE_FLAG: &str = "--namespace=";

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::action(
            "the autoscaler is running",
            "the autoscaler is running",
            "Started directly, for the provider of the groups so far. It logs at verbosity 4 \
             unless the scenario sets another",
            start,
        ),
        Definition::action(
            "the autoscaler is running with",
            "the autoscaler is running with:",
            "Rows of a [setting](settings.md) and its value, with no header. Settings have \
             upstream's flag names",
            start,
        )
        .with_table(),
        Definition::action(
            "a ClusterAutoscaler with",
            "a ClusterAutoscaler with:",
            "Its `spec` as YAML. Starts the operator, makes a MachineAutoscaler named after \
             each group, and ends when the rollout has settled",
            |args| {
                let spec = Value::Object(args.mapping()?);
                args.needs.include_cluster_autoscaler(&spec);
                args.draft("ClusterAutoscaler", serde_json::json!({"spec": spec}), Purpose::Object);
                args.facts.push(Fact::Makes(ObjectRef::new(
                    "ClusterAutoscaler",
                    None,
                    CLUSTER_AUTOSCALER_NAME,
                )));
                args.facts.push(Fact::MakesMachineAutoscalers);
                Step::waiting(async move |world| {
                    world.autoscaler().start_through_operator(spec.clone()).await
                })
            },
        )
        .with_doc_string(),
        Definition::action(
            "the autoscaler restarts",
            "the autoscaler restarts",
            "It forgets all that it kept in memory",
            |args| {
                args.facts.push(Fact::Requires(Prerequisite::Autoscaler));
                Step::waiting(async |world| world.autoscaler().restart().await)
            },
        ),
        Definition::state(
            "the autoscaler {has|does not have} the argument {text}",
            r#"the autoscaler has the argument "--max-node-provision-time=60m""#,
            "Or `does not have`. As written, before scaling. A bare flag matches any value. \
             Both need a running autoscaler",
            argument,
        ),
        Definition::state(
            "the autoscaler's status matches",
            "the autoscaler's status matches:",
            "The YAML in the ConfigMap `cluster-autoscaler-status`, compared as an object is",
            status,
        )
        .with_doc_string(),
        Definition::happening(
            "the autoscaler log {contains|matches} {text}",
            r#"the autoscaler log contains "Starting main loop""#,
            r#"Or `matches "regex"`. `^` also matches after a klog header"#,
            log,
        ),
        Definition::absence(
            "the autoscaler log {does not contain|does not match} {text}",
            r#"the autoscaler log does not contain "Failed to scale up""#,
            r#"Or `does not match "regex"`"#,
            log,
        ),
    ]
}

fn start(args: &mut Args<'_>) -> BuildResult {
    let setting = |row: &Row| {
        let error = |message| InputError { line: row.line, message };
        let [name, value] = &row.cells[..] else {
            return Err(error("each row needs two cells: a setting and its value".to_owned()));
        };
        Ok((row.line, Setting::new(name.trim_start_matches('-'), value)))
    };
    let mut settings = Vec::new();
    for row in args.rows() {
        let (line, setting) = setting(row)?;
        settings.push(setting.clone());
        args.needs.require(Requirement::Setting { line, setting });
    }
    args.needs.require(Requirement::Role(Role::Autoscaler));
    Step::waiting(async move |world| world.autoscaler().start(&settings).await)
}

fn argument(args: &mut Args<'_>) -> BuildResult {
    let (verb, wanted) = (args.word(), args.text());
    if !wanted.starts_with('-') {
        return Err(args.error(format!("write the argument with its dashes, as in \"--{wanted}\"")));
    }
    let flag = wanted.split('=').next().unwrap_or_default();
    if flag.contains(' ')
        || flag.trim_matches('-').is_empty()
        || wanted == format!("{flag}=") && verb != "has"
    {
        return Err(args.error("write one argument, as in \"--flag\" or \"--flag=value\""));
    }
    let should_have = verb == "has";
    note_name(args, Name::Argument(wanted.clone()), !should_have);
    args.state(format!("the autoscaler {verb} {wanted}"), move |view| {
        let actual = view.autoscaler_args.as_ref().ok_or("no autoscaler is running")?;
        let is_it = |arg: &String| {
            *arg == wanted || arg.split_once('=').is_some_and(|(flag, _)| flag == wanted)
        };
        Ok(Reading {
            holds: actual.iter().any(is_it) == should_have,
            seen: format!("its arguments are {}", actual.join(" ")),
        })
    })
}

/// Notes that the step needs an autoscaler and looks for `name`. `is_denied` means that the step
/// expects not to find it.
fn note_name(args: &mut Args<'_>, name: Name, is_denied: bool) {
    args.facts.push(Fact::Requires(Prerequisite::Autoscaler));
    args.facts.push(if is_denied { Fact::Denies(name) } else { Fact::Names(name) });
}

fn status(args: &mut Args<'_>) -> BuildResult {
    let wanted = args.pattern(Document::AutoscalerStatus)?;
    args.needs.include_status(&wanted);
    args.facts.push(Fact::Requires(Prerequisite::Autoscaler));
    let config_map = ObjectRef::new("ConfigMap", Some(MACHINE_NAMESPACE), STATUS_CONFIG_MAP);
    args.prepared_state(async move |world: &mut World| {
        let (target, wanted) = (world.objects().locate(&config_map).await?, wanted.clone());
        Ok(State::new(format!("the autoscaler's status has {wanted}"), move |view| {
            // A pasted command line may have moved the ConfigMap to another namespace.
            let mut args = view.autoscaler_args.iter().flatten();
            let moved = args.rfind(|arg| arg.starts_with(NAMESPACE_FLAG));
            let moved = moved.map(|arg| Key::new(&arg[NAMESPACE_FLAG.len()..], STATUS_CONFIG_MAP));
            let mut keys = moved.iter().chain([&target.key]);
            let object = keys.find_map(|key| view.object(&target.kind(), key));
            let text = object.and_then(|object| object.data["data"]["status"].as_str());
            let text = text.ok_or_else(|| format!("there is no {target} with a status"))?;
            let actual = serde_saphyr::from_str(text).ok().filter(Value::is_object);
            let difference =
                difference(&wanted, &actual.ok_or("the status is not a YAML mapping")?);
            let holds = difference.is_none();
            Ok(Reading { holds, seen: difference.unwrap_or_else(|| "it matches".to_owned()) })
        }))
    })
}

fn log(args: &mut Args<'_>) -> BuildResult {
    let (verb, text) = (args.word(), args.needle()?);
    let is_regex = verb.contains("match");
    let pattern = Regex::new(&if is_regex { text.clone() } else { regex::escape(&text) });
    let pattern = pattern.map_err(|error| {
        args.error(format!(
            "bad regular expression: {}",
            error.to_string().lines().last().unwrap_or_default()
        ))
    })?;
    let is_absence = verb.starts_with("does not");
    if !is_absence && ["", "\u{1}"].iter().all(|line| pattern.is_match(line)) {
        return Err(args.error("this expression matches every line; say what to look for"));
    }
    let name = if is_regex { Name::LogPattern(text.clone()) } else { Name::LogText(text.clone()) };
    note_name(args, name, is_absence);
    let what = format!(
        "lines of the autoscaler's log that {} \"{text}\"",
        if is_regex { "match" } else { "contain" }
    );
    args.happening_or_absence(is_absence, async move |world: &mut World| {
        // An autoscaler that never ran has an empty log, so any absence would pass.
        if !world.view().autoscaler_has_run {
            return Err(StepError::missing("no autoscaler has been started".to_owned()));
        }
        let pattern = pattern.clone();
        Ok(Happening::new(&what, move |change, _| match change {
            Change::Log(line)
                if line.component.role == Role::Autoscaler && line.matches(&pattern) =>
            {
                Some(Sighting::Match(line.message().to_owned()))
            }
            _ => None,
        }))
    })
}
