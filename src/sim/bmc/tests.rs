//! Our client against our services, through a link.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use reqwest::Method;
use serde_json::Value;

use super::{
    link::{Link, Transport},
    simulated::Simulated,
    *,
};
use crate::{cluster::Credentials, k8s::crds::metal::BootDevice, sys::http::local_client};

async fn service(login: &Login) -> Simulated {
    let (bmc, serving) = Simulated::start(login).await.unwrap();
    tokio::spawn(serving);
    bmc
}

async fn wire(bmc: &Simulated, slot: u32, protocol: Protocol, ip: IpAddr) -> (Link, Address) {
    let (target, transport) = if protocol == Protocol::Ipmi {
        let (target, serving) = bmc.add_ipmi_system().await.unwrap();
        tokio::spawn(serving);
        (target, Transport::Udp)
    } else {
        (
            bmc.add_redfish_system(slot),
            Transport::Tls(Credentials::generate([127, 0, 0, 1].into()).unwrap().tls),
        )
    };
    let link = Link::reserve(ip, target, transport).unwrap();
    let has_tls = protocol != Protocol::Ipmi;
    let address = Address { protocol, has_tls, socket: link.address, path: system_path(slot) };
    (link, address.to_string().parse().unwrap())
}

async fn power(address: &Address, login: &Login) -> Result<bool, BmcError> {
    Connector::new(None).unwrap().connect(address, login, false).await?.is_on().await
}

#[tokio::test]
async fn each_protocol_switches_and_boots_one_server_on_either_loopback() {
    let login = Login::random();
    for protocol in [Protocol::Redfish, Protocol::Ipmi] {
        let bmc = service(&login).await;
        let (first_link, first) = wire(&bmc, 0, protocol, Ipv6Addr::LOCALHOST.into()).await;
        let (second_link, second) = wire(&bmc, 1, protocol, Ipv4Addr::LOCALHOST.into()).await;
        tokio::spawn(first_link.forward().unwrap());
        tokio::spawn(second_link.forward().unwrap());

        let client = Connector::new(None).unwrap().connect(&first, &login, false).await.unwrap();
        assert_eq!(client.boot_device().await.unwrap(), BootDevice::Disk);
        client.set_boot_device(BootDevice::Network).await.unwrap();
        client.switch(true).await.unwrap();
        assert_eq!(client.boot_device().await.unwrap(), BootDevice::Network);
        assert!(power(&first, &login).await.unwrap());
        assert!(!power(&second, &login).await.unwrap());
    }
}

#[tokio::test]
async fn wrong_credentials_differ_from_a_cut_link() {
    let login = Login::random();
    for protocol in [Protocol::Redfish, Protocol::Ipmi] {
        let (link, address) =
            wire(&service(&login).await, 0, protocol, Ipv4Addr::LOCALHOST.into()).await;
        for _ in 0..2 {
            assert!(matches!(power(&address, &login).await, Err(BmcError::Unreachable(_))));
            let forwarding = tokio::spawn(link.forward().unwrap());
            assert!(power(&address, &login).await.is_ok());
            for wrong in [Login::random(), Login { username: "root".into(), ..login.clone() }] {
                assert!(matches!(power(&address, &wrong).await, Err(BmcError::Unauthorized)));
            }
            forwarding.abort();
            _ = forwarding.await;
        }
    }
}

#[tokio::test]
async fn an_empty_drive_does_not_boot() {
    let login = Login::random();
    let (link, address) =
        wire(&service(&login).await, 0, Protocol::VirtualMedia, Ipv4Addr::LOCALHOST.into()).await;
    tokio::spawn(link.forward().unwrap());
    let connector = Connector::new(None).unwrap();
    assert!(connector.connect(&address, &login, true).await.unwrap().is_on().await.is_err());

    let client = connector.connect(&address, &login, false).await.unwrap();
    client.set_boot_device(BootDevice::Cd).await.unwrap();
    for (image, boots_from) in
        [(Some("a"), BootDevice::Cd), (Some("b"), BootDevice::Cd), (None, BootDevice::Disk)]
    {
        client.set_medium(image).await.unwrap();
        assert_eq!(client.boot_device().await.unwrap(), boots_from);
    }
}

#[tokio::test]
async fn a_bad_request_gets_redfishs_own_error() {
    let login = Login::random();
    let system =
        format!("http://{}{}", service(&login).await.add_redfish_system(0), system_path(0));
    let reset = "/Actions/ComputerSystem.Reset";
    for (method, path, body, status, code) in [
        (Method::POST, "/Actions/ComputerSystem.Explode", "{}", 400, "ActionNotSupported"),
        (Method::POST, reset, "{", 400, "MalformedJSON"),
        (Method::POST, reset, "{}", 400, "ActionParameterMissing"),
        (Method::POST, reset, r#"{"ResetType": "Nmi"}"#, 400, "PropertyValueNotInList"),
        (
            Method::PATCH,
            "",
            r#"{"Boot": {"BootSourceOverrideTarget": 1}}"#,
            400,
            "PropertyValueNotInList",
        ),
        (Method::PATCH, "", r#"{"PowerState": "On"}"#, 400, "PropertyNotWritable"),
        (Method::DELETE, "", "", 405, "GeneralError"),
        (Method::GET, "1", "", 404, "ResourceMissingAtURI"),
    ] {
        let request =
            local_client(None).unwrap().request(method, format!("{system}{path}")).body(body);
        let reply =
            request.basic_auth(&login.username, Some(&login.password)).send().await.unwrap();
        assert_eq!(reply.status(), status, "{path} {body}");
        assert_eq!(
            reply.json::<Value>().await.unwrap()["error"]["code"],
            format!("Base.1.0.{code}")
        );
    }
}
