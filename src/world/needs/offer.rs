//! Comparing what a scenario requires with what a run offers.

use std::mem::discriminant;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::{Needs, Party, Requirement, Unmet};
use crate::{
    cluster::ClusterOffer,
    k8s::{metrics::MetricsApi, object::selects},
    providers::Provider,
    record::Role,
    sim::bmc::Backend,
    subject::{Setting, Subject, Treatment, capability_applies},
    time::Pace,
};

/// The settings that limit the whole cluster, and so would count its real nodes.
const CLUSTER_WIDE_LIMITS: [&str; 4] =
    ["max-nodes-total", "cores-total", "memory-total", "max-total-unready-percentage"];

/// What a run can give a scenario.
#[derive(Clone, Copy)]
pub struct Offer<'a> {
    pub subject: &'a Subject,
    /// The provider that `--provider` names.
    pub provider: Provider,
    /// What serves the hosts' BMCs.
    pub bmc: Backend,
    /// The clock that the scenario would run on.
    pub pace: Pace,
    /// What the cluster offers. `None` before a cluster has started, which counts as everything.
    pub cluster: Option<&'a ClusterOffer>,
}

impl Needs {
    /// The foremost reason why a scenario with these needs cannot run, if there is any.
    pub fn unmet(&self, offer: &Offer<'_>) -> Option<Unmet> {
        foremost(self.all_unmet(offer))
    }

    /// Like [`Self::unmet`], but only for what the cluster lacks.
    pub fn unmet_by_cluster(&self, offer: &Offer<'_>) -> Option<Unmet> {
        let mut unmet = self.all_unmet(offer);
        unmet.retain(|it| it.party() == Party::Cluster);
        foremost(unmet)
    }

    /// A requirement that no run can meet, whatever its options are.
    pub fn never_met(&self) -> Option<Unmet> {
        self.requirements.iter().find_map(never_met)
    }

    fn all_unmet(&self, offer: &Offer<'_>) -> Vec<Unmet> {
        let provider = self.provider(offer.provider);
        let mut comparison = Comparison { needs: self, offer, provider, unmet: Vec::new() };
        self.requirements.iter().for_each(|requirement| comparison.check(requirement));
        comparison.unmet
    }
}

/// Picks the reason whose variant comes first in [`Unmet`]. Among reasons of one variant, it picks
/// the one that the scenario states first.
fn foremost(unmet: Vec<Unmet>) -> Option<Unmet> {
    unmet.into_iter().reduce(|best, next| {
        if next < best && discriminant(&next) != discriminant(&best) { next } else { best }
    })
}

fn never_met(requirement: &Requirement) -> Option<Unmet> {
    match requirement {
        Requirement::UnsimulatedField { line, kind, field } => {
            Some(Unmet::UnsimulatedField { line: *line, kind: kind.clone(), field: field.clone() })
        }
        _ => None,
    }
}

/// One scenario's needs beside one offer, and what has been found unmet so far.
struct Comparison<'a> {
    needs: &'a Needs,
    offer: &'a Offer<'a>,
    /// The provider that the scenario's autoscaler would use.
    provider: Provider,
    unmet: Vec<Unmet>,
}

impl Comparison<'_> {
    /// Notes why the requirement is unmet, if it is. The match has no wildcard, so a new
    /// requirement does not compile until it has a rule.
    fn check(&mut self, requirement: &Requirement) {
        let Offer { subject, bmc, pace, cluster, .. } = *self.offer;
        let time_scale = pace.scale();
        let cluster_lacks = |has: fn(&ClusterOffer) -> bool| cluster.is_some_and(|it| !has(it));
        match requirement {
            Requirement::Role(Role::Autoscaler) => {
                let provider = self.provider;
                if !subject.has_provider(provider) {
                    // Another `--provider` helps only a scenario whose steps name none.
                    let own = subject.providers().filter(|_| self.needs.providers().is_empty());
                    self.unmet
                        .push(Unmet::UnsupportedProvider { provider, instead: own.collect() });
                }
                if subject.is_deployed(Role::Autoscaler) && provider.is_served_by_harness {
                    self.check_reach();
                }
            }
            Requirement::Role(Role::Metrics) => {
                self.check_metrics_api(MetricsApi::Resource);
                self.check_reach();
            }
            Requirement::Capability(capability) => self.check_capability(capability),
            Requirement::MetricsApi(api) => self.check_metrics_api(*api),
            Requirement::Gateway(role) => {
                self.note_if(subject.is_deployed(*role), Unmet::Gateway(*role))
            }
            Requirement::Webhooks => {
                self.note_if(!subject.has_webhooks(), Unmet::Webhooks);
                self.check_reach();
            }
            Requirement::Setting { setting, .. } => {
                self.check_setting(setting);
                self.check_total(setting);
            }
            Requirement::ImpliedSetting(setting) => {
                // A vendor's operator passes a ClusterAutoscaler to its autoscaler in its own way.
                if !subject.is_external(Role::Operator) {
                    self.check_setting(setting);
                }
                if self.needs.has(&Requirement::Pods) {
                    self.check_total(setting);
                }
            }
            Requirement::DefaultTimer(name) => self.check_timer(name),
            Requirement::FixedTimer(timer) => {
                let owner =
                    Provider::find(|it| it.fixed_timers.contains(&timer.to_string().as_str()));
                let applies = owner.is_none_or(|owner| owner == self.provider);
                let is_in_the_way = applies && time_scale > 1 && subject.has_fixed_timer(*timer);
                self.note_if(is_in_the_way, Unmet::FixedTimer(*timer));
            }
            Requirement::ScrapePerKubelet => self.note_if(
                subject.needs_prometheus() && pace != Pace::Stepped,
                Unmet::ScrapePerKubelet,
            ),
            Requirement::Provider(named) if *named == self.offer.provider => {}
            Requirement::Provider(named) => {
                let needs_crds = !named.crds_beside(&subject.manifests).is_empty();
                self.note_if(
                    self.needs.has(&Requirement::RunProvider)
                        || (needs_crds && cluster_lacks(|it| it.can_restart_controllers)),
                    Unmet::OtherProvider(*named),
                );
            }
            Requirement::Machines => self
                .note_if(!self.provider.has_machines(), Unmet::OtherProvider(Provider::default())),
            Requirement::VirtualMedia => {
                self.note_if(!bmc.has_virtual_media(), Unmet::VirtualMedia)
            }
            Requirement::Kubernetes(since) => {
                if let Some(actual) = cluster.map(|cluster| cluster.version) {
                    self.note_if(
                        actual < Some(*since),
                        Unmet::Kubernetes { since: *since, actual },
                    );
                }
            }
            Requirement::NoRealNodes { counter, selector } => self.check_count(counter, selector),
            Requirement::MarkedEvictions => {
                self.note_if(cluster_lacks(|it| it.marks_evictions), Unmet::MarkedEvictions)
            }
            Requirement::FrontProxyKey => {
                self.note_if(cluster_lacks(|it| it.shares_front_proxy_key), Unmet::FrontProxyKey)
            }
            Requirement::NewKinds => {
                self.note_if(cluster_lacks(|it| it.can_restart_controllers), Unmet::NewKinds)
            }
            Requirement::AlphaHpa => {
                self.note_if(cluster_lacks(|it| it.has_alpha_hpa), Unmet::AlphaHpa)
            }
            Requirement::HpaController => self.note_if(
                time_scale > 1 && cluster_lacks(|it| it.can_speed_up_hpa),
                Unmet::RealTimeHpaController,
            ),
            Requirement::RealTime(what) => self.note_if(time_scale > 1, Unmet::RealTime(what)),
            Requirement::UnsimulatedField { .. } => self.unmet.extend(never_met(requirement)),
            // Every run can meet these. They decide how the world is set up, or qualify a rule
            // above.
            Requirement::Role(Role::Operator)
            | Requirement::RunProvider
            | Requirement::BareMetal
            | Requirement::Pods
            | Requirement::ObjectOf(_)
            | Requirement::HpaTimes(_)
            | Requirement::Stake(_)
            | Requirement::OwnCode => {}
        }
    }

    fn note_if(&mut self, is_unmet: bool, unmet: Unmet) {
        if is_unmet {
            self.unmet.push(unmet);
        }
    }

    fn check_capability(&mut self, capability: &str) {
        let is_claimed = self.offer.subject.has_capability(capability);
        self.note_if(!is_claimed, Unmet::Capability(capability.to_owned()));
        let (name, provider) = (capability.to_owned(), self.provider);
        self.note_if(
            !capability_applies(capability, provider),
            Unmet::Inapplicable { name, provider },
        );
    }

    fn check_metrics_api(&mut self, api: MetricsApi) {
        if let Some(capability) = api.capability() {
            self.check_capability(capability);
        }
        let is_taken = self.offer.cluster.is_some_and(|it| it.own_metrics_apis.contains(&api));
        self.note_if(is_taken, Unmet::TakenMetricsApi(api));
    }

    /// Checks that the cluster can reach the harness's servers on this machine.
    fn check_reach(&mut self) {
        self.note_if(self.offer.cluster.is_some_and(|it| !it.reaches_host), Unmet::HostOutOfReach);
    }

    fn check_setting(&mut self, setting: &Setting) {
        let (subject, Setting { name, value }) = (self.offer.subject, setting.clone());
        match subject.treatment(setting, self.provider, |kind| self.needs.makes_kind(kind)) {
            Treatment::Ignored => {}
            Treatment::Unsupported if subject.is_external(Role::Autoscaler) => {
                self.unmet.push(match subject.fixed_value(&name) {
                    Some(fixed) => Unmet::FixedSetting { name, fixed: fixed.to_owned() },
                    None => Unmet::Setting { name },
                })
            }
            Treatment::Unsupported => self.unmet.push(Unmet::BuiltInSetting { name, value }),
            Treatment::Applied => {
                let owner = Provider::find(|it| it.settings.contains(&name.as_str()));
                if let Some(provider) = owner.filter(|owner| *owner != self.provider) {
                    self.unmet.push(Unmet::SettingOfOtherProvider { name: name.clone(), provider });
                }
                if setting.is_timer() {
                    self.check_timer(&name);
                }
            }
        }
    }

    /// Checks that the subject can shorten this timer, if the clock is sped up.
    fn check_timer(&mut self, name: &str) {
        let is_shortened =
            self.offer.subject.can_shorten(name) || self.provider.object_settings.contains(&name);
        let is_too_slow = self.offer.pace.scale() > 1 && !is_shortened;
        self.note_if(is_too_slow, Unmet::Timer(name.to_owned()));
    }

    /// Checks that the setting is no cluster-wide limit that would count real nodes.
    fn check_total(&mut self, Setting { name, .. }: &Setting) {
        if CLUSTER_WIDE_LIMITS.contains(&name.as_str()) {
            self.check_count(name, &LabelSelector::default());
        }
    }

    fn check_count(&mut self, counter: &str, selector: &LabelSelector) {
        let mut real_nodes = self.offer.cluster.into_iter().flat_map(|it| &it.real_nodes);
        let is_counted = real_nodes.any(|labels| selects(selector, labels));
        self.note_if(is_counted, Unmet::RealNodes { counter: counter.to_owned() });
    }
}
