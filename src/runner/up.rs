//! Keeping a cluster up, with a scenario's set-up, until the user interrupts.

use tokio_util::sync::CancellationToken;

use crate::{
    cluster::Access,
    k8s::{hpa, metrics::MetricsApi, object::Labels},
    record::{Change, Cursor, GroupFact, LogLine, Record},
    session::{Config, Lease, Outcome, Pool, PoolEvent, Session, SessionMode, Verdict},
    suite::Scenario,
    time::Moment,
    world::Needs,
};

/// What `plimsoll up` reports to the user.
pub enum UpEvent<'a> {
    /// A step of the set-up has begun.
    Step(&'a str),
    /// The set-up is done. These environment variables point a client at the cluster and its cloud.
    Up(Labels),
    Notice(&'a str),
    Log(&'a LogLine),
}

/// Starts a cluster, runs the scenario's set-up, and keeps the cluster up. Returns what went wrong,
/// or `None` if the user interrupted. The cluster is down by then.
pub async fn up(
    scenario: Option<&Scenario>,
    config: Config,
    interrupted: &CancellationToken,
    tell: impl Fn(UpEvent<'_>),
) -> Option<Outcome> {
    let pool = match interrupted
        .run_until_cancelled(Pool::open(
            Config { always_scaled: true, is_interactive: true, ..config },
            1,
            true,
            interrupted.clone(),
        ))
        .await?
    {
        Ok(pool) => pool,
        Err(error) => return Some(Outcome::new(error.into())),
    };
    let untidy = std::cell::Cell::new(None);
    let hear = |event| match event {
        PoolEvent::StartingCluster => {}
        PoolEvent::Notice(text) => tell(UpEvent::Step(&text)),
        PoolEvent::CleanupFailed(why) => untidy.set(Some(why)),
    };
    let outcome = match pool.lease(&hear).await {
        Ok(Some(lease)) => Some(keep_up(scenario, &pool, lease, &tell).await)
            .filter(|_| !interrupted.is_cancelled()),
        Ok(None) => None,
        Err(error) => Some(Outcome::new(error.into())),
    };
    pool.close(&hear).await;
    untidy.take().map(|why| Outcome::new(Verdict::error(why))).or(outcome)
}

/// The scenario's needs, plus those of any HPA that the user may make by hand, if the cluster can
/// meet them.
fn needs_of(scenario: Option<&Scenario>, config: &Config, cluster: &Access) -> Needs {
    let own = scenario.map(|scenario| scenario.needs.clone()).unwrap_or_default();
    let mut more = own.clone();
    more.include_kind(hpa::KIND);
    let is_served =
        |api: &MetricsApi| api.capability().is_some_and(|name| config.subject.has_capability(name));
    more.replace_metrics_apis(&Vec::from_iter(MetricsApi::ALL.into_iter().filter(is_served)));
    let can_have_more =
        [&own, &more].iter().all(|it| config.unmet_by_cluster(it, cluster).is_none());
    if can_have_more { more } else { own }
}

async fn keep_up(
    scenario: Option<&Scenario>,
    pool: &Pool,
    mut lease: Lease,
    tell: &impl Fn(UpEvent<'_>),
) -> Outcome {
    let needs = needs_of(scenario, &pool.config, lease.access());
    if needs.hosts_to_rack() > 0 {
        tell(UpEvent::Step(&pool.config.bmc.describe()));
    }
    let mut session = match Session::start(pool, &mut lease, &needs, SessionMode::Interactive).await
    {
        Ok(session) => session,
        Err(outcome) => return *outcome,
    };
    let record = session.world.testbed.context.record.clone();
    let set_up = async {
        let steps = scenario.iter().flat_map(|scenario| &scenario.steps).enumerate();
        let actions = steps
            .take_while(|(_, placed)| !placed.is_outcome())
            .filter(|(_, placed)| !placed.step.is_condition);
        for (index, placed) in actions {
            if !session.has_ended() {
                tell(UpEvent::Step(&placed.text));
                session.step(index, placed).await;
            }
        }
        session.publish_settings(&needs).await;
        if !session.has_ended() {
            let providers = session.world.groups().providers();
            let mut environment =
                session.world.testbed.providers.local_settings(providers).environment;
            environment
                .insert("KUBECONFIG".to_owned(), lease.access().kubeconfig.display().to_string());
            tell(UpEvent::Up(environment));
            session.idle().await;
        }
    };
    let mut cursor = Cursor::new(&record);
    tokio::select! {
        () = set_up => {}
        () = relay(&record, &mut cursor, tell) => {}
    }
    let outcome = session.finish(&mut lease, None, false).await;
    // A program's last lines often say why it has ended.
    report_new_entries(&mut cursor, tell);
    outcome
}

async fn relay(record: &Record, cursor: &mut Cursor, tell: &impl Fn(UpEvent<'_>)) {
    let mut growth = record.growth();
    loop {
        report_new_entries(cursor, tell);
        _ = growth.changed().await;
    }
}

fn report_new_entries(cursor: &mut Cursor, tell: &impl Fn(UpEvent<'_>)) {
    while let Some(entry) = cursor.next_until(Moment::MAX) {
        match &entry.change {
            Change::Notice(text) => tell(UpEvent::Notice(text)),
            Change::Group { facts, .. } => facts.iter().for_each(|fact| {
                if let GroupFact::Malformed(why) = fact {
                    tell(UpEvent::Notice(why));
                }
            }),
            Change::Log(line) => tell(UpEvent::Log(line)),
            _ => {}
        }
    }
}
