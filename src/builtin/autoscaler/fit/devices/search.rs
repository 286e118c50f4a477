//! Picks devices for claims by backtracking, as the scheduler's allocator does.

use super::{ClaimInfo, Devices, claim::Request, inventory::Device};
use crate::{builtin::autoscaler::fit::FilterFailure, k8s::object::Object};

/// The most devices that the API lets one claim have.
const MAX_DEVICES: usize = 32;
/// The most picks to try for one pod on one node. The scheduler gives up too, after a time.
const MAX_STEPS: usize = 100_000;

/// A device that the node can use.
pub struct Offer<'a> {
    pub device: &'a Device,
    pub is_free: bool,
}

/// The choice of one device. The numbers are indices into the claims and the offers.
pub struct Pick<'a> {
    pub claim: usize,
    pub offer: usize,
    pub is_admin: bool,
    constraints: &'a [usize],
}

/// One request of a claim.
struct Need<'a> {
    claim: usize,
    matched_attributes: &'a [String],
    alternatives: Vec<Alternative<'a>>,
}

/// One way to meet a need.
struct Alternative<'a> {
    request: &'a Request,
    /// The offers that the selectors accept, up to the first that cannot be judged.
    accepted: Vec<usize>,
    /// Why that offer cannot be judged. As in the scheduler, it matters only if the search gets there.
    obstacle: Option<String>,
}

struct Search<'a, 'o> {
    offers: &'o [Offer<'o>],
    picks: Vec<Pick<'a>>,
    steps: usize,
}

/// Picks offers that satisfy all of the claims together.
pub fn pick<'a>(
    devices: &Devices,
    claims: &[&'a ClaimInfo],
    offers: &[Offer<'_>],
) -> Result<Vec<Pick<'a>>, FilterFailure> {
    let mut needs = Vec::new();
    for (claim, info) in claims.iter().enumerate() {
        let wish = info.wish.as_ref().map_err(|what| {
            FilterFailure::Undecided(format!(
                "claim {} has {what}, which is not implemented",
                info.key()
            ))
        })?;
        for alternatives in &wish.requests {
            let alternatives =
                alternatives.iter().map(|own| Alternative::new(devices, own, offers));
            let alternatives = alternatives.collect::<Result<_, _>>()?;
            needs.push(Need { claim, matched_attributes: &wish.matched_attributes, alternatives });
        }
    }
    let mut search = Search { offers, picks: Vec::new(), steps: 0 };
    match search.satisfy(&needs).map_err(FilterFailure::Undecided)? {
        true => Ok(search.picks),
        false => Err(FilterFailure::NoDevices),
    }
}

impl<'a> Alternative<'a> {
    /// Tries the selectors of the request and its class on the offers. A device that is taken
    /// matters only to a request for all devices or for admin access.
    fn new(
        devices: &Devices,
        request: &'a Request,
        offers: &[Offer<'_>],
    ) -> Result<Self, FilterFailure> {
        let class = devices.classes.get(&request.class);
        let class =
            class.ok_or_else(|| FilterFailure::MissingDeviceClass(request.class.clone()))?;
        let selects = |device: &Device| {
            let selectors = class.selectors.iter().chain(&request.selectors);
            let mut verdicts = selectors.map(|own| own.selects(&device.variable));
            match verdicts.find(|verdict| !matches!(verdict, Ok(true))) {
                Some(verdict) => verdict.map_err(|error| error.to_string()),
                None if device.is_unmodelled => Err(format!(
                    "a device of {} has taints, partitions or shares, which are not implemented",
                    device.id.driver
                )),
                None => Ok(true),
            }
        };
        let (mut accepted, wants_all) = (Vec::new(), request.count.is_none());
        let open = offers.iter().enumerate();
        for (index, offer) in open.filter(|(_, it)| it.is_free || request.is_admin || wants_all) {
            match selects(offer.device) {
                Ok(is_selected) => accepted.extend(is_selected.then_some(index)),
                Err(why) if wants_all => return Err(FilterFailure::Undecided(why)),
                Err(why) => return Ok(Self { request, accepted, obstacle: Some(why) }),
            }
        }
        Ok(Self { request, accepted, obstacle: None })
    }
}

impl<'a> Search<'a, '_> {
    /// Whether the needs can be met. The error says why that cannot be decided.
    fn satisfy(&mut self, needs: &[Need<'a>]) -> Result<bool, String> {
        let Some(need) = needs.first() else { return Ok(true) };
        let earlier = self.picks.iter().filter(|pick| pick.claim == need.claim).count();
        for Alternative { request, accepted, obstacle } in &need.alternatives {
            let count = request.count.unwrap_or(accepted.len());
            if count > 0
                && earlier + count <= MAX_DEVICES
                && self.take(needs, request, accepted, count)?
            {
                return Ok(true);
            }
            if let Some(why) = obstacle {
                return Err(why.clone());
            }
        }
        Ok(false)
    }

    /// Takes `count` of the `accepted` offers for the first need, and then satisfies the others.
    fn take(
        &mut self,
        needs: &[Need<'a>],
        request: &'a Request,
        accepted: &[usize],
        count: usize,
    ) -> Result<bool, String> {
        if count == 0 {
            return self.satisfy(&needs[1..]);
        }
        let mut left = accepted.to_vec();
        left.retain(|offer| self.allows(&needs[0], request, *offer));
        for place in 0..(left.len() + 1).saturating_sub(count) {
            if self.steps >= MAX_STEPS {
                return Err("the claims allow too many combinations".to_owned());
            }
            self.steps += 1;
            let (is_admin, constraints) = (request.is_admin, &request.constraints);
            self.picks.push(Pick {
                claim: needs[0].claim,
                offer: left[place],
                is_admin,
                constraints,
            });
            if self.take(needs, request, &left[place + 1..], count - 1)? {
                return Ok(true);
            }
            self.picks.pop();
        }
        Ok(false)
    }

    /// Whether the request can have the offer beside the picks so far.
    fn allows(&self, need: &Need<'_>, request: &Request, offer: usize) -> bool {
        let clashes = |pick: &Pick<'_>| {
            pick.offer == offer && (pick.claim == need.claim || !request.is_admin)
        };
        let agrees = |constraint: &usize| {
            let name = &need.matched_attributes[*constraint];
            let value = |offer: usize| self.offers[offer].device.attribute(name);
            let mut bound = self.picks.iter();
            let bound =
                bound.find(|it| it.claim == need.claim && it.constraints.contains(constraint));
            value(offer).is_some() && bound.is_none_or(|pick| value(pick.offer) == value(offer))
        };
        (self.offers[offer].is_free || request.is_admin)
            && !self.picks.iter().any(clashes)
            && request.constraints.iter().all(agrees)
    }
}
