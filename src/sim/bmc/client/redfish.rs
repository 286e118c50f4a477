//! The Redfish driver. It follows the service's links, but only within the service.

use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use super::{Address, BmcError, Login};
use crate::k8s::crds::metal::BootDevice;

/// A Redfish client for one ComputerSystem.
pub struct Redfish {
    http: reqwest::Client,
    /// The scheme, address and port of the service.
    origin: String,
    /// The URL path of the ComputerSystem.
    system: String,
    login: Login,
}

impl From<reqwest::Error> for BmcError {
    fn from(error: reqwest::Error) -> Self {
        if error.is_timeout() {
            Self::Broken(error.into())
        } else {
            Self::Unreachable(error.without_url().into())
        }
    }
}

impl Redfish {
    pub fn new(http: &reqwest::Client, address: &Address, login: &Login) -> Self {
        Self {
            http: http.clone(),
            origin: format!("http{}://{}", if address.has_tls { "s" } else { "" }, address.socket),
            system: address.path.clone(),
            login: login.clone(),
        }
    }

    pub async fn is_on(&self) -> Result<bool, BmcError> {
        Ok(text(&self.get(&self.system).await?, "/PowerState")? == "On")
    }

    pub async fn request_power(&self, on: bool) -> Result<(), BmcError> {
        let request = json!({"ResetType": if on { "On" } else { "ForceOff" }});
        self.act(&self.get(&self.system).await?, "ComputerSystem.Reset", request).await
    }

    /// Returns the device that the server would boot from. If that is set to the CD and the drive
    /// is empty, the server boots from its disk.
    pub async fn boot_device(&self) -> Result<BootDevice, BmcError> {
        let system = self.get(&self.system).await?;
        Ok(match text(&system, "/Boot/BootSourceOverrideTarget")? {
            "Pxe" => BootDevice::Network,
            "Cd" if self.cd_drive().await?["Inserted"] == true => BootDevice::Cd,
            _ => BootDevice::Disk,
        })
    }

    pub async fn set_boot_device(&self, device: BootDevice) -> Result<(), BmcError> {
        let boot = json!({
            "BootSourceOverrideTarget": device.redfish_name(),
            "BootSourceOverrideEnabled": "Continuous",
        });
        self.send(Method::PATCH, &self.system, Some(json!({"Boot": boot}))).await.map(drop)
    }

    pub async fn set_medium(&self, image: Option<&str>) -> Result<(), BmcError> {
        let drive = self.cd_drive().await?;
        if drive["Inserted"] == true {
            self.act(&drive, "VirtualMedia.EjectMedia", json!({})).await?;
        }
        let Some(image) = image else { return Ok(()) };
        self.act(&drive, "VirtualMedia.InsertMedia", json!({"Image": image, "Inserted": true}))
            .await
    }

    async fn cd_drive(&self) -> Result<Value, BmcError> {
        let system = self.get(&self.system).await?;
        let drives = self.get(text(&system, "/VirtualMedia/@odata.id")?).await?;
        for member in drives["Members"].as_array().into_iter().flatten() {
            let drive = self.get(text(member, "/@odata.id")?).await?;
            if drive["MediaTypes"].as_array().is_some_and(|types| types.contains(&json!("CD"))) {
                return Ok(drive);
            }
        }
        Err(BmcError::Refused("it has no virtual CD drive".to_owned()))
    }

    /// Posts `request` to one of the Redfish actions that `resource` lists.
    async fn act(&self, resource: &Value, action: &str, request: Value) -> Result<(), BmcError> {
        let target = text(resource, &format!("/Actions/#{action}/target"))?;
        self.send(Method::POST, target, Some(request)).await.map(drop)
    }

    async fn get(&self, path: &str) -> Result<Value, BmcError> {
        self.send(Method::GET, path, None).await
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> Result<Value, BmcError> {
        let url = format!("{}/{}", self.origin, path.trim_start_matches('/'));
        let mut request = self.http.request(method, url);
        if let Some(body) = body {
            request = request.json(&body);
        }
        let reply =
            request.basic_auth(&self.login.username, Some(&self.login.password)).send().await?;
        let status = reply.status();
        let body: Value = serde_json::from_slice(&reply.bytes().await?).unwrap_or_default();
        let message = format!("{status} {}", body["error"]["message"].as_str().unwrap_or(path));
        match status {
            StatusCode::UNAUTHORIZED => Err(BmcError::Unauthorized),
            _ if status.is_server_error() => Err(BmcError::Broken(message.into())),
            _ if status.is_success() => Ok(body),
            _ => Err(BmcError::Refused(message)),
        }
    }
}

/// Returns the string at a JSON pointer in `resource`.
fn text<'a>(resource: &'a Value, pointer: &str) -> Result<&'a str, BmcError> {
    let found = resource.pointer(pointer).and_then(Value::as_str);
    found.ok_or_else(|| BmcError::Refused(format!("its reply has no {pointer}")))
}
