//! Compact forms of ResourceClaims and DeviceClasses, with their selectors parsed.

use k8s_openapi::api::resource::v1::{
    DeviceClaim, DeviceClass, DeviceRequest, DeviceSelector, ResourceClaim,
};
use kube::{Resource, api::ObjectMeta};

use super::{cel, inventory::DeviceId};
use crate::{
    builtin::autoscaler::fit::selector::NodeSelector,
    k8s::{object::Object, reflector::identity},
};

fn selectors(all: Option<&Vec<DeviceSelector>>) -> Vec<cel::DeviceSelector> {
    let expressions = all.into_iter().flatten().filter_map(|own| own.cel.as_ref());
    expressions.map(|own| cel::DeviceSelector::new(&own.expression)).collect()
}

#[derive(Debug, Resource)]
#[resource(inherit = DeviceClass)]
pub struct ClassInfo {
    metadata: ObjectMeta,
    pub(super) selectors: Vec<cel::DeviceSelector>,
}

impl ClassInfo {
    pub fn new(DeviceClass { metadata, spec }: DeviceClass) -> Self {
        Self { metadata: identity(metadata), selectors: selectors(spec.selectors.as_ref()) }
    }
}

#[derive(Debug, Resource)]
#[resource(inherit = ResourceClaim)]
pub struct ClaimInfo {
    metadata: ObjectMeta,
    pub(super) is_terminating: bool,
    /// What the claim asks for, or the part of it that is not implemented.
    pub(super) wish: Result<Wish, &'static str>,
    pub(super) grant: Option<Grant>,
}

#[derive(Debug)]
pub struct Wish {
    /// The alternatives of each request, best first.
    pub requests: Vec<Vec<Request>>,
    /// The `matchAttribute` of each constraint.
    pub matched_attributes: Vec<String>,
}

/// An exact request, or one alternative of `firstAvailable`.
#[derive(Debug)]
pub struct Request {
    pub class: String,
    pub selectors: Vec<cel::DeviceSelector>,
    /// The number of devices. `None` asks for all that match.
    pub count: Option<usize>,
    /// Whether the request has admin access, which neither needs nor holds a free device.
    pub is_admin: bool,
    /// The indices of the constraints that apply.
    pub constraints: Vec<usize>,
}

/// The allocation that a claim has in the real cluster.
#[derive(Debug)]
pub struct Grant {
    held: Vec<DeviceId>,
    /// The nodes on which the claim can be used. `None` allows any node.
    pub nodes: Option<NodeSelector>,
}

impl ClaimInfo {
    pub fn new(claim: ResourceClaim) -> Self {
        let is_terminating = claim.is_deleting();
        let grant = claim.status.and_then(|status| status.allocation).map(|allocation| {
            let results = allocation.devices.and_then(|all| all.results).into_iter().flatten();
            let held = results.filter(|it| it.admin_access != Some(true));
            let held =
                held.map(|it| DeviceId { driver: it.driver, pool: it.pool, name: it.device });
            let nodes = allocation.node_selector.as_ref().map(NodeSelector::new);
            Grant { held: held.collect(), nodes }
        });
        let wish = Wish::new(&claim.spec.devices.unwrap_or_default());
        Self { metadata: identity(claim.metadata), is_terminating, wish, grant }
    }

    /// The devices that no other claim can have.
    pub(super) fn held(&self) -> impl Iterator<Item = &DeviceId> {
        self.grant.iter().flat_map(|grant| &grant.held)
    }
}

impl Wish {
    fn new(claim: &DeviceClaim) -> Result<Self, &'static str> {
        let attributes = claim.constraints.iter().flatten().map(|it| it.match_attribute.clone());
        let matched_attributes =
            attributes.collect::<Option<_>>().ok_or("a constraint other than matchAttribute")?;
        let requests = claim.requests.iter().flatten().map(|request| alternatives(request, claim));
        Ok(Self { requests: requests.collect::<Result<_, _>>()?, matched_attributes })
    }
}

fn alternatives(
    request: &DeviceRequest,
    claim: &DeviceClaim,
) -> Result<Vec<Request>, &'static str> {
    let constraints = |full_name: &String| {
        let all = claim.constraints.iter().flatten().enumerate();
        let own = all.filter(|(_, constraint)| {
            let names = constraint.requests.as_deref().unwrap_or_default();
            names.is_empty() || names.contains(&request.name) || names.contains(full_name)
        });
        own.map(|(index, _)| index).collect()
    };
    // The API has one type for an exact request and another, with the same fields, for an alternative.
    macro_rules! convert {
        ($own:expr, $name:expr, $is_admin:expr) => {
            match $own.capacity {
                Some(_) => Err("a request for a share of a device"),
                None => Ok(Request {
                    class: $own.device_class_name.clone(),
                    selectors: selectors($own.selectors.as_ref()),
                    count: ($own.allocation_mode.as_deref() != Some("All"))
                        .then(|| $own.count.unwrap_or(1).unsigned_abs() as usize),
                    is_admin: $is_admin,
                    constraints: constraints($name),
                }),
            }
        };
    }
    let exact = request.exactly.iter();
    let exact = exact.map(|own| convert!(own, &request.name, own.admin_access == Some(true)));
    let listed = request.first_available.iter().flatten();
    let listed = listed.map(|own| convert!(own, &format!("{}/{}", request.name, own.name), false));
    exact.chain(listed).collect()
}
