//! The options that decide how a scenario runs, and whether it can.

use std::time::Duration;

use crate::{
    cluster::{Access, Choice, ClusterOffer, ProgramSource},
    judge::Allowance,
    providers::Provider,
    session::{Trials, Verdict},
    sim::bmc::BmcConfig,
    subject::Subject,
    time::Pace,
    world::{
        Needs,
        needs::{Offer, Party, Unmet},
    },
};

#[derive(Clone, Default)]
pub struct Config {
    pub subject: Subject,
    /// Where the control plane's executables come from.
    pub programs: ProgramSource,
    pub cluster: Choice,
    pub provider: Provider,
    pub bmc: BmcConfig,
    /// How many times faster than the wall clock the scaled clock runs, at most.
    pub time_scale: u32,
    /// Whether every scenario runs on the scaled clock.
    pub always_scaled: bool,
    /// Whether a person works on the cluster, as under `plimsoll up`.
    pub is_interactive: bool,
    /// The wall time that one scenario may take.
    pub timeout: Duration,
    pub trials: Trials,
}

impl Config {
    /// The pace that a scenario with these needs is expected to have, before a cluster runs.
    pub fn pace(&self, needs: &Needs) -> Pace {
        self.timing(needs, None).pace()
    }

    /// The time scale for a scenario: the run's, unless a program, the cap on allowances or an
    /// HPA's `behavior` calls for a lower one.
    pub fn time_scale_for(&self, needs: &Needs) -> u32 {
        let limits = needs.roles().into_iter().filter_map(|role| self.subject.max_time_scale(role));
        let greatest = self.time_scale.min(self.greatest_time_scale(needs));
        needs.hpa_time_unit().scale_up_to(limits.fold(greatest, u32::min))
    }

    /// The time scale above which a deadline's allowance would pass its cap.
    pub fn greatest_time_scale(&self, needs: &Needs) -> u32 {
        Allowance::greatest_time_scale(self.subject.latency(&needs.roles()))
    }

    /// The verdict of a scenario that no cluster could run with this subject and these options.
    pub fn verdict_without_running(&self, needs: &Needs) -> Option<Verdict> {
        let unmet = || needs.unmet(&self.offer(self.pace(needs), None)).map(verdict_of);
        self.irrelevance(needs).map(Verdict::Skipped).or_else(unmet)
    }

    /// The verdict of a scenario that this cluster cannot run at this pace.
    pub fn verdict_on(&self, needs: &Needs, pace: Pace, cluster: &Access) -> Option<Verdict> {
        let cluster = ClusterOffer::new(&self.cluster, cluster);
        needs.unmet(&self.offer(pace, Some(&cluster))).map(verdict_of)
    }

    /// Why a scenario says nothing of the subject, if it starts none of the subject's programs. A
    /// pass by built-in components would be credited to the vendor.
    pub fn irrelevance(&self, needs: &Needs) -> Option<String> {
        let names: Vec<_> = self.subject.external_roles().map(|role| role.to_string()).collect();
        let is_relevant =
            names.is_empty() || self.subject.external_roles().any(|role| needs.starts(role));
        (!is_relevant).then(|| format!("it does not start the subject's {}", names.join(" or ")))
    }

    /// What this cluster cannot give a scenario, if there is anything.
    pub fn unmet_by_cluster(&self, needs: &Needs, cluster: &Access) -> Option<Unmet> {
        let (pace, cluster) = (self.pace(needs), ClusterOffer::new(&self.cluster, cluster));
        needs.unmet_by_cluster(&self.offer(pace, Some(&cluster)))
    }

    fn offer<'a>(&'a self, pace: Pace, cluster: Option<&'a ClusterOffer>) -> Offer<'a> {
        let Self { subject, provider, bmc, .. } = self;
        Offer { subject, provider: *provider, bmc: bmc.backend, pace, cluster }
    }
}

fn verdict_of(unmet: Unmet) -> Verdict {
    match unmet.party() {
        Party::Subject => Verdict::Unsupported(unmet.to_string()),
        Party::Harness | Party::Cluster => Verdict::Skipped(unmet.to_string()),
    }
}
