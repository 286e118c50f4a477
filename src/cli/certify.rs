//! `plimsoll certify`: running the conformance profiles, and writing `conformance.yaml`.

use std::collections::BTreeMap;

use clap::Args;
use tokio::runtime::Runtime;

use super::{
    Exit, Invocation,
    options::{PaceOptions, WorldOptions},
    plural,
    recorder::{self, Recorder},
    reports, say,
    suite::Paths,
};
use crate::{
    certify::{Conformance, DigestError, Grade, Profile, RunDescription},
    record::Role,
    report::{Format, Output, VerdictKind},
    runner::Job,
    session::Config,
    suite::Shard,
    sys::error::describe,
    time::{duration, timeouts::LARGEST_CERTIFIED_LATENCY},
    world::needs::Unmet,
};

/// The factor by which the time scale is divided for the second run of a failed scenario.
const SLOWDOWN: u32 = 6;

#[derive(Args)]
#[command(mut_arg("fault", |it| it.hide(true)), mut_arg("keep", |it| it.hide(true)))]
#[command(after_help = "It exits 0 on success alone, and 1 on a partial result or a failure.")]
pub struct CertifyOptions {
    /// A profile to certify [default: those of the roles that the subject plays, but not ai-conformance]
    #[arg(long)]
    profile: Vec<Profile>,
    #[command(flatten)]
    pace: PaceOptions,
    #[command(flatten)]
    world: WorldOptions,
}

pub fn certify(call: &Invocation, options: &CertifyOptions) -> Result<Exit, Exit> {
    let output =
        Output::new(&options.world.out, None).with_strict_junit(options.world.junit_strict);
    output.discard_conformance()?;
    reports::clear(&output, &options.world.subject)?;
    output.check_conformance()?;
    if !options.world.fault.is_empty() {
        return Err(Exit::BadInput.because("a certification has no faults; drop --fault"));
    }
    let (config, schedule) = options.pace.config(&options.world, options.world.subject(&[])?)?;
    let profiles = options.profiles(&config)?;
    check_latency(&config)?;
    let describe_run =
        || RunDescription::of(&config, options.world.subject.as_deref(), call.certify_command());
    let setting = Runtime::new().map_err(Exit::harness)?.block_on(describe_run()).map_err(
        |error| match error {
            DigestError::Unpinned(_) => Exit::BadInput.because(error),
            _ => Exit::harness(error),
        },
    )?;

    let (mut scenarios, sources) = Paths { bundled: true, ..Paths::default() }
        .load(&call.with_standard_steps(), &config.subject)?;
    scenarios.retain(|scenario| profiles.iter().any(|profile| profile.has(&scenario.tags)));
    let jobs: Vec<_> = scenarios.into_iter().map(Job::from).collect();
    let mut recorder = Recorder::open(
        &output,
        recorder::plan(call, &sources, &config.subject, &jobs, Shard::WHOLE),
        &config,
        schedule,
    )?;
    let names: Vec<_> = profiles.iter().map(Profile::to_string).collect();
    say(format!("Running the {} of {}", plural(jobs.len(), "scenario"), names.join(", ")));
    recorder.run(call, &config, &jobs, &Vec::from_iter(0..jobs.len()));
    rerun_failures_slower(&mut recorder, call, &config, &jobs);
    match recorder.runtime.block_on(describe_run()) {
        Ok(after) if after.has_same_subject(&setting) => {}
        Ok(_) => {
            recorder.writer.trouble("the subject's programs changed during the run".to_owned())
        }
        Err(error) => recorder.writer.trouble(describe(&error)),
    }

    let (results, exit) = recorder.close()?;
    let conformance = Conformance::new(setting, &config, &profiles, &results);
    let yaml = serde_saphyr::to_string(&conformance).map_err(Exit::harness)?;
    output.write_conformance(&yaml).map_err(Exit::harness)?;
    say(format!("\n{conformance}; see {}", output.path(Format::Conformance).display()));
    Ok(if exit == Exit::Success && conformance.result != Grade::Success {
        Exit::Failed
    } else {
        exit
    })
}

/// Refuses a subject whose `latency` is too large to certify. Deadlines allow for the latency, so a
/// large one would let any slowness pass.
fn check_latency(Config { subject, time_scale, .. }: &Config) -> Result<(), Exit> {
    for role in subject.external_roles() {
        let scale = subject.max_time_scale(role).map_or(*time_scale, |most| most.min(*time_scale));
        if subject.latency(&[role].into()) * scale > LARGEST_CERTIFIED_LATENCY {
            let most = duration::short(LARGEST_CERTIFIED_LATENCY);
            return Err(Exit::BadInput.because(format!("the {role}'s `latency` would add more than {most} to each deadline; lower it, or --time-scale")));
        }
    }
    Ok(())
}

/// Runs the failed scenarios again on a slower clock, so that no vendor fails only because time was
/// compressed. A scenario that then passes is inconclusive. Failures on the stepped clock are not
/// run again, since that clock compresses no time.
fn rerun_failures_slower(
    recorder: &mut Recorder<'_>,
    call: &Invocation,
    config: &Config,
    jobs: &[Job],
) {
    let mut failed = BTreeMap::<u32, Vec<usize>>::new();
    for (place, case) in recorder.writer.results.cases().enumerate() {
        if let (VerdictKind::Failed, Some(scale @ 2..)) = (case.last.verdict, case.last.time_scale)
        {
            failed.entry(scale).or_default().push(place);
        }
    }
    for (scale, places) in failed {
        if recorder.signals.interrupted.is_cancelled() {
            return;
        }
        let time_scale = (scale / SLOWDOWN).max(1);
        let timeout = config.timeout * scale.div_ceil(time_scale);
        say(format!(
            "\nRunning {} that failed at the time scale {scale} again, at {time_scale}",
            plural(places.len(), "scenario")
        ));
        let call = call
            .clone()
            .with("time-scale", time_scale.to_string())
            .with("timeout", duration::short(timeout));
        recorder.run(&call, &Config { time_scale, timeout, ..config.clone() }, jobs, &places);
    }
}

impl CertifyOptions {
    /// The profiles to certify. Fails if the subject cannot take one of them.
    fn profiles(&self, Config { subject, provider, .. }: &Config) -> Result<Vec<Profile>, Exit> {
        let is_played = |profile: &Profile| {
            self.world.subject.is_none()
                || profile.roles().iter().any(|role| subject.is_external(*role))
        };
        if let Some(profile) = self.profile.iter().find(|profile| !is_played(profile)) {
            let role = profile.roles()[0];
            return Err(Exit::BadInput.because(format!(
                "{profile} certifies the {role}, and this subject leaves that built in; add it to the subject file, or drop the profile"
            )));
        }
        let is_wanted = |profile: &Profile| {
            is_played(profile)
                && ((self.profile.is_empty() && profile.is_default())
                    || self.profile.contains(profile))
        };
        let profiles: Vec<_> = Profile::ALL.into_iter().filter(is_wanted).collect();
        if profiles.iter().any(|it| it.roles().contains(&Role::Autoscaler))
            && !subject.has_provider(*provider)
        {
            let instead = subject.providers().collect();
            return Err(
                Exit::BadInput.because(Unmet::UnsupportedProvider { provider: *provider, instead })
            );
        }
        Ok(profiles)
    }
}
