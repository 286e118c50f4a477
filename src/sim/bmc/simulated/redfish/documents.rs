//! The JSON documents that the Redfish service returns for its resources.

use serde_json::{Value, json};

use super::{State, System};
use crate::{k8s::crds::metal::BootDevice, sim::bmc::mac_address};

pub const ROOT: &str = "/redfish/v1";
pub const SESSIONS: &str = "/redfish/v1/SessionService/Sessions";
const SYSTEMS: &str = "/redfish/v1/Systems";
const MANAGERS: &str = "/redfish/v1/Managers";

pub const RESET_TYPES: [&str; 6] =
    ["On", "ForceOn", "ForceOff", "GracefulShutdown", "ForceRestart", "GracefulRestart"];
pub const BOOT_TARGETS: [&str; 4] = ["None", "Pxe", "Cd", "Hdd"];

impl State {
    /// Returns the resource at `path`, if there is one. `parts` is what follows the service root in
    /// the path, split at each `/`.
    pub(super) fn document(&self, path: &str, parts: &[&str]) -> Option<Value> {
        let one = |kind, fields| Some(resource(path, kind, fields));
        match parts {
            [""] => one("ServiceRoot.v1_5_0", root()),
            ["", "SessionService"] => one(
                "SessionService.v1_0_0",
                json!({"ServiceEnabled": true, "Sessions": link(SESSIONS)}),
            ),
            ["", "SessionService", "Sessions"] => {
                Some(collection(path, "Session", self.sessions.keys()))
            }
            ["", "SessionService", "Sessions", id] if self.sessions.contains_key(*id) => {
                one("Session.v1_0_0", json!({"UserName": self.login.username}))
            }
            ["", "Systems"] => Some(collection(path, "ComputerSystem", self.systems.keys())),
            ["", "Managers"] => Some(collection(path, "Manager", self.systems.keys())),
            ["", "Managers", id] if self.systems.contains_key(*id) => {
                one("Manager.v1_3_0", manager(id))
            }
            ["", "Systems", id, part @ ..] => {
                let (slot, system) = self.systems.get(*id)?;
                match part {
                    [] => one("ComputerSystem.v1_13_0", computer(id, system)),
                    ["VirtualMedia"] => Some(collection(path, "VirtualMedia", ["Cd"])),
                    ["VirtualMedia", "Cd"] => one("VirtualMedia.v1_4_0", drive(path, system)),
                    ["EthernetInterfaces"] => Some(collection(path, "EthernetInterface", ["1"])),
                    ["EthernetInterfaces", "1"] => one(
                        "EthernetInterface.v1_4_0",
                        json!({"MACAddress": mac_address(*slot), "Status": healthy()}),
                    ),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}

/// Adds the properties that every Redfish resource has to `fields`. `kind` is the schema with its
/// version, such as `Session.v1_0_0`.
pub fn resource(path: &str, kind: &str, mut fields: Value) -> Value {
    let name = kind.split('.').next().unwrap_or(kind);
    fields["@odata.id"] = json!(path);
    fields["@odata.type"] = json!(format!("#{kind}.{name}"));
    fields["Id"] = json!(path.rsplit('/').next());
    fields["Name"] = json!(name);
    fields
}

fn collection(path: &str, kind: &str, ids: impl IntoIterator<Item: std::fmt::Display>) -> Value {
    let members: Vec<_> = ids.into_iter().map(|id| link(&format!("{path}/{id}"))).collect();
    json!({
        "@odata.id": path,
        "@odata.type": format!("#{kind}Collection.{kind}Collection"),
        "Name": format!("{kind} collection"),
        "Members@odata.count": members.len(),
        "Members": members,
    })
}

fn link(path: &str) -> Value {
    json!({"@odata.id": path})
}

fn healthy() -> Value {
    json!({"State": "Enabled", "Health": "OK"})
}

fn root() -> Value {
    json!({
        "RedfishVersion": "1.5.0",
        "Systems": link(SYSTEMS),
        "Managers": link(MANAGERS),
        "SessionService": link(&format!("{ROOT}/SessionService")),
        "Links": {"Sessions": link(SESSIONS)},
    })
}

fn manager(id: &str) -> Value {
    json!({
        "ManagerType": "BMC",
        "Status": healthy(),
        "VirtualMedia": link(&format!("{SYSTEMS}/{id}/VirtualMedia")),
        "Links": {"ManagerForServers": [link(&format!("{SYSTEMS}/{id}"))]},
    })
}

fn computer(id: &str, system: &System) -> Value {
    let path = format!("{SYSTEMS}/{id}");
    json!({
        "UUID": id,
        "SystemType": "Physical",
        "Status": healthy(),
        "PowerState": if system.is_on { "On" } else { "Off" },
        "Boot": {
            "BootSourceOverrideEnabled": system.boot_device.map_or("Disabled", |_| "Continuous"),
            "BootSourceOverrideTarget": system.boot_device.map_or("None", BootDevice::redfish_name),
            "BootSourceOverrideTarget@Redfish.AllowableValues": BOOT_TARGETS,
        },
        "EthernetInterfaces": link(&format!("{path}/EthernetInterfaces")),
        "VirtualMedia": link(&format!("{path}/VirtualMedia")),
        "Links": {"ManagedBy": [link(&format!("{MANAGERS}/{id}"))]},
        "Actions": {"#ComputerSystem.Reset": {
            "target": format!("{path}/Actions/ComputerSystem.Reset"),
            "ResetType@Redfish.AllowableValues": RESET_TYPES,
        }},
    })
}

fn drive(path: &str, system: &System) -> Value {
    let action = |name| json!({"target": format!("{path}/Actions/VirtualMedia.{name}")});
    json!({
        "MediaTypes": ["CD", "DVD"],
        "Image": system.medium,
        "Inserted": system.medium.is_some(),
        "ConnectedVia": if system.medium.is_some() { "URI" } else { "NotConnected" },
        "WriteProtected": true,
        "Actions": {
            "#VirtualMedia.InsertMedia": action("InsertMedia"),
            "#VirtualMedia.EjectMedia": action("EjectMedia"),
        },
    })
}
