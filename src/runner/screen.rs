//! The verdict of a scenario that cannot run with this subject or these options.

use super::{Config, Verdict};
use crate::{
    record::Role,
    subject::{FixedTimer, Provider, Setting, Treatment},
    suite::Scenario,
};

impl Config {
    pub(super) fn screen(&self, scenario: &Scenario) -> Option<Verdict> {
        self.irrelevance(scenario)
            .map(Verdict::Skipped)
            .or_else(|| self.lack(scenario).map(Verdict::Unsupported))
            .or_else(|| self.obstacle(scenario).map(Verdict::Skipped))
    }

    /// A pass by built-in components alone would be credited to the vendor.
    pub(super) fn irrelevance(&self, scenario: &Scenario) -> Option<String> {
        let roles: Vec<_> = self.subject.external_roles().collect();
        let names: Vec<_> = roles.iter().map(ToString::to_string).collect();
        let is_relevant =
            roles.is_empty() || roles.iter().any(|role| scenario.needs.roles.contains(role));
        (!is_relevant).then(|| format!("it does not start the subject's {}", names.join(" or ")))
    }

    fn lack(&self, scenario: &Scenario) -> Option<String> {
        let (subject, needs) = (&self.subject, &scenario.needs);
        let of_apis = needs.metrics_apis.iter().filter_map(|api| api.capability());
        if let Some(capability) = scenario
            .tagged("requires")
            .chain(of_apis.map(|name| -> &str { name }))
            .find(|capability| !subject.has_capability(capability))
        {
            return Some(format!("the subject does not claim the capability {capability}"));
        }
        if needs.webhooks && !subject.has_webhooks() {
            return Some(
                "the subject's operator has no `webhooks`, or runs in the cluster".to_owned(),
            );
        }
        let provider = needs.provider(self.provider);
        if needs.roles.contains(&Role::Autoscaler) && !subject.has_provider(provider) {
            return Some(format!("the subject does not support the provider {provider}"));
        }
        let lacking = self.settings(scenario, Treatment::Lacking).next()?;
        Some(match subject.is_external(Role::Autoscaler) {
            true => format!("the subject has no setting {}", lacking.name),
            false => format!(
                "the built-in autoscaler does not implement the setting {}={}",
                lacking.name, lacking.value
            ),
        })
    }

    fn obstacle(&self, scenario: &Scenario) -> Option<String> {
        if scenario.needs.spoils_pages && self.subject.needs_prometheus() {
            return Some(
                "Prometheus scrapes all kubelets as one target, so it would see no more than a gap"
                    .to_owned(),
            );
        }
        if let Some(reason) = scenario.unsimulated_field() {
            return Some(reason);
        }
        let is_on_aws = scenario.needs.provider(self.provider) == Provider::Aws;
        if !is_on_aws && self.settings(scenario, Treatment::Heeded).any(|it| it.name == "nodes") {
            return Some(
                "the setting nodes names auto scaling groups; run it with --provider aws"
                    .to_owned(),
            );
        }
        let set = self
            .settings(scenario, Treatment::Heeded)
            .filter(|setting| setting.is_timer())
            .map(|setting| setting.name.as_str());
        let unscaled =
            set.chain(scenario.default_timers()).find(|timer| !self.subject.can_shorten(timer));
        let met = scenario
            .needs
            .fixed_timers
            .iter()
            .filter(|timer| is_on_aws || **timer != FixedTimer::AwsRefresh);
        let flagless = met.copied().find(|timer| self.subject.has_fixed_timer(*timer));
        let fixed = unscaled
            .map(str::to_owned)
            .or(flagless.map(|timer| timer.to_string()))
            .filter(|_| self.time_scale_for(&scenario.needs) > 1);
        let fixed = fixed.map(|timer| {
            format!("the subject cannot shorten its timer {timer}; run it with --time-scale 1")
        });
        scenario.needs.obstacle(self.provider, self.bmc.backend).map(str::to_owned).or(fixed)
    }

    /// The scenario's settings that get this treatment from the subject. A vendor's operator has
    /// its own way to tell its autoscaler of a ClusterAutoscaler.
    fn settings<'a>(
        &'a self,
        scenario: &'a Scenario,
        treatment: Treatment,
    ) -> impl Iterator<Item = &'a Setting> {
        let needs = &scenario.needs;
        let implied = if self.subject.is_external(Role::Operator) {
            &[]
        } else {
            &needs.implied_settings[..]
        };
        let provider = needs.provider(self.provider);
        needs.settings.iter().map(|(_, setting)| setting).chain(implied).filter(move |setting| {
            self.subject.treatment(setting, provider, |kind| scenario.makes_kind(kind)) == treatment
        })
    }
}
