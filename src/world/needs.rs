//! What a scenario needs of its world and its subject, known before it starts.

use std::collections::BTreeSet;

use crate::{
    input::manifest::CRD,
    k8s::{hpa, hpa::TimeUnit, metrics::MetricsApi},
    record::Role,
    sim::bmc::Backend,
    subject::{FixedTimer, Provider, Setting},
};

#[derive(Clone, Debug, Default)]
pub struct Needs {
    /// A program that keeps wall time takes part, so the clock cannot be stepped.
    pub wall_clock: bool,
    /// The parts of the subject that it starts.
    pub roles: BTreeSet<Role>,
    /// It makes groups on the run's provider.
    pub any_provider: bool,
    /// The providers that it makes groups on, or asks about, by name.
    pub providers: BTreeSet<Provider>,
    /// The settings of its tables, with their lines.
    pub settings: Vec<(usize, Setting)>,
    /// The settings that its ClusterAutoscalers stand for.
    pub implied_settings: Vec<Setting>,
    /// The waits that it would run into, if the subject has them.
    pub fixed_timers: BTreeSet<FixedTimer>,
    pub hpa: bool,
    /// That of the times in its HPAs' `behavior`.
    pub hpa_time_unit: TimeUnit,
    /// Those that it needs beside the resource metrics.
    pub metrics_apis: BTreeSet<MetricsApi>,
    /// The bare-metal hosts that it asks for outright.
    pub hosts: u32,
    /// The first nodes of its groups. On bare metal they get hosts too.
    pub first_nodes: u32,
    pub is_on_bare_metal: bool,

    /// It asks what only Redfish can do.
    pub virtual_media: bool,
    pub webhooks: bool,
    /// It spoils the page of some kubelets, and not of the others.
    pub spoils_pages: bool,
    pub pods: bool,
    /// It tells an eviction from a deletion.
    pub evictions: bool,
    /// It applies a CRD.
    pub new_kinds: bool,
    /// An HPA of it asks for a feature that is off by default.
    pub alpha_hpa: bool,
    /// It signs certificates as the authority behind the API server's own.
    pub front_proxy_key: bool,
    /// It makes objects that would lie idle, because no controller of theirs runs.
    pub absent_controller: bool,
}

impl Needs {
    pub fn include(&mut self, other: &Self) {
        self.wall_clock |= other.wall_clock;
        self.roles.extend(&other.roles);
        self.any_provider |= other.any_provider;
        self.providers.extend(&other.providers);
        self.settings.extend(other.settings.clone());
        self.implied_settings.extend(other.implied_settings.clone());
        self.fixed_timers.extend(&other.fixed_timers);
        self.hpa |= other.hpa;
        self.hpa_time_unit = self.hpa_time_unit.with(other.hpa_time_unit);
        self.metrics_apis.extend(&other.metrics_apis);
        self.hosts = self.hosts.saturating_add(other.hosts);
        self.first_nodes = self.first_nodes.saturating_add(other.first_nodes);
        self.is_on_bare_metal |= other.is_on_bare_metal;

        self.virtual_media |= other.virtual_media;
        self.webhooks |= other.webhooks;
        self.spoils_pages |= other.spoils_pages;
        self.pods |= other.pods;
        self.evictions |= other.evictions;
        self.new_kinds |= other.new_kinds;
        self.alpha_hpa |= other.alpha_hpa;
        self.front_proxy_key |= other.front_proxy_key;
        self.absent_controller |= other.absent_controller;
    }

    /// For a step that makes, changes or asks about objects of this kind.
    pub fn include_kind(&mut self, kind: &str) {
        match kind {
            hpa::KIND => {
                (self.hpa, self.wall_clock) = (true, true);
                self.roles.insert(Role::Metrics);
            }
            // There is no telling when these kinds' controllers are done.
            "DaemonSet"
            | "ReplicationController"
            | "StatefulSet"
            | "Job"
            | "Namespace"
            | "Event" => self.wall_clock = true,
            "MachineSet" | "Machine" | "MachineAutoscaler" | "ClusterAutoscaler" => {
                _ = self.providers.insert(Provider::MachineApi)
            }
            CRD => self.new_kinds = true,
            "CronJob" | "ResourceQuota" => self.absent_controller = true,
            _ => {}
        }
    }

    pub fn include_hpa(&mut self, spec: &serde_json::Value) {
        self.include_kind(hpa::KIND);
        self.hpa_time_unit = self.hpa_time_unit.with(TimeUnit::of(spec));
        self.metrics_apis.extend(hpa::apis(spec));
        self.alpha_hpa |= hpa::is_alpha(spec);
    }

    pub fn include_api(&mut self, api: MetricsApi) {
        self.roles.insert(Role::Metrics);
        self.metrics_apis.insert(api);
    }

    /// For YAML that may hold a pod spec.
    pub fn include_pods_of(&mut self, body: &serde_json::Value) {
        self.pods |= body.to_string().contains("containers");
        if body.to_string().contains(crate::k8s::names::GPU_RESOURCE) {
            self.fixed_timers.insert(FixedTimer::GpuPodAge);
        }
    }

    pub fn include_cluster_autoscaler(&mut self, spec: &serde_json::Value) {
        self.roles.extend([Role::Operator, Role::Autoscaler]);
        self.providers.insert(Provider::MachineApi);
        self.implied_settings.extend(Setting::of_cluster_autoscaler(spec));
    }

    pub fn hosts_to_rack(&self) -> u32 {
        self.hosts.saturating_add(if self.is_on_bare_metal { self.first_nodes } else { 0 })
    }

    /// The provider that its autoscaler would use.
    pub fn provider(&self, of_run: Provider) -> Provider {
        self.providers.last().copied().filter(|_| !self.any_provider).unwrap_or(of_run)
    }

    /// Why the scenario cannot run whatever the options are, if it cannot.
    pub fn unsimulated(&self) -> Option<&'static str> {
        self.absent_controller
            .then_some("the cluster runs no controller for CronJobs or ResourceQuotas")
    }

    /// Why the scenario cannot run with these options, if it cannot.
    pub fn obstacle(&self, provider: Provider, bmc: Backend) -> Option<&'static str> {
        let other = self.providers.iter().find(|needed| self.any_provider && **needed != provider);
        match other {
            _ if self.unsimulated().is_some() => self.unsimulated(),
            _ if self.virtual_media && bmc == Backend::Vbmc => {
                Some("IPMI has no virtual media, and --bmc is vbmc")
            }
            Some(Provider::MachineApi) => {
                Some("it needs MachineSets; run it with --provider machine-api")
            }
            Some(_) => Some("it needs auto scaling groups; run it with --provider aws"),
            None => None,
        }
    }
}
