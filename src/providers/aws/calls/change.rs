//! Auto Scaling's calls that change something.

use serde_json::{Value, json};

use super::{
    ErrorResponse, Group, Outcome, Request, describe::MAX_NAMES, documents::COOLDOWN, named_group,
};
use crate::{
    providers::aws::{account::Account, group::Cause},
    wire::aws::Lifecycle,
};

pub fn set_desired_capacity(account: &mut Account, request: &Request) -> Outcome {
    let (desired, now): (i32, _) = (request.required("DesiredCapacity")?, account.clock.now());
    let group = named_group(account, request)?;
    if request.optional("HonorCooldown")? == Some(true)
        && group.last_activity.is_some_and(|then| now < then + COOLDOWN)
    {
        return Err(ErrorResponse::new(
            "ScalingActivityInProgress",
            "The group is in its cooldown period.",
        ));
    }
    group.set_desired(desired.into())?;
    Ok(Value::Null)
}

pub fn set_instance_protection(account: &mut Account, request: &Request) -> Outcome {
    let ids = request.list_of_at_most("InstanceIds", MAX_NAMES)?;
    let is_protected = request.required("ProtectedFromScaleIn")?;
    let group = named_group(account, request)?;
    if ids.is_empty() {
        return Err(request.missing("InstanceIds"));
    }
    for id in &ids {
        let problem = match group.instances.iter().find(|instance| instance.id == *id) {
            Some(instance) if instance.state == Lifecycle::InService => continue,
            Some(_) => "in InService or EnteringStandby or Standby".to_owned(),
            None => format!("part of Auto Scaling group {}", group.config.name),
        };
        return Err(ErrorResponse::invalid(format!("The instance {id} is not {problem}.")));
    }
    for instance in group.instances.iter_mut().filter(|it| ids.contains(&it.id.as_str())) {
        instance.is_protected = is_protected;
    }
    Ok(json!({}))
}

pub fn terminate_instance(account: &mut Account, request: &Request) -> Outcome {
    let id: String = request.required("InstanceId")?;
    let shrinks: bool = request.required("ShouldDecrementDesiredCapacity")?;
    let group = account
        .groups
        .values_mut()
        .find(|group| group.instances.iter().any(|instance| instance.id == id));
    let group = group.ok_or_else(|| {
        ErrorResponse::invalid(format!(
            "Instance Id not found - No managed instance found for instance ID: {id}"
        ))
    })?;
    let latest = group.activities.iter().rfind(|activity| activity.instance.as_ref() == Some(&id));
    let activity = match latest.filter(|_| group.live().all(|instance| instance.id != id)) {
        Some(under_way) => under_way.clone(),
        None if shrinks => group.terminate_and_shrink(&id)?,
        None => group.terminate(&id, Cause::Request),
    };
    Ok(json!({"Activity": group.describe_activity(&activity)}))
}

pub fn complete_lifecycle_action(account: &mut Account, request: &Request) -> Outcome {
    let abandons = match request.required::<String>("LifecycleActionResult")?.as_str() {
        "CONTINUE" => false,
        "ABANDON" => true,
        _ => {
            return Err(ErrorResponse::invalid(
                "LifecycleActionResult must be CONTINUE or ABANDON",
            ));
        }
    };
    let group = named_group(account, request)?;
    let (id, _) = waiting_instance(group, request)?;
    group.complete_action(&id, abandons);
    Ok(json!({}))
}

pub fn record_heartbeat(account: &mut Account, request: &Request) -> Outcome {
    let group = named_group(account, request)?;
    let (id, state) = waiting_instance(group, request)?;
    group.enter(&id, state);
    Ok(json!({}))
}

/// The id and state of the instance that the request names, if the named hook is holding it.
fn waiting_instance(
    group: &Group,
    request: &Request,
) -> Result<(String, Lifecycle), ErrorResponse> {
    let (hook, id): (String, String) =
        (request.required("LifecycleHookName")?, request.required("InstanceId")?);
    let state =
        group.hooks.iter().find(|known| known.name() == hook).map(|hook| hook.waiting_state());
    let state =
        state.filter(|state| group.instances.iter().any(|own| own.id == id && own.state == *state));
    let idle = || {
        ErrorResponse::invalid(format!("No active Lifecycle Action found with instance ID {id}"))
    };
    Ok((id.clone(), state.ok_or_else(idle)?))
}
