//! Bare-metal hosts.

use super::{Definition, Step};
use crate::{
    api::{metal::HostState, names::MACHINE_NAMESPACE, object::Key},
    world::judge::Reading,
};

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::action(
            "{number} spare bare-metal hosts? with (an? )?{Redfish|IPMI} BMCs?",
            "2 spare bare-metal hosts with Redfish BMCs",
            |args| {
                let count = args.number()?;
                args.needs.ipmi = args.word() == "IPMI";
                Step::new(async move |world| world.add_spare_hosts(count).await)
            },
        ),
        Definition::condition(
            "host {text} is in state {word}",
            r#"host "spare-0" is in state available"#,
            |args| {
                let (key, word) = (args.key(MACHINE_NAMESPACE), args.word());
                let wanted: HostState = args.variant(word)?;
                args.state(format!("host \"{}\": {wanted}", key.name), move |view| {
                    let state = view.hosts.get(&key).ok_or_else(|| missing(&key))?.state();
                    Ok(Reading {
                        holds: state == Some(wanted),
                        seen: state.map_or("no state yet".to_owned(), |state| state.to_string()),
                    })
                })
            },
        ),
        Definition::condition(
            "host {text} is powered {on|off}",
            r#"host "spare-0" is powered on"#,
            |args| {
                let (key, wanted) = (args.key(MACHINE_NAMESPACE), args.word() == "on");
                let words = |on| if on { "powered on" } else { "powered off" };
                args.state(format!("host \"{}\": {}", key.name, words(wanted)), move |view| {
                    view.hosts.get(&key).ok_or_else(|| missing(&key))?;
                    let on = *view
                        .power
                        .get(&key.name)
                        .ok_or_else(|| format!("host \"{}\" has no BMC", key.name))?;
                    Ok(Reading { holds: on == wanted, seen: format!("its BMC says {}", words(on)) })
                })
            },
        ),
    ]
}

fn missing(host: &Key) -> String {
    format!("there is no host \"{}\"", host.name)
}
