//! Steps that create, break and check bare-metal hosts and their BMCs.

use super::{
    Definition, Step,
    args::Args,
    definition::BuildResult,
    facts::{Fact, Prerequisite},
};
use crate::{
    judge::{Count, Happening, Reading, Sighting},
    k8s::{
        crds::metal::{BareMetalHost, BootDevice, ErrorType, HostState},
        names::MACHINE_NAMESPACE,
        object::{Key, Object},
        reflector::Update,
    },
    record::{Change, View},
    sim::{
        NewHost,
        bmc::{BmcConnection, Protocol},
    },
    world::{Requirement, StepError, World},
};

pub fn definitions() -> Vec<Definition> {
    [actions(), conditions()].concat()
}

fn actions() -> Vec<Definition> {
    vec![
        Definition::action(
            "{number} spare bare-metal hosts? with (an? )?({unreachable} )?\
             {Redfish|Redfish virtual-media|IPMI} BMCs?( on {IPv6})?( and {wrong credentials})?",
            "2 spare bare-metal hosts with Redfish BMCs",
            "Named `spare-0`, `spare-1` and so on. Or with `Redfish virtual-media` or `IPMI` \
             BMCs. `unreachable` may come before that, and `on IPv6` and `and wrong \
             credentials` after it: `1 spare bare-metal host with an unreachable IPMI BMC on \
             IPv6`",
            spares,
        ),
        Definition::action(
            "host {text} is given a simulated BMC",
            r#"host "u7" is given a simulated BMC"#,
            "For a [host from a manifest](bare-metal.md#hosts-from-a-manifest). It replaces the \
             host's `spec.bmc`, whose address is never contacted",
            |args| {
                let host = args.host();
                if host.namespace != MACHINE_NAMESPACE {
                    return Err(args.error(format!(
                        "only a host in {MACHINE_NAMESPACE} can have a simulated BMC; move it there"
                    )));
                }
                args.needs.spare_hosts = 1;
                Step::new(async move |world| world.hosts().give_bmc(&host).await)
            },
        ),
        Definition::action(
            "new hosts take {duration} to inspect",
            "new hosts take 20 minutes to inspect",
            "For the spare hosts of later steps",
            |args| {
                let time = args.duration()?;
                args.facts.push(Fact::PreparesSpareHosts);
                Step::new(async move |world| {
                    world.hosts().set_inspection_time(time);
                    Ok(())
                })
            },
        ),
        Definition::action(
            "Machines see the hosts {duration} late",
            "Machines see the hosts 5 seconds late",
            "While it finds a Machine a host, their controller works from a cache that lags by so much",
            |args| {
                let lag = args.duration()?;
                Step::new(async move |world| {
                    world.hosts().set_cache_lag(lag);
                    Ok(())
                })
            },
        ),
        Definition::action(
            "the BMC of host {text} becomes {unreachable|reachable}",
            r#"the BMC of host "spare-0" becomes unreachable"#,
            "Or `reachable`. It refuses connections, and its server runs on",
            |args| {
                let (host, is_reachable) = (args.host().name, args.word() == "reachable");
                Step::new(async move |world| {
                    world.hosts().set_bmc_reachable(&host, is_reachable).await
                })
            },
        ),
        Definition::action(
            "host {text} is given {wrong|the right} credentials",
            r#"host "spare-0" is given wrong credentials"#,
            "Or `the right credentials`. It changes the password in its Secret",
            |args| {
                let (host, are_right) = (args.host().name, args.word() != "wrong");
                Step::new(async move |world| world.hosts().set_credentials(&host, are_right).await)
            },
        ),
        Definition::action(
            "host {text} {cannot be provisioned|can be provisioned again}",
            r#"host "spare-0" cannot be provisioned"#,
            "Each imaging fails at its end. Undone by `… can be provisioned again`",
            |args| {
                let (host, fails) = (args.host().name, args.word().starts_with("cannot"));
                Step::new(async move |world| world.hosts().set_fails_provisioning(&host, fails))
            },
        ),
        Definition::action(
            "all free hosts are taken",
            "all free hosts are taken",
            "Something that is no Machine claims each unclaimed host",
            |args| {
                args.facts.push(Fact::Requires(Prerequisite::Host));
                Step::new(async |world| world.hosts().take_free_hosts().await)
            },
        ),
    ]
}

fn conditions() -> Vec<Definition> {
    vec![
        Definition::state(
            "host {text} is in state {words}",
            r#"host "spare-0" is in state available"#,
            "Or `registering`, `inspecting`, `preparing`, `provisioning`, `provisioned` or \
             another of its [states](bare-metal.md#states)",
            |args| {
                let (key, word) = (args.host(), args.word());
                let wanted: HostState = args.variant(word)?;
                host_state(args, key, &wanted.to_string(), move |host, _| {
                    let seen =
                        host.state().map_or("no state yet".to_owned(), |state| state.to_string());
                    Ok(Reading { holds: host.state() == Some(wanted), seen })
                })
            },
        ),
        Definition::state(
            "host {text} is powered {on|off}",
            r#"host "spare-0" is powered on"#,
            "Or `off`. As its BMC has it, not as the object says",
            |args| {
                let (key, wanted) = (args.host(), args.word() == "on");
                let words = |on| if on { "powered on" } else { "powered off" };
                host_state(args, key, words(wanted), move |host, view| {
                    let on = view.power.get(host.name());
                    let on = *on.ok_or_else(|| format!("host \"{}\" has no BMC", host.name()))?;
                    Ok(Reading { holds: on == wanted, seen: format!("its BMC says {}", words(on)) })
                })
            },
        ),
        Definition::state(
            "host {text} has (no|an? {words}) error",
            r#"host "spare-0" has a registration error"#,
            "Or `inspection`, `provisioning`, `power management`; or `has no error`",
            error,
        ),
        Definition::state(
            "{count} hosts? (is|are) free",
            "2 hosts are free",
            "A Machine could claim them. It fails if there is no host at all",
            |args| {
                let count = args.count()?;
                args.facts.push(Fact::Requires(Prerequisite::Host));
                args.counted("the hosts", count, "free", |view| match view.hosts.len() {
                    0 => Err("there are no hosts".to_owned()),
                    _ => Ok(view.hosts.values().filter(|host| host.is_free()).count()),
                })
            },
        ),
        Definition::happening(
            "host {text} has gone through the states? {words}",
            r#"host "spare-0" has gone through the states provisioning, provisioned"#,
            "In this order",
            through_states,
        ),
        Definition::happening(
            "host {text} has {not booted|booted} from {the network|virtual media|its disk}( while {inspecting|provisioning|deprovisioning})?",
            r#"host "spare-0" has booted from the network"#,
            "Or `virtual media`, `its disk`. As its BMC was set when it was powered on. Every \
             host boots to be inspected, so add `while provisioning` (or `inspecting`, \
             `deprovisioning`). With `has not booted` it is an absence",
            booted,
        ),
    ]
}

fn spares(args: &mut Args<'_>) -> BuildResult {
    let (count, is_unreachable) = (args.number()?, args.optional(Args::word).is_some());
    let protocol = match args.word() {
        "IPMI" => Protocol::Ipmi,
        "Redfish" => Protocol::Redfish,
        _ => Protocol::VirtualMedia,
    };
    let new = NewHost {
        connection: BmcConnection { protocol, is_ipv6: args.optional(Args::word).is_some() },
        has_wrong_credentials: args.optional(Args::word).is_some(),
        is_unreachable,
        ..NewHost::default()
    };
    args.needs.spare_hosts = count;
    args.facts.push(Fact::MakesSpareHosts(count));
    Step::new(async move |world| world.hosts().add_spare_hosts(count, new).await)
}

/// Builds a state step on one host. The state does not hold while the host is missing. What was
/// seen includes the host's error, which is the likeliest reason for a failure.
fn host_state<R>(args: &Args<'_>, key: Key, expected: &str, read: R) -> BuildResult
where
    R: Fn(&BareMetalHost, &View) -> Result<Reading, String> + Send + Sync + 'static,
{
    args.state(format!("host \"{}\": {expected}", key.name), move |view| {
        let host = find(view, &key)?;
        let Reading { holds, seen } = read(host, view)?;
        let error = describe_error(host).map(|error| format!(", with the {error}"));
        Ok(Reading { holds, seen: seen + &error.unwrap_or_default() })
    })
}

fn describe_error(host: &BareMetalHost) -> Option<String> {
    Some(format!("{}: {}", host.error()?, host.status.as_ref()?.error_message))
}

/// A near miss for a host that has just got an error, so that a failure shows it.
fn new_error(update: &Update<BareMetalHost>, host: &Key) -> Option<Sighting> {
    let error = describe_error(&update.object).filter(|_| update.object.key() == *host)?;
    let is_new = update.before.as_deref().and_then(describe_error).as_ref() != Some(&error);
    is_new.then(|| Sighting::Near(format!("it got the {error}")))
}

fn find<'a>(view: &'a View, host: &Key) -> Result<&'a BareMetalHost, String> {
    view.hosts
        .get(host)
        .map(AsRef::as_ref)
        .ok_or_else(|| format!("there is no host \"{}\"", host.name))
}

fn error(args: &mut Args<'_>) -> BuildResult {
    const NO_ERROR: &str = "no error";
    let (key, kind) = (args.host(), args.optional(Args::word));
    let wanted: Option<ErrorType> =
        kind.map(|kind| args.variant(&format!("{kind} error"))).transpose()?;
    let expected = wanted.map_or(NO_ERROR.to_owned(), |kind| kind.to_string());
    args.state(format!("host \"{}\": {expected}", key.name), move |view| {
        let host = find(view, &key)?;
        let seen = describe_error(host).unwrap_or_else(|| NO_ERROR.to_owned());
        Ok(Reading { holds: host.error() == wanted, seen })
    })
}

/// Fails unless the host exists or once did. A deleted host still has a history to check.
fn require_ever(world: &mut World, host: &Key) -> Result<(), StepError> {
    let is_it =
        |change: &Change| matches!(change, Change::Host(update) if update.object.key() == *host);
    if world.driver.entries().iter().any(|entry| is_it(&entry.change)) {
        return Ok(());
    }
    find(world.view(), host).map(drop).map_err(StepError::missing)
}

fn through_states(args: &mut Args<'_>) -> BuildResult {
    let (key, listed) = (args.host(), args.word().to_owned());
    let wanted: Vec<HostState> =
        listed.split(',').map(|word| args.variant(word.trim())).collect::<Result<_, _>>()?;
    args.happening(Count::AtLeast(1), async move |world: &mut World| {
        require_ever(world, &key)?;
        let what = format!("times that host \"{}\" went through {listed}", key.name);
        let (key, wanted, mut path) = (key.clone(), wanted.clone(), Vec::new());
        Ok(Happening::new(what, move |change, _| {
            let Change::Host(update) = change else { return None };
            let state = update.object.state().filter(|_| update.object.key() == key);
            let Some(state) = state.filter(|state| path.last() != Some(state)) else {
                return new_error(update, &key);
            };
            path.push(state);
            let names: Vec<_> = path.iter().map(ToString::to_string).collect();
            Some(Sighting::of_path(&wanted, &path, format!("it went through {}", names.join(", "))))
        }))
    })
}

fn booted(args: &mut Args<'_>) -> BuildResult {
    const DEVICES: [(BootDevice, &str); 3] = [
        (BootDevice::Network, "the network"),
        (BootDevice::Cd, "virtual media"),
        (BootDevice::Disk, "its disk"),
    ];
    let (key, is_absence) = (args.host(), args.word() != "booted");
    let wanted = args.word().to_owned();
    let phase: Option<HostState> =
        args.optional(Args::word).map(|word| args.variant(word)).transpose()?;
    let during =
        |state: Option<HostState>| state.map(|state| format!(" while {state}")).unwrap_or_default();
    // Where all hosts speak IPMI, a virtual-media host boots from the network.
    args.needs.require_if(wanted == "virtual media", Requirement::VirtualMedia);
    args.happening_or_absence(is_absence, async move |world: &mut World| {
        require_ever(world, &key)?;
        let (key, wanted) = (key.clone(), wanted.clone());
        Ok(Happening::new(
            format!("boots of host \"{}\" from {wanted}{}", key.name, during(phase)),
            move |change, _| {
                if let Change::Host(update) = change {
                    return new_error(update, &key);
                }
                let Change::Boot { host, device, state } = change else { return None };
                let (_, words) =
                    DEVICES.iter().find(|(known, _)| known == device && *host == key.name)?;
                let text = format!("it booted from {words}{}", during(*state));
                let is_it = *words == wanted && (phase.is_none() || phase == *state);
                Some(if is_it { Sighting::Match(text) } else { Sighting::Near(text) })
            },
        ))
    })
}
