//! Which state follows which, as in Metal3's operator.

use std::time::Duration;

use super::HostBehaviour;
use crate::k8s::{
    crds::metal::{BareMetalHost, ErrorType, HostState, HostState::*},
    object::Object,
};

const DEPROVISIONING_TIME: Duration = Duration::from_secs(60);
/// The most times that the back-off after a failure doubles.
const MAX_DOUBLINGS: u32 = 9;
/// The number of failures beyond which a deleted host is let go without cleaning up its server.
pub const FAILURES_BEFORE_ABANDONING: u32 = 3;
/// How often the operator tries to provision a host with one image.
pub const PROVISIONING_TRIES: u32 = 5;

/// The state that the spec, a deletion or an error sends the host to at once, whether or not the
/// work of its present state is done. `None` if there is no such state.
pub fn forced_transition(host: &BareMetalHost) -> Option<HostState> {
    let (spec, state) = (&host.spec, host.state());
    let wanted = match state {
        Some(Deprovisioning | PoweringOffBeforeDelete) if host.is_deleting() => {
            // The operator still tries to switch off a server that it has failed to wipe.
            let can_log_in = host.error() != Some(ErrorType::Registration);
            let next = match state {
                Some(Deprovisioning) if can_log_in => PoweringOffBeforeDelete,
                _ => Deleting,
            };
            (host.error_count() > FAILURES_BEFORE_ABANDONING).then_some(next)?
        }
        Some(Provisioning | Provisioned) if host.is_deleting() => Deprovisioning,
        None | Some(Unmanaged | Registering | Deleting) if host.is_deleting() => Deleting,
        _ if host.is_deleting() => PoweringOffBeforeDelete,
        None | Some(Unmanaged) => spec.bmc.as_ref().map_or(Unmanaged, |_| Registering),
        // Nothing else moves until the BMC has let the operator in.
        _ if host.error() == Some(ErrorType::Registration) => return None,
        Some(Available) if spec.externally_provisioned => ExternallyProvisioned,
        Some(Available) if host.wants_system() && host.error().is_none() => Provisioning,
        Some(ExternallyProvisioned) if !spec.externally_provisioned => Provisioned,
        Some(Provisioning | Provisioned) if !host.wants_system() => Deprovisioning,
        Some(Provisioning) if host.error().is_some() => Deprovisioning,
        _ => return None,
    };
    (state != Some(wanted)).then_some(wanted)
}

/// How long the work of the host's state takes, and the state that follows. `None` in a steady
/// state.
pub fn timed_transition(
    host: &BareMetalHost,
    behaviour: &HostBehaviour,
) -> Option<(Duration, HostState)> {
    Some(match host.state()? {
        Registering if host.spec.externally_provisioned => (Duration::ZERO, ExternallyProvisioned),
        Registering | Inspecting if host.skips_inspection() => (Duration::ZERO, Preparing),
        Registering => (Duration::ZERO, Inspecting),
        Inspecting => (behaviour.inspection_time, Preparing),
        Preparing => (Duration::ZERO, Available),
        Provisioning => (behaviour.imaging_time, Provisioned),
        Deprovisioning if host.is_deleting() => (DEPROVISIONING_TIME, PoweringOffBeforeDelete),
        Deprovisioning => (DEPROVISIONING_TIME, Available),
        PoweringOffBeforeDelete => (Duration::ZERO, Deleting),
        Unmanaged | Available | Provisioned | ExternallyProvisioned | Deleting => return None,
    })
}

/// The error type of a failure in this state, unless the address or the credentials are at fault.
pub fn error_in(state: HostState) -> ErrorType {
    match state {
        Registering => ErrorType::Registration,
        Inspecting => ErrorType::Inspection,
        Provisioning | Deprovisioning => ErrorType::Provisioning,
        _ => ErrorType::PowerManagement,
    }
}

/// The wait before a retry: 2 minutes after the first failure, doubling with each further one. The
/// real operator takes up to half off, at random.
pub fn backoff(failures: u32) -> Duration {
    Duration::from_secs(60 << failures.min(MAX_DOUBLINGS))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn host(state: HostState, spec: Value, status: Value) -> BareMetalHost {
        let mut host = json!({"metadata": {}, "spec": spec, "status": status});
        host["status"]["provisioning"] = json!({"state": state});
        serde_json::from_value(host).unwrap()
    }

    fn deleted(state: HostState, failures: u32) -> BareMetalHost {
        let mut host = host(state, json!({}), json!({"errorCount": failures}));
        host.metadata =
            serde_json::from_value(json!({"deletionTimestamp": "2020-01-01T00:00:00Z"})).unwrap();
        host
    }

    #[test]
    fn a_deleted_host_is_wiped_and_switched_off_first() {
        let mut path = vec![Provisioned];
        while let Some(next) = path.last().map(|state| deleted(*state, 0)).and_then(|host| {
            forced_transition(&host)
                .or(timed_transition(&host, &HostBehaviour::default()).map(|(_, next)| next))
        }) {
            path.push(next);
        }
        assert_eq!(path, [Provisioned, Deprovisioning, PoweringOffBeforeDelete, Deleting]);
    }

    #[test]
    fn a_deleted_host_is_abandoned_at_its_fourth_failure() {
        assert_eq!(forced_transition(&deleted(Deprovisioning, 3)), None);
        assert_eq!(forced_transition(&deleted(Deprovisioning, 4)), Some(PoweringOffBeforeDelete));
        assert_eq!(forced_transition(&deleted(PoweringOffBeforeDelete, 4)), Some(Deleting));
        let mut locked_out = deleted(Deprovisioning, 4);
        locked_out.status.as_mut().unwrap().error_type = Some(ErrorType::Registration);
        assert_eq!(forced_transition(&locked_out), Some(Deleting));
    }

    #[test]
    fn wrong_credentials_pause_provisioning_and_other_errors_undo_it() {
        let failed =
            |error| host(Provisioning, json!({"image": {"url": "u"}}), json!({"errorType": error}));
        assert_eq!(forced_transition(&failed(ErrorType::Registration)), None);
        assert_eq!(forced_transition(&failed(ErrorType::Provisioning)), Some(Deprovisioning));
    }

    #[test]
    fn a_custom_deployment_stands_for_an_image_and_inspection_can_be_off() {
        let deployed = json!({"customDeploy": {"method": "install_coreos"}});
        assert_eq!(
            forced_transition(&host(Available, deployed.clone(), json!({}))),
            Some(Provisioning)
        );
        assert_eq!(forced_transition(&host(Provisioned, deployed, json!({}))), None);
        let uninspected = host(Registering, json!({"inspectionMode": "disabled"}), json!({}));
        assert_eq!(
            timed_transition(&uninspected, &HostBehaviour::default()),
            Some((Duration::ZERO, Preparing))
        );
    }

    #[test]
    fn the_pause_doubles_up_to_a_limit() {
        assert_eq!(
            [1, 2, 9, 99].map(|failures| backoff(failures).as_secs() / 60),
            [2, 4, 512, 512]
        );
    }
}
