//! A Redfish service: who may ask, and what each request does.

mod documents;

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    Json, Router,
    body::Bytes,
    http::{HeaderMap, Method, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use serde_json::{Value, json};

use self::documents::{BOOT_TARGETS, RESET_TYPES, ROOT, SESSIONS};
use super::System;
use crate::{
    k8s::crds::metal::BootDevice,
    sim::bmc::{Login, system_id},
};

/// The header that carries a session's token.
const TOKEN: &str = "x-auth-token";

#[derive(Clone)]
pub struct Service(Arc<Mutex<State>>);

struct State {
    login: Login,
    /// Each server with its slot in the rack, keyed by its Redfish id.
    systems: BTreeMap<String, (u32, System)>,
    /// Each session's token, by its id.
    sessions: BTreeMap<String, String>,
}

/// An error reply: the HTTP status, a message id from Redfish's Base registry, and the message.
struct RedfishError(StatusCode, &'static str, String);

impl IntoResponse for RedfishError {
    fn into_response(self) -> Response {
        let Self(status, id, message) = self;
        let code = format!("Base.1.0.{id}");
        let details = json!([{"MessageId": code, "Message": message}]);
        let error = json!({"code": code, "message": message, "@Message.ExtendedInfo": details});
        let challenge = (status == StatusCode::UNAUTHORIZED)
            .then_some([(header::WWW_AUTHENTICATE, "Basic realm=\"Redfish\"")]);
        (status, challenge, Json(json!({"error": error}))).into_response()
    }
}

impl RedfishError {
    fn bad(id: &'static str, message: String) -> Self {
        Self(StatusCode::BAD_REQUEST, id, message)
    }

    fn unauthorized() -> Self {
        Self(StatusCode::UNAUTHORIZED, "NoValidSession", "The credentials are wrong.".to_owned())
    }
}

impl Service {
    pub fn new(login: &Login) -> Self {
        let state =
            State { login: login.clone(), systems: BTreeMap::new(), sessions: BTreeMap::new() };
        Self(Arc::new(Mutex::new(state)))
    }

    pub fn add(&self, slot: u32) {
        self.0.lock().systems.insert(system_id(slot), (slot, System::default()));
    }

    pub fn routes(&self) -> Router {
        let state = self.0.clone();
        Router::new().fallback(
            async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
                let reply =
                    state.lock().answer(&method, uri.path().trim_end_matches('/'), &headers, &body);
                ([("odata-version", "4.0")], reply)
            },
        )
    }
}

impl State {
    fn answer(
        &mut self,
        method: &Method,
        path: &str,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<Response, RedfishError> {
        match (method.as_str(), path) {
            ("GET", "/redfish") => {
                return Ok(Json(json!({"v1": format!("{ROOT}/")})).into_response());
            }
            ("GET", ROOT) => {}
            ("POST", SESSIONS) => return self.open_session(&object(body)?),
            _ => self.authenticate(headers)?,
        }
        let missing = || {
            RedfishError(
                StatusCode::NOT_FOUND,
                "ResourceMissingAtURI",
                format!("There is nothing at {path}."),
            )
        };
        let parts: Vec<_> = path.strip_prefix(ROOT).ok_or_else(missing)?.split('/').collect();
        match (method.as_str(), &parts[..]) {
            ("PATCH", ["", "Systems", id]) => {
                set_boot(&mut self.systems.get_mut(*id).ok_or_else(missing)?.1, &object(body)?)?;
            }
            ("POST", ["", "Systems", id, part @ .., "Actions", action]) => {
                let (_, system) = self.systems.get_mut(*id).ok_or_else(missing)?;
                act(system, part, action, body)?;
            }
            ("DELETE", ["", "SessionService", "Sessions", id]) => {
                self.sessions.remove(*id).ok_or_else(missing)?;
            }
            (other, _) => {
                let document = self.document(path, &parts).ok_or_else(missing)?;
                let message = format!("{path} does not take {other}.");
                return match other {
                    "GET" | "HEAD" => Ok(Json(document).into_response()),
                    _ => Err(RedfishError(StatusCode::METHOD_NOT_ALLOWED, "GeneralError", message)),
                };
            }
        }
        Ok(StatusCode::NO_CONTENT.into_response())
    }

    fn authenticate(&self, headers: &HeaderMap) -> Result<(), RedfishError> {
        let Login { username, password } = &self.login;
        let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}")));
        let has =
            |name: &str, value: &String| headers.get(name).is_some_and(|given| given == value);
        let is_known =
            has("authorization", &basic) || self.sessions.values().any(|token| has(TOKEN, token));
        is_known.then_some(()).ok_or_else(RedfishError::unauthorized)
    }

    fn open_session(&mut self, request: &Value) -> Result<Response, RedfishError> {
        if request["UserName"] != self.login.username || request["Password"] != self.login.password
        {
            return Err(RedfishError::unauthorized());
        }
        let [id, token] = rand::random::<[[u8; 16]; 2]>().map(hex::encode);
        let path = format!("{SESSIONS}/{id}");
        let document = documents::resource(&path, "Session.v1_0_0", json!({}));
        self.sessions.insert(id, token.clone());
        Ok((StatusCode::CREATED, [(TOKEN, token), ("location", path)], Json(document))
            .into_response())
    }
}

/// Parses a request body that must be a JSON object.
fn object(body: &[u8]) -> Result<Value, RedfishError> {
    let parsed = serde_json::from_slice(body).ok().filter(Value::is_object);
    parsed.ok_or_else(|| {
        RedfishError::bad("MalformedJSON", "The body is not a JSON object.".to_owned())
    })
}

fn parameter<'a>(request: &'a Value, name: &str) -> Result<&'a str, RedfishError> {
    let missing =
        || RedfishError::bad("ActionParameterMissing", format!("The action needs {name}."));
    request[name].as_str().ok_or_else(missing)
}

/// Fails unless `value` is absent or one of `allowed`.
fn require_listed(allowed: &[&str], value: &Value) -> Result<(), RedfishError> {
    let is_listed = value.is_null() || allowed.iter().any(|name| value == name);
    let message = format!("{value} is not one of {}.", allowed.join(", "));
    is_listed.then_some(()).ok_or(RedfishError::bad("PropertyValueNotInList", message))
}

fn set_boot(system: &mut System, request: &Value) -> Result<(), RedfishError> {
    let boot = request.get("Boot").filter(|boot| boot.is_object());
    let boot =
        boot.ok_or(RedfishError::bad("PropertyNotWritable", "Only Boot can be set.".to_owned()))?;
    let (target, enabled) = (&boot["BootSourceOverrideTarget"], &boot["BootSourceOverrideEnabled"]);
    require_listed(&BOOT_TARGETS, target)?;
    require_listed(&["Disabled", "Once", "Continuous"], enabled)?;
    if enabled == "Disabled" {
        system.boot_device = None;
    } else if !target.is_null() {
        system.boot_device =
            BootDevice::ALL.into_iter().find(|device| target == device.redfish_name());
    }
    Ok(())
}

/// Performs a Redfish action. `part` is the path from the system to the action's resource.
fn act(system: &mut System, part: &[&str], action: &str, body: &[u8]) -> Result<(), RedfishError> {
    match (part, action) {
        ([], "ComputerSystem.Reset") => {
            let request = object(body)?;
            let kind = parameter(&request, "ResetType")?;
            require_listed(&RESET_TYPES, &json!(kind))?;
            system.is_on = !matches!(kind, "ForceOff" | "GracefulShutdown");
        }
        (["VirtualMedia", "Cd"], "VirtualMedia.InsertMedia") => {
            let image = parameter(&object(body)?, "Image")?.to_owned();
            if system.medium.is_some() {
                return Err(RedfishError::bad(
                    "ResourceInUse",
                    "The drive is not empty.".to_owned(),
                ));
            }
            system.medium = Some(image);
        }
        (["VirtualMedia", "Cd"], "VirtualMedia.EjectMedia") => system.medium = None,
        _ => {
            return Err(RedfishError::bad(
                "ActionNotSupported",
                format!("There is no action {action}."),
            ));
        }
    }
    Ok(())
}
