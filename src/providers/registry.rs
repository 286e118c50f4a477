//! The list of providers, and the running providers of one scenario.

use std::{any::Any, fmt, io, net::Ipv4Addr, ops::Deref, sync::Arc};

use crate::{
    providers::{ClientSettings, Descriptor, NodeProvider, aws, externalgrpc, machine_api},
    sim::{Context, SimulatorError, Simulators},
};

/// One of the registered providers. It dereferences to its [`Descriptor`].
#[derive(Clone, Copy)]
pub struct Provider(pub(super) &'static Descriptor);

impl Provider {
    /// The registry. The first entry is the default.
    pub const ALL: [Self; 3] = [machine_api::PROVIDER, aws::PROVIDER, externalgrpc::PROVIDER];

    pub fn named(name: &str) -> Option<Self> {
        Self::find(|provider| provider.name == name)
    }

    /// The provider without which objects of this kind mean nothing, if there is one.
    pub fn of_kind(kind: &str) -> Option<Self> {
        Self::find(|provider| provider.kinds.contains(&kind))
    }

    /// The provider whose groups the operator manages, and that the operator's autoscaler runs for.
    pub fn of_operator() -> Self {
        Self::find(|provider| provider.operator_bounds.is_some()).unwrap_or_default()
    }

    /// The first provider whose descriptor satisfies `is_wanted`.
    pub fn find(is_wanted: impl Fn(&Descriptor) -> bool) -> Option<Self> {
        Self::ALL.into_iter().find(|provider| is_wanted(provider))
    }

    fn position(self) -> usize {
        Self::ALL.iter().position(|other| *other == self).expect("every provider is registered")
    }
}

impl Deref for Provider {
    type Target = Descriptor;

    fn deref(&self) -> &Descriptor {
        self.0
    }
}

impl Default for Provider {
    fn default() -> Self {
        Self::ALL[0]
    }
}

impl PartialEq for Provider {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Provider {}

impl PartialOrd for Provider {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Provider {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.position().cmp(&other.position())
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl clap::ValueEnum for Provider {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<clap::builder::PossibleValue> {
        Some(clap::builder::PossibleValue::new(self.0.name).help(self.0.help))
    }
}

impl<'de> serde::Deserialize<'de> for Provider {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Self::named(&name).ok_or_else(|| {
            let known = Self::ALL.map(|provider| provider.0.name).join(", ");
            serde::de::Error::custom(format!("unknown value `{name}`, expected one of {known}"))
        })
    }
}

/// Every provider, started for one scenario, in the order of the registry.
#[derive(Clone)]
pub struct Providers(Arc<[Box<dyn NodeProvider>]>);

impl Providers {
    pub async fn start(context: &Context, simulators: &Simulators) -> Result<Self, SimulatorError> {
        let mut running = Vec::new();
        for provider in Provider::ALL {
            running.push((provider.start)(context, simulators).await?);
        }
        Ok(Self(running.into()))
    }

    pub fn get(&self, provider: Provider) -> &dyn NodeProvider {
        &*self.0[provider.position()]
    }

    /// One provider as its own type, for the steps that only it has.
    pub fn downcast<P: NodeProvider>(&self) -> &P {
        let found = self.0.iter().find_map(|provider| (&**provider as &dyn Any).downcast_ref());
        found.expect("every provider is registered")
    }

    /// How a program on this machine finds the APIs of these providers.
    pub fn local_settings(&self, providers: impl IntoIterator<Item = Provider>) -> ClientSettings {
        let mut settings = ClientSettings::default();
        for provider in providers.into_iter().map(|provider| self.get(provider)) {
            if let Some(port) = provider.port() {
                settings.extend(provider.client_settings((Ipv4Addr::LOCALHOST, port).into()));
            }
        }
        settings
    }

    /// Opens every provider's API to the cluster, and says how a pod finds them.
    pub async fn expose(&self, context: &Context) -> io::Result<ClientSettings> {
        let mut settings = ClientSettings::default();
        for provider in self.0.iter() {
            if let Some(port) = provider.port() {
                settings.extend(provider.client_settings(context.expose(port).await?));
            }
        }
        Ok(settings)
    }
}
