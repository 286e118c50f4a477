//! What a node's storage and device drivers publish: its CSINode and its ResourceSlices.

use std::collections::BTreeSet;

use k8s_openapi::api::{
    resource::v1::{DeviceClass, ResourceSlice},
    storage::v1::CSINode,
};
use kube::api::DeleteParams;
use serde_json::{Value, json};

use super::Kubelets;
use crate::{
    k8s::client::{FIELD_MANAGER, KubeError, Target, unless_stale},
    sim::{Hardware, storage},
};

/// On a CSINode, the old provisioners whose volumes count as those of CSI drivers.
const MIGRATED_PLUGINS: &str = "storage.alpha.kubernetes.io/migrated-plugins";

impl Kubelets {
    /// The storage drivers to which a node with this hardware gives a limit.
    pub(super) fn limited_drivers(&self, hardware: &Hardware) -> BTreeSet<String> {
        match hardware.attachable_volumes {
            Some(_) => storage::drivers(&self.context.reflectors),
            None => BTreeSet::new(),
        }
    }

    pub(super) async fn publish_storage_drivers(
        &self,
        node: &str,
        hardware: &Hardware,
        drivers: &BTreeSet<String>,
    ) -> Result<(), KubeError> {
        let limit = json!({"count": hardware.attachable_volumes});
        let entry = |name| json!({"name": name, "nodeID": node, "allocatable": limit});
        let migrated = storage::MIGRATED.map(|(provisioner, _)| provisioner).join(",");
        let object = json!({"metadata": {"annotations": {MIGRATED_PLUGINS: migrated}}, "spec": {"drivers": drivers.iter().map(entry).collect::<Vec<_>>()}});
        let target = Target::new::<CSINode>("", node);
        self.context.kube.apply(FIELD_MANAGER, &target, object).await.map(drop)
    }

    /// Publishes one slice for each driver, and the DeviceClass that a driver's chart would bring.
    pub(super) async fn publish_devices(
        &self,
        node: &str,
        hardware: &Hardware,
    ) -> Result<(), KubeError> {
        let kube = &self.context.kube;
        for (driver, count) in &hardware.devices {
            self.offer_device_class(driver).await?;
            let spec = json!({
                "driver": driver,
                "nodeName": node,
                "pool": {"name": node, "generation": 1, "resourceSliceCount": 1},
                "devices": (0..*count).map(device).collect::<Vec<_>>(),
            });
            kube.apply(FIELD_MANAGER, &slice(node, driver), json!({"spec": spec})).await?;
        }
        Ok(())
    }

    /// Makes a DeviceClass that is named after the driver and selects its devices, unless there is
    /// one of that name.
    pub async fn offer_device_class(&self, driver: &str) -> Result<(), KubeError> {
        let selector = json!({"cel": {"expression": format!("device.driver == '{driver}'")}});
        let (target, class) =
            (Target::new::<DeviceClass>("", driver), json!({"spec": {"selectors": [selector]}}));
        unless_stale(self.context.kube.create(&target, class).await)
    }

    pub(super) async fn withdraw_plugins(
        &self,
        node: &str,
        hardware: &Hardware,
    ) -> Result<(), KubeError> {
        let slices = hardware.devices.keys().map(|driver| slice(node, driver));
        for target in slices.chain([Target::new::<CSINode>("", node)]) {
            unless_stale(self.context.kube.delete(&target, &DeleteParams::default()).await)?;
        }
        Ok(())
    }
}

fn slice(node: &str, driver: &str) -> Target {
    Target::new::<ResourceSlice>("", &format!("{node}-{driver}"))
}

fn device(index: u32) -> Value {
    let attributes = json!({"type": {"string": "gpu"}, "index": {"int": index}});
    json!({"name": format!("gpu-{index}"), "attributes": attributes})
}
