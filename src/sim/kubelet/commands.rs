//! Reading from a container's commands how long it runs, and how long it takes to stop.

use std::time::Duration;

use k8s_openapi::api::core::v1::{Container, Pod};

use super::Outcome;
use crate::k8s::pod::{PodExt, is_sidecar};

const SHELLS: [&str; 4] = ["sh", "bash", "ash", "dash"];
/// A longer sleep counts as this long, which no scenario outlasts.
const LONGEST_SLEEP: Duration = Duration::from_secs(i32::MAX as u64);

/// How long the pod's containers run and how they end, if their commands tell that. A container
/// that its restart policy would start again never ends.
pub fn run_time(pod: &Pod) -> Option<(Duration, Outcome)> {
    let policy = pod.spec.as_ref()?.restart_policy.as_deref()?;
    let (mut time, mut outcome) = (Duration::ZERO, Outcome::Succeeded);
    let mut inits =
        pod.init_containers().iter().filter(|init| !is_sidecar(init)).filter_map(one_run);
    if let Some((time, code)) = inits.find(|(_, code)| *code != 0) {
        return (policy == "Never").then_some((time, Outcome::Failed(code)));
    }
    for container in pod.containers() {
        let (own_time, code) = one_run(container)?;
        if restarts(policy, code) {
            return None;
        }
        time = time.max(own_time);
        if code != 0 {
            outcome = Outcome::Failed(code);
        }
    }
    Some((time, outcome))
}

/// How long each run of the container lasts, if its command ends and the pod's policy restarts it.
pub fn repeated_run(pod: &Pod, container: &Container) -> Option<Duration> {
    let (time, code) = one_run(container)?;
    restarts(pod.spec.as_ref()?.restart_policy.as_deref()?, code).then_some(time)
}

/// The index of the first init container whose command fails, and which so never completes.
pub fn failing_init(pod: &Pod) -> Option<usize> {
    let fails = |init: &Container| one_run(init).is_some_and(|(_, code)| code != 0);
    pod.init_containers().iter().position(|init| !is_sidecar(init) && fails(init))
}

fn restarts(policy: &str, exit_code: i32) -> bool {
    policy == "Always" || (exit_code != 0 && policy == "OnFailure")
}

/// How long the container's command takes and its exit code, if the command tells that.
fn one_run(container: &Container) -> Option<(Duration, i32)> {
    run(&statements(container.command.iter().chain(&container.args).flatten().collect()))
}

/// How long the longest of the pod's `preStop` hooks sleeps.
pub fn stop_time(pod: &Pod) -> Duration {
    let sidecars = pod.init_containers().iter().filter(|init| is_sidecar(init));
    pod.containers().iter().chain(sidecars).filter_map(hook_time).max().unwrap_or_default()
}

fn hook_time(container: &Container) -> Option<Duration> {
    let hook = container.lifecycle.as_ref()?.pre_stop.as_ref()?;
    if let Some(sleep) = &hook.sleep {
        return Some(Duration::from_secs(sleep.seconds.unsigned_abs()).min(LONGEST_SLEEP));
    }
    let statements = statements(hook.exec.as_ref()?.command.iter().flatten().collect());
    let sleeps = statements.iter().filter_map(|words| match words[..] {
        ["sleep", time] => sleep(time),
        _ => None,
    });
    Some(sleeps.sum())
}

/// Splits a command, or the script that it gives a shell, into statements and their words. A
/// program's folder is left out.
fn statements(argv: Vec<&String>) -> Vec<Vec<&str>> {
    fn without_folder(mut words: Vec<&str>) -> Option<Vec<&str>> {
        let program = words.first_mut()?;
        *program = program.rsplit('/').next()?;
        Some(words)
    }
    match without_folder(argv.into_iter().map(String::as_str).collect()).as_deref() {
        Some([shell, option, script]) if SHELLS.contains(shell) && option.ends_with('c') => script
            .split([';', '\n'])
            .flat_map(|line| line.split("&&"))
            .filter_map(|statement| without_folder(statement.split_whitespace().collect()))
            .collect(),
        words => words.into_iter().map(<[_]>::to_vec).collect(),
    }
}

/// The time that the statements take and their exit code, if there are any and all are known.
fn run(statements: &[Vec<&str>]) -> Option<(Duration, i32)> {
    let (mut time, mut code) = (Duration::ZERO, None);
    for words in statements {
        // What follows a failure depends on the shell's options and on the separator.
        if code.is_some_and(|code| code != 0)
            || words.iter().any(|word| word.contains(['|', '&', '`', '(']))
        {
            return None;
        }
        code = Some(match words[..] {
            ["exit", code] => return Some((time, code.parse::<u8>().ok()?.into())),
            ["sleep", word] => {
                time += sleep(word)?;
                0
            }
            ["echo" | "date" | "true", ..] => 0,
            ["false"] => 1,
            _ => return None,
        });
    }
    Some((time, code?))
}

/// Parses the argument of `sleep`, which is in seconds unless it ends in `m`, `h` or `d`.
fn sleep(word: &str) -> Option<Duration> {
    let units = [('s', 1.0), ('m', 60.0), ('h', 3600.0), ('d', 86_400.0)];
    let with_unit = units.iter().find_map(|(unit, size)| Some((word.strip_suffix(*unit)?, *size)));
    let (number, size) = with_unit.unwrap_or((word, 1.0));
    let seconds = number.parse::<f64>().ok().filter(|number| *number >= 0.0)? * size;
    Some(Duration::from_secs_f64(seconds.min(LONGEST_SLEEP.as_secs_f64())))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pod(policy: &str, mut container: Value) -> Pod {
        container["name"] = json!("c");
        let spec = json!({"restartPolicy": policy, "containers": [container]});
        serde_json::from_value(json!({"spec": spec})).unwrap()
    }

    fn seconds_run(policy: &str, command: Value) -> Option<(u64, Outcome)> {
        run_time(&pod(policy, json!({"command": command}))).map(|(time, end)| (time.as_secs(), end))
    }

    #[test]
    fn a_container_ends_only_if_its_whole_command_is_known_and_it_is_not_restarted() {
        let script = |text| json!(["/bin/sh", "-c", text]);
        assert_eq!(seconds_run("Never", json!(["sleep", "60"])), Some((60, Outcome::Succeeded)));
        let failing = script("echo a && sleep 2m; sleep 5\nexit 3; sleep 9");
        assert_eq!(seconds_run("Never", failing.clone()), Some((125, Outcome::Failed(3))));
        assert_eq!(seconds_run("OnFailure", failing), None);
        assert_eq!(seconds_run("Always", json!(["sleep", "60"])), None);
        for unknown in [
            "while true; do sleep 1; done",
            "serve; sleep 5",
            "sleep $T",
            "sleep NaN",
            "false && sleep 5",
            "echo a & sleep 600",
        ] {
            assert_eq!(seconds_run("Never", script(unknown)), None, "{unknown}");
        }
        assert_eq!(seconds_run("Never", Value::Null), None);
        assert_eq!(seconds_run("Never", script("sleep infinity")).unwrap().0, i32::MAX as u64);
    }

    #[test]
    fn an_init_container_that_fails_is_the_end_of_its_pod() {
        let mut pod = pod("Never", json!({"command": ["true"]}));
        let init = serde_json::from_value(json!([{"name": "i", "command": ["false"]}])).unwrap();
        pod.spec.as_mut().unwrap().init_containers = init;
        assert_eq!(run_time(&pod), Some((Duration::ZERO, Outcome::Failed(1))));
    }

    #[test]
    fn a_hook_takes_as_long_as_it_sleeps() {
        let seconds =
            |hook| stop_time(&pod("Always", json!({"lifecycle": {"preStop": hook}}))).as_secs();
        assert_eq!(seconds(json!({"sleep": {"seconds": 40}})), 40);
        assert_eq!(seconds(json!({"exec": {"command": ["sh", "-c", "quit && sleep 1m"]}})), 60);
        assert_eq!(seconds(json!({"exec": {"command": ["/bin/sleep", "7"]}})), 7);
        assert_eq!(seconds(json!({"httpGet": {"port": 80}})), 0);
    }
}
