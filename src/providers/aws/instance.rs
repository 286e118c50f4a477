//! One EC2 instance of a group.

use std::sync::Arc;

use crate::{
    sim::{Hardware, Launch},
    time::Moment,
    wire::aws::Lifecycle,
};

/// An EC2 instance in a group.
#[derive(Clone)]
pub struct Instance {
    /// The instance's place in the account's order of launches, from 1.
    pub number: u32,
    pub id: String,
    /// The name of the instance's node.
    pub node: String,
    /// The instance's own type and zone, with the size that follows from them.
    pub hardware: Arc<Hardware>,
    pub is_spot: bool,
    /// The version of the group's launch template or configuration that it was launched from.
    pub version: u32,
    pub launch: Launch,
    pub launched: Moment,
    pub state: Lifecycle,
    /// When the instance entered its state, or when its hook last got a heartbeat.
    pub since: Moment,
    /// Whether the instance has a node, which goes when it does.
    pub has_joined: bool,
    /// Whether it is protected from scale-in. That counts only while it is `InService`.
    pub is_protected: bool,
    /// When its server fails or has failed, if it does.
    pub fails_at: Option<Moment>,
    /// Whether Auto Scaling has noticed that its server has failed or gone.
    pub is_unhealthy: bool,
    /// When EC2 takes a spot instance back, once it has given notice.
    pub reclaimed_at: Option<Moment>,
}

impl Instance {
    /// An on-demand instance that is launched at `now`.
    pub fn new(number: u32, hardware: Hardware, launch: Launch, now: Moment) -> Self {
        Self {
            number,
            id: format!("i-{number:017x}"),
            node: node_name(number),
            hardware: Arc::new(hardware),
            is_spot: false,
            version: 1,
            launch,
            launched: now,
            state: Lifecycle::Pending,
            since: now,
            has_joined: false,
            is_protected: false,
            fails_at: launch.time_to_failure().map(|time| now + time),
            is_unhealthy: false,
            reclaimed_at: None,
        }
    }

    pub fn provider_id(&self) -> String {
        format!("aws:///{}/{}", self.hardware.aws_zone(), self.id)
    }

    pub fn has_failed(&self, now: Moment) -> bool {
        self.fails_at.is_some_and(|moment| moment <= now)
    }

    /// The instance's health, as Auto Scaling has it.
    pub fn health(&self) -> &'static str {
        if self.is_unhealthy { "Unhealthy" } else { "Healthy" }
    }
}

/// The name of the node of the instance with this number.
pub fn node_name(number: u32) -> String {
    let [_, a, b, c] = number.to_be_bytes();
    format!("ip-10-{a}-{b}-{c}.ec2.internal")
}
