use std::collections::BTreeSet;

use super::{
    shrink::{Goal, shrink},
    *,
};
use crate::{providers::Provider, subject::Subject, suite};

fn generator(provider: Provider, seed: u64) -> Generator {
    let config = Config { provider, ..Config::default() };
    search(config, seed).generator(&Vocabulary::standard().unwrap()).unwrap()
}

fn search(subject: Config, seed: u64) -> Search {
    Search {
        subject,
        baseline: None,
        workers: 1,
        seed,
        shard: Shard::WHOLE,
        scenarios: None,
        duration: None,
        stops_at_first: false,
        folder: PathBuf::new(),
    }
}

fn sketches(generator: &mut Generator, count: usize) -> Vec<Sketch> {
    (1..=count).map(|number| generator.fresh(number)).collect()
}

#[test]
fn every_name_in_a_catalogue_is_an_id_or_a_mark() {
    for provider in Provider::ALL {
        let all = traits::catalogue(provider);
        assert_eq!(BTreeSet::from_iter(all.iter().map(|it| &it.id)).len(), all.len());
        for name in all.iter().flat_map(|it| [&it.invites, &it.not_with, &it.not_beside]).flatten()
        {
            assert!(all.iter().any(|it| it.is(name)), "{provider}: {name}");
        }
    }
}

#[test]
fn generated_scenarios_and_their_variations_are_sound_and_pass_the_lint() {
    let vocabulary = Vocabulary::standard().unwrap();
    for (provider, seed) in Provider::ALL.into_iter().zip(1..) {
        let mut generator = generator(provider, seed);
        let mut all = sketches(&mut generator, 60);
        all.extend((0..20).map(|it| generator.variation(it, &all[it])).collect::<Vec<_>>());
        assert!(all.iter().all(Sketch::is_sound));
        let texts =
            all.iter().enumerate().map(|(place, it)| it.scenario(&place.to_string(), provider));
        let text = format!("Feature: f\n{}", texts.collect::<String>());
        let source = suite::Source::on_disk("t.feature".as_ref(), text);
        let scenarios = suite::load(&[source], &vocabulary).unwrap();
        let problems = suite::check(&scenarios, &Subject::default());
        let shown = problems.errors.iter().chain(&problems.warnings).map(ToString::to_string);
        assert_eq!(shown.collect::<Vec<_>>(), [""; 0], "{provider}");
        assert_eq!(scenarios.len(), all.len());
    }
}

#[test]
fn a_seed_repeats_its_scenarios_and_another_does_not() {
    let drawn = |seed| sketches(&mut generator(Provider::default(), seed), 20);
    assert_eq!(drawn(7), drawn(7));
    assert!(drawn(7).iter().all(|it| !drawn(8).contains(it)));
}

#[test]
fn a_subject_gets_only_the_traits_that_it_claims_to_support() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let head = "apiVersion: plimsoll.dev/v1\nkind: Subject\nimplementation: {organization: o, project: p, version: v}";
    let rest =
        "extends: upstream-autoscaler\ncapabilities: [gpus]\nautoscaler: {command: [sh], help: []}";
    std::fs::write(&file, format!("{head}\n{rest}")).unwrap();
    let subject = Subject::load(file.path(), &[]).unwrap();
    let search = search(Config { subject, ..Config::default() }, 1);
    let all = sketches(&mut search.generator(&Vocabulary::standard().unwrap()).unwrap(), 200);
    let required = all.iter().flat_map(|it| &it.picks).flat_map(|pick| &pick.of.requires);
    assert_eq!(BTreeSet::from_iter(required.map(String::as_str)), ["gpus"].into());
    assert!(all.iter().flat_map(|it| &it.groups).all(|group| group.min > 0));
}

#[test]
fn shrinking_keeps_only_what_the_symptom_needs() {
    let all = sketches(&mut generator(Provider::default(), 3), 40);
    for start in all.into_iter().filter(|it| it.notable().len() > 2) {
        let needed = start.notable().pop_first().unwrap();
        let shows =
            |it: &Sketch| it.has(needed) && it.workloads.iter().any(|own| own.name == "web");
        let chain = shrink(start, Goal { oracle: Oracle::Served, lull: 15 }, 3, |batch| {
            batch.iter().position(shows)
        });
        let last = chain.last().unwrap();
        assert!(chain.iter().all(|it| it.is_sound() && shows(it)));
        assert_eq!((last.picks.len(), last.groups.len()), (1, 1), "{last:#?}");
        assert_eq!((&last.oracles[..], last.workloads[0].replicas), (&[Oracle::Served][..], 1));
    }
}
