//! The bare-metal operator's Redfish client.

use std::net::SocketAddr;

use reqwest::Method;
use serde_json::{Value, json};

#[derive(Debug, thiserror::Error)]
pub enum RedfishError {
    #[error("the BMC address \"{0}\" is not redfish+http:// on loopback")]
    Address(String),
    #[error("the BMC did not answer as asked")]
    Request(#[from] reqwest::Error),
}

/// One system behind a BMC.
pub struct Redfish {
    client: reqwest::Client,
    url: String,
    username: String,
    password: String,
}

impl Redfish {
    /// Refuses any address but loopback: a manifest copied from a real cluster names real servers.
    pub fn new(
        client: &reqwest::Client,
        address: &str,
        username: String,
        password: String,
    ) -> Result<Self, RedfishError> {
        let parts = address.strip_prefix("redfish+http://").and_then(|rest| rest.split_once('/'));
        let parts = parts.and_then(|(host, path)| Some((host.parse::<SocketAddr>().ok()?, path)));
        let (host, path) = parts
            .filter(|(host, _)| host.ip().is_loopback())
            .ok_or_else(|| RedfishError::Address(address.to_owned()))?;
        Ok(Self {
            client: client.clone(),
            url: format!("http://{host}/{path}"),
            username,
            password,
        })
    }

    pub async fn is_on(&self) -> Result<bool, RedfishError> {
        let system: Value = self.send(Method::GET, "", None).await?.json().await?;
        Ok(system["PowerState"] == "On")
    }

    pub async fn set_power(&self, on: bool) -> Result<(), RedfishError> {
        if self.is_on().await? != on {
            let body = json!({"ResetType": if on { "On" } else { "ForceOff" }});
            self.send(Method::POST, "/Actions/ComputerSystem.Reset", Some(body)).await?;
        }
        Ok(())
    }

    /// `target` is `Pxe` or `Hdd`.
    pub async fn boot_from(&self, target: &str) -> Result<(), RedfishError> {
        let boot =
            json!({"BootSourceOverrideTarget": target, "BootSourceOverrideEnabled": "Continuous"});
        self.send(Method::PATCH, "", Some(json!({"Boot": boot}))).await?;
        self.set_power(true).await
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> reqwest::Result<reqwest::Response> {
        let mut request = self.client.request(method, format!("{}{path}", self.url));
        if let Some(body) = body {
            request = request.json(&body);
        }
        request.basic_auth(&self.username, Some(&self.password)).send().await?.error_for_status()
    }
}

#[cfg(test)]
mod tests {
    use super::{super::bmc, *};
    use crate::{
        api::http::{Server, local_client},
        clock::{Clock, Pace},
        record::Record,
    };

    fn connect(address: &str, password: &str) -> Result<Redfish, RedfishError> {
        Redfish::new(&local_client(None).unwrap(), address, bmc::USERNAME.into(), password.into())
    }

    #[tokio::test]
    async fn the_right_password_powers_one_system() {
        let server = Server::bind().await.unwrap();
        let bmc = bmc::Bmc::new(server.address, &Record::new(&Clock::new(Pace::Stepped)));
        tokio::spawn(server.serve(bmc.routes(), None));
        let [first, second] = ["first", "second"].map(|id| bmc.add_system(id));

        assert!(connect(&first.address, "wrong").unwrap().set_power(true).await.is_err());
        let [first, second] = [first, second].map(|s| connect(&s.address, &s.password).unwrap());
        assert!(!first.is_on().await.unwrap());
        assert!(first.boot_from("Tape").await.is_err());
        first.boot_from("Pxe").await.unwrap();
        assert!(first.is_on().await.unwrap());
        assert!(!second.is_on().await.unwrap());
    }

    #[test]
    fn an_address_off_loopback_is_refused_before_any_request() {
        for address in [
            "redfish+http://bmc.invalid:80/x",
            "redfish+http://192.0.2.1:80/x",
            "ipmi://127.0.0.1:623/",
        ] {
            assert!(matches!(connect(address, ""), Err(RedfishError::Address(_))), "{address}");
        }
    }
}
