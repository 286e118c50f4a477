//! The providers that are at work in one scenario.

use std::{
    any::Any,
    collections::{BTreeMap, BTreeSet},
    io,
    net::Ipv4Addr,
    sync::Arc,
};

use kube::core::{ApiResource, GroupVersionKind};
use serde_json::Value;

use crate::{
    providers::{ClientSettings, NodeProvider, Provider},
    sim::{Context, SimulatorError, Simulators},
};

/// The providers of one scenario. One that has CRDs of its own runs only if the scenario uses it,
/// and every other always does.
#[derive(Clone)]
pub struct Providers(Arc<BTreeMap<Provider, Box<dyn NodeProvider>>>);

impl Providers {
    /// The cluster must serve the CRDs of the providers that are `in_use`.
    pub async fn start(
        context: &Context,
        simulators: &Simulators,
        in_use: &BTreeSet<Provider>,
    ) -> Result<Self, SimulatorError> {
        let mut running = BTreeMap::new();
        for provider in Provider::ALL {
            if in_use.contains(&provider) || (provider.crds)().is_empty() {
                running.insert(provider, (provider.start)(context, simulators).await?);
            }
        }
        Ok(Self(Arc::new(running)))
    }

    /// A provider that the scenario's steps name, or the run's own.
    pub fn get(&self, provider: Provider) -> &dyn NodeProvider {
        &**self.0.get(&provider).expect("a step requires each provider that it uses")
    }

    /// One provider as its own type, for the steps that only it has.
    pub fn downcast<P: NodeProvider>(&self) -> &P {
        let found = self.0.values().find_map(|provider| (&**provider as &dyn Any).downcast_ref());
        found.expect("a step requires each provider that it uses")
    }

    /// The kinds that the providers' own CRDs define, each in the version that is stored.
    pub fn own_kinds(&self) -> Vec<ApiResource> {
        self.0
            .keys()
            .flat_map(|provider| (provider.crds)())
            .filter_map(|crd| stored_kind(&crd["spec"]))
            .collect()
    }

    /// How a program on this machine finds the APIs of these providers.
    pub fn local_settings(&self, providers: impl IntoIterator<Item = Provider>) -> ClientSettings {
        let mut settings = ClientSettings::default();
        for provider in providers.into_iter().filter_map(|provider| self.0.get(&provider)) {
            let address = provider.port().map(|port| (Ipv4Addr::LOCALHOST, port).into());
            settings.extend(provider.client_settings(address));
        }
        settings
    }

    /// Opens every provider's API to the cluster, and says how a pod finds them.
    pub async fn expose(&self, context: &Context) -> io::Result<ClientSettings> {
        let mut settings = ClientSettings::default();
        for provider in self.0.values() {
            let address = match provider.port() {
                Some(port) => Some(context.expose(port).await?),
                None => None,
            };
            settings.extend(provider.client_settings(address));
        }
        Ok(settings)
    }
}

fn stored_kind(spec: &Value) -> Option<ApiResource> {
    let version = spec["versions"].as_array()?.iter().find(|it| it["storage"] == true)?;
    let kind = GroupVersionKind::gvk(
        spec["group"].as_str()?,
        version["name"].as_str()?,
        spec["names"]["kind"].as_str()?,
    );
    Some(ApiResource::from_gvk_with_plural(&kind, spec["names"]["plural"].as_str()?))
}
