//! Gathering from a world what the judge needs to say why pods wait and nodes stay.

use crate::{
    judge::explanation::{Explanation, Situation},
    k8s::object::Key,
    record::View,
    world::World,
};

pub fn of(world: &mut World) -> Explanation {
    let (next_nodes, minimums) = (world.groups().known_outlines(), world.groups().minimums());
    let World { testbed, driver, .. } = world;
    let (reflectors, subject) = (&testbed.context.reflectors, &testbed.components.subject);
    let volume_reach = reflectors.volumes.all().into_iter().filter_map(|volume| {
        let spec = volume.spec.as_ref()?;
        let claim = spec.claim_ref.as_ref()?;
        let key = Key::new(claim.namespace.as_ref()?, claim.name.as_ref()?);
        Some((key, spec.node_affinity.as_ref()?.required.clone()?))
    });
    let (mut entries, now) = (driver.entries().to_vec(), driver.now());
    let earlier = driver.progress.entries_before_probe.map(|count| {
        let mut view = View::default();
        entries.truncate(count);
        entries.iter().for_each(|entry| _ = view.apply(entry));
        view
    });
    let situation = Situation {
        entries: &entries,
        view: earlier.as_ref().unwrap_or(driver.view()),
        now,
        next_nodes,
        minimums,
        budgets: reflectors.budgets.all(),
        volume_reach: volume_reach.collect(),
        has_capability: &|name| subject.has_capability(name),
    };
    situation.explain()
}
