//! What a scenario needs of its world, known before it starts.

/// What `node groups:` makes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Provider {
    /// MachineSets of OpenShift's Machine API
    #[default]
    MachineApi,
    /// Auto scaling groups in the mock AWS
    Aws,
}

#[derive(Clone, Debug, Default)]
pub struct Needs {
    /// A program that keeps wall time takes part, so the clock cannot be stepped.
    pub wall_clock: bool,
    pub metrics: bool,
    /// It makes groups on the run's provider.
    pub any_provider: bool,
    pub machine_api: bool,
    pub aws: bool,
    /// It gives an HPA a `behavior`, whose times are wall seconds.
    pub hpa_behavior: bool,
    pub ipmi: bool,
}

impl Needs {
    pub fn include(&mut self, other: &Self) {
        self.wall_clock |= other.wall_clock;
        self.metrics |= other.metrics;
        self.any_provider |= other.any_provider;
        self.machine_api |= other.machine_api;
        self.aws |= other.aws;
        self.hpa_behavior |= other.hpa_behavior;
        self.ipmi |= other.ipmi;
    }

    /// For a step that makes, changes or asks about objects of this kind.
    pub fn include_kind(&mut self, kind: &str) {
        match kind {
            "HorizontalPodAutoscaler" => (self.wall_clock, self.metrics) = (true, true),
            // There is no telling when these kinds' controllers are done.
            "DaemonSet" | "StatefulSet" | "Job" | "Namespace" | "Event" => self.wall_clock = true,
            "MachineSet" | "Machine" | "MachineAutoscaler" | "ClusterAutoscaler" => {
                self.machine_api = true
            }
            _ => {}
        }
    }

    /// Why the scenario cannot run with these options, if it cannot.
    pub fn obstacle(&self, provider: Provider, time_scale: u32) -> Option<&'static str> {
        match provider {
            _ if self.ipmi => Some("the built-in BMC speaks Redfish only, not IPMI"),
            _ if self.hpa_behavior && time_scale > 1 => {
                Some("an HPA's behavior is in wall seconds; run it with --time-scale 1")
            }
            Provider::Aws if self.any_provider && self.machine_api => {
                Some("it needs MachineSets, and --provider is aws")
            }
            Provider::MachineApi if self.any_provider && self.aws => {
                Some("it needs auto scaling groups; run it with --provider aws")
            }
            _ => None,
        }
    }
}
