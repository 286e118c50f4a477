//! Steps that count the API calls to the mock AWS, or make them fail.

use crate::{
    judge::{Happening, Sighting},
    providers::{
        aws,
        aws::{CALLS, Call, CallOutage, OutageScope},
    },
    record::{Change, CloudCall},
    steps::{
        Definition, InputError, Step,
        args::Args,
        definition::BuildResult,
        facts::{Fact, TestedComponent},
        step::Prepare,
    },
    subject::FixedTimer,
    world::{Requirement, StepError, StepResult, World},
};

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::action(
            "AWS throttles (every|the next {number}) {word} calls?( for {text})?",
            "AWS throttles the next 2 SetDesiredCapacity calls",
            "Or `every SetDesiredCapacity call`. Here and in the next three, `for \"a\"` may \
             follow the calls. A later failure of the same calls replaces an earlier one",
            |args| {
                let (extent, calls) = (extent(args)?, call_and_group(args)?);
                set_outage(args, calls, Some(CallOutage::new(None, extent)))
            },
        ),
        Definition::action(
            "AWS throttles {word} calls( for {text})? above {number} a minute",
            "AWS throttles DescribeAutoScalingGroups calls above 3 a minute",
            "A rate limit on one call",
            |args| {
                let (calls, limit) = (call_and_group(args)?, args.number()?);
                set_outage(
                    args,
                    calls,
                    Some(CallOutage::new(None, OutageScope::AbovePerMinute(limit))),
                )
            },
        ),
        Definition::action(
            "AWS fails (every|the next {number}) {word} calls?( for {text})? with {word}",
            "AWS fails every SetDesiredCapacity call with AccessDenied",
            "Or `the next 2`. Any error code; the HTTP status follows from it",
            |args| {
                let (extent, calls, code) = (extent(args)?, call_and_group(args)?, args.word());
                set_outage(args, calls, Some(CallOutage::new(Some(code.to_owned()), extent)))
            },
        ),
        Definition::action(
            "AWS answers {word} calls( for {text})? again",
            "AWS answers SetDesiredCapacity calls again",
            "Ends its throttling, its rate limit or its errors",
            |args| {
                let calls = call_and_group(args)?;
                set_outage(args, calls, None)
            },
        ),
        Definition::happening(
            "AWS has {received|refused} {count} {word} calls?( for {text})?( with a desired capacity of {number})?",
            "AWS has received 3 SetDesiredCapacity calls",
            "Refused ones too; `has refused` counts only those. Optionally `for \"a\"`, then \
             optionally `with a desired capacity of 2`. A call is for a group if it names it \
             or its instance, template or configuration",
            |args| {
                let (verb, count) = (args.word(), args.count()?);
                let calls = calls(args, verb)?;
                args.happening(count, calls)
            },
        ),
        Definition::absence(
            "AWS has {received|refused} no {word} calls?( for {text})?( with a desired capacity of {number})?",
            "AWS has received no SetDesiredCapacity call",
            "Or `has refused no`. Optionally `for \"a\"`, then optionally `with a desired \
             capacity of 2`",
            |args| {
                let verb = args.word();
                let calls = calls(args, verb)?;
                args.absence(calls)
            },
        ),
    ]
}

/// Reads `every` or `the next N`.
fn extent(args: &mut Args<'_>) -> Result<OutageScope, InputError> {
    Ok(args.optional(Args::number).transpose()?.map_or(OutageScope::Every, OutageScope::Next))
}

/// Reads the name of an API call that the mock AWS has.
fn call(args: &mut Args<'_>) -> Result<&'static Call, InputError> {
    let word = args.word();
    args.needs.require(Requirement::Provider(aws::PROVIDER));
    CALLS.iter().find(|call| call.name == word).ok_or_else(|| {
        args.error(format!(
            "the mock AWS has no call {word}; it has: {}",
            CALLS.map(|call| call.name).join(", ")
        ))
    })
}

/// Reads the name of an API call, and refuses a call that cannot name a group.
pub fn call_for_group(args: &mut Args<'_>) -> Result<&'static Call, InputError> {
    let call = call(args)?;
    require_groups(args, call).map(|()| call)
}

fn require_groups(args: &Args<'_>, call: &Call) -> Result<(), InputError> {
    let error = || {
        args.error(format!(
            "{} is about no group in particular; name another call, or no group",
            call.name
        ))
    };
    call.names_groups.then_some(()).ok_or_else(error)
}

/// An API call, and the group that a step limits it to. `None` means any group.
type CallFilter = (&'static Call, Option<String>);

fn call_and_group(args: &mut Args<'_>) -> Result<CallFilter, InputError> {
    let (call, group) = (call(args)?, args.optional(Args::group));
    group.iter().try_for_each(|_| require_groups(args, call))?;
    Ok((call, group))
}

/// Builds the step that makes these calls fail, or succeed again if `outage` is `None`.
fn set_outage(
    args: &mut Args<'_>,
    (call, group): CallFilter,
    outage: Option<CallOutage>,
) -> BuildResult {
    let fact = if outage.is_some() { Fact::FailsCalls } else { Fact::RestoresCalls };
    args.facts.push(fact(call.name, group.clone()));
    // No flag shortens the pauses between an SDK's retries, as none does the autoscaler's refresh.
    args.needs.require(Requirement::FixedTimer(FixedTimer::AwsRefresh));
    Step::new(async move |world| {
        require_aws(world, group.as_deref())?;
        world.testbed.providers.downcast::<aws::Aws>().set_outage(
            call,
            group.clone(),
            outage.clone(),
        );
        Ok(())
    })
}

/// Reads which calls a condition counts. `verb` is `received` or `refused`.
fn calls(args: &mut Args<'_>, verb: &str) -> Result<impl Prepare<Happening> + use<>, InputError> {
    let (wanted, group) = call_and_group(args)?;
    args.facts.push(Fact::Expects(TestedComponent::Autoscaler));
    let (size, must_fail) = (args.optional(Args::number).transpose()?, verb == "refused");
    if size.is_some() && wanted.name != "SetDesiredCapacity" {
        return Err(args.error("only SetDesiredCapacity has a desired capacity"));
    }
    let what = [
        Some(format!("{verb} {} calls", wanted.name)),
        group.as_ref().map(|name| format!("for \"{name}\"")),
        size.map(|size| format!("with a desired capacity of {size}")),
    ];
    let what = what.into_iter().flatten().collect::<Vec<_>>().join(" ");
    Ok(async move |world: &mut World| {
        require_aws(world, group.as_deref())?;
        let group = group.clone();
        Ok(Happening::new(what.clone(), move |change, _| match change {
            Change::CloudCall(call) if call.action == wanted.name => {
                let is_it = group.as_ref().is_none_or(|name| call.groups.contains(name))
                    && size.is_none_or(|size| call.desired_capacity == Some(size))
                    && (!must_fail || call.error.is_some());
                Some(if is_it {
                    Sighting::Match(describe_call(call))
                } else {
                    Sighting::Near(describe_call(call))
                })
            }
            _ => None,
        }))
    })
}

fn describe_call(call: &CloudCall) -> String {
    let parts = [
        (!call.groups.is_empty()).then(|| format!(" for {}", call.groups.join(", "))),
        call.desired_capacity.map(|size| format!(" to {size}")),
        call.error.as_ref().map(|code| format!(", refused with {code}")),
    ];
    parts.into_iter().flatten().fold(call.action.clone(), |text, part| text + &part)
}

/// Fails unless the mock AWS has a group, and has `group` if one is named. An autoscaler on another
/// provider never calls AWS, so a step about those calls would mean nothing.
fn require_aws(world: &mut World, group: Option<&str>) -> StepResult {
    if !world.groups().providers().contains(&aws::PROVIDER) {
        let advice = "no group is in the mock AWS; put `AWS auto scaling groups:` before this step";
        return Err(StepError::Invalid(advice.to_owned()));
    }
    group.map_or(Ok(()), |name| super::aws_instances::change_group(world, name, |_| ()))
}
