//! A Redfish service with one system for each host.

use std::{collections::BTreeMap, net::SocketAddr, sync::Arc};

use axum::{
    Json, Router,
    extract::{Path, State},
    http::{HeaderMap, StatusCode, header},
    routing::{get, post},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    api::http::Server,
    infra::{Context, InfraError},
    record::{Change, Record},
};

pub const USERNAME: &str = "admin";
const SYSTEMS: &str = "/redfish/v1/Systems";
const RESET_TYPES: [&str; 6] =
    ["On", "ForceOn", "ForceOff", "GracefulShutdown", "ForceRestart", "GracefulRestart"];
const BOOT_TARGETS: [&str; 4] = ["None", "Pxe", "Cd", "Hdd"];

#[derive(Clone)]
pub struct Bmc {
    address: SocketAddr,
    password: String,
    systems: Arc<Mutex<BTreeMap<String, System>>>,
    record: Record,
}

struct System {
    is_on: bool,
    boot_target: &'static str,
}

/// What a BareMetalHost needs to know of its server.
pub struct Access {
    pub address: String,
    pub password: String,
    pub mac: String,
}

type Refusal = (StatusCode, Json<Value>);

impl Bmc {
    pub async fn start(context: &Context) -> Result<Self, InfraError> {
        let server = Server::bind().await?;
        let bmc = Self::new(server.address, &context.record);
        context.spawn("BMC", server.serve(bmc.routes(), None));
        Ok(bmc)
    }

    pub(super) fn new(address: SocketAddr, record: &Record) -> Self {
        let password = hex::encode(rand::random::<[u8; 12]>());
        Self { address, password, systems: Arc::default(), record: record.clone() }
    }

    pub(super) fn routes(&self) -> Router {
        let root = async || {
            Json(json!({
                "@odata.id": "/redfish/v1/",
                "Id": "RootService",
                "Systems": {"@odata.id": SYSTEMS},
            }))
        };
        Router::new()
            .route("/redfish/v1/", get(root))
            .route(SYSTEMS, get(list))
            .route(&format!("{SYSTEMS}/{{id}}"), get(read).patch(set_boot))
            .route(&format!("{SYSTEMS}/{{id}}/Actions/ComputerSystem.Reset"), post(reset))
            .with_state(self.clone())
    }

    pub fn add_system(&self, id: &str) -> Access {
        let mut systems = self.systems.lock();
        systems.insert(id.to_owned(), System { is_on: false, boot_target: "None" });
        self.record.push(Change::Power { host: id.to_owned(), on: false });
        let [_, high, middle, low] = (systems.len() as u32).to_be_bytes();
        Access {
            address: format!("redfish+http://{}{SYSTEMS}/{id}", self.address),
            password: self.password.clone(),
            mac: format!("52:54:00:{high:02x}:{middle:02x}:{low:02x}"),
        }
    }

    fn authenticate(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let expected =
            format!("Basic {}", BASE64_STANDARD.encode(format!("{USERNAME}:{}", self.password)));
        match headers.get(header::AUTHORIZATION) {
            Some(given) if *given == *expected => Ok(()),
            _ => Err(refusal(
                StatusCode::UNAUTHORIZED,
                "NoValidSession",
                "The credentials are wrong.",
            )),
        }
    }

    fn with_system<T>(
        &self,
        headers: &HeaderMap,
        id: &str,
        act: impl FnOnce(&mut System) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        self.authenticate(headers)?;
        let unknown =
            || refusal(StatusCode::NOT_FOUND, "ResourceNotFound", "There is no such system.");
        act(self.systems.lock().get_mut(id).ok_or_else(unknown)?)
    }
}

fn refusal(status: StatusCode, code: &str, message: &str) -> Refusal {
    (status, Json(json!({"error": {"code": format!("Base.1.0.{code}"), "message": message}})))
}

fn one_of(allowed: &[&'static str], value: &Value) -> Result<&'static str, Refusal> {
    let found = allowed.iter().find(|name| value == *name).copied();
    found.ok_or_else(|| {
        refusal(
            StatusCode::BAD_REQUEST,
            "PropertyValueNotInList",
            &format!("{value} is not allowed."),
        )
    })
}

async fn list(State(bmc): State<Bmc>, headers: HeaderMap) -> Result<Json<Value>, Refusal> {
    bmc.authenticate(&headers)?;
    let members: Vec<_> = bmc
        .systems
        .lock()
        .keys()
        .map(|id| json!({"@odata.id": format!("{SYSTEMS}/{id}")}))
        .collect();
    Ok(Json(
        json!({"@odata.id": SYSTEMS, "Members@odata.count": members.len(), "Members": members}),
    ))
}

async fn read(
    State(bmc): State<Bmc>,
    headers: HeaderMap,
    Path(id): Path<String>,
) -> Result<Json<Value>, Refusal> {
    bmc.with_system(&headers, &id, |system| {
        Ok(Json(json!({
            "@odata.id": format!("{SYSTEMS}/{id}"),
            "@odata.type": "#ComputerSystem.v1_10_0.ComputerSystem",
            "Id": id,
            "Name": id,
            "PowerState": if system.is_on { "On" } else { "Off" },
            "Boot": {
                "BootSourceOverrideTarget": system.boot_target,
                "BootSourceOverrideTarget@Redfish.AllowableValues": BOOT_TARGETS,
            },
            "Actions": {"#ComputerSystem.Reset": {
                "target": format!("{SYSTEMS}/{id}/Actions/ComputerSystem.Reset"),
                "ResetType@Redfish.AllowableValues": RESET_TYPES,
            }},
        })))
    })
}

async fn set_boot(
    State(bmc): State<Bmc>,
    headers: HeaderMap,
    Path(id): Path<String>,
    Json(body): Json<Value>,
) -> Result<StatusCode, Refusal> {
    bmc.with_system(&headers, &id, |system| {
        system.boot_target = one_of(&BOOT_TARGETS, &body["Boot"]["BootSourceOverrideTarget"])?;
        Ok(StatusCode::NO_CONTENT)
    })
}

async fn reset(
    State(bmc): State<Bmc>,
    headers: HeaderMap,
    Path(id): Path<String>,
    Json(body): Json<Value>,
) -> Result<StatusCode, Refusal> {
    bmc.with_system(&headers, &id, |system| {
        system.is_on =
            !matches!(one_of(&RESET_TYPES, &body["ResetType"])?, "ForceOff" | "GracefulShutdown");
        bmc.record.push(Change::Power { host: id.clone(), on: system.is_on });
        Ok(StatusCode::NO_CONTENT)
    })
}
