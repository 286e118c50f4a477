//! Text with `${VARIABLES}`, which are filled in when a program starts.
//!
//! No variable reads the user's environment.

use std::time::Duration;

use serde::Deserialize;

use crate::{providers::Provider, time::duration};

/// A `${VARIABLE}` that a subject file can use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variable {
    Kubeconfig,
    Port,
    WebhookPort,

    CaCert,
    TlsCert,
    TlsKey,
    PrometheusUrl,
    ExporterUrl,
    BindAddress,
    HostAddress,
    Folder,
    /// One of the variables that a provider's descriptor lists.
    OfProvider(&'static str),
    /// `${SCALED:duration}`: a real-world duration, divided by the time scale.
    Scaled(Duration),
}

const NAMES: [(&str, Variable); 11] = [
    ("KUBECONFIG", Variable::Kubeconfig),
    ("PORT", Variable::Port),
    ("WEBHOOK_PORT", Variable::WebhookPort),
    ("CA_CERT", Variable::CaCert),
    ("TLS_CERT", Variable::TlsCert),
    ("TLS_KEY", Variable::TlsKey),
    ("PROMETHEUS_URL", Variable::PrometheusUrl),
    ("EXPORTER_URL", Variable::ExporterUrl),
    ("BIND_ADDRESS", Variable::BindAddress),
    ("HOST_ADDRESS", Variable::HostAddress),
    ("FOLDER", Variable::Folder),
];

/// Text with variables, kept as pieces of literal text, each with the variable that follows it.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Template(Vec<(String, Option<Variable>)>);

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (mut pieces, mut rest) = (Vec::new(), text.as_str());
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                pieces.push((format!("{before}${{"), None));
                rest = after;
                continue;
            }
            let (name, after) = after
                .split_once('}')
                .ok_or("a ${ is never closed; write $${ for those characters themselves")?;
            pieces.push((before.to_owned(), Some(variable(name)?)));
            rest = after;
        }
        pieces.push((rest.to_owned(), None));
        Ok(Self(pieces))
    }
}

fn variable(name: &str) -> Result<Variable, String> {
    if let Some(time) = name.strip_prefix("SCALED:") {
        return duration::parse_go(time).map(Variable::Scaled).map_err(|error| error.to_string());
    }
    let of_providers = Provider::ALL.into_iter().flat_map(|provider| provider.variables);
    let known: Vec<_> = NAMES
        .into_iter()
        .chain(of_providers.map(|name| (*name, Variable::OfProvider(name))))
        .collect();
    let found = known.iter().find(|(known, _)| *known == name).map(|(_, variable)| *variable);
    found.ok_or_else(|| {
        let names: Vec<_> = known.iter().map(|(name, _)| *name).collect();
        format!("unknown variable ${{{name}}}; there are {} and SCALED:duration", names.join(", "))
    })
}

impl Template {
    /// The template's text, if it has no variables.
    pub fn literal(&self) -> Option<&str> {
        match &self.0[..] {
            [(text, None)] => Some(text),
            _ => None,
        }
    }

    pub fn fill(&self, value: impl Fn(Variable) -> String) -> String {
        self.0
            .iter()
            .map(|(text, variable)| text.clone() + &variable.map(&value).unwrap_or_default())
            .collect()
    }

    pub fn uses(&self, variable: Variable) -> bool {
        self.0.iter().any(|(_, used)| *used == Some(variable))
    }

    /// Whether this is a URL on the program's own loopback port, the only kind that is probed.
    pub fn is_own_url(&self) -> bool {
        let is_loopback = |start: &str| {
            ["http://127.0.0.1:", "https://127.0.0.1:", "http://localhost:", "https://localhost:"]
                .contains(&start)
        };
        let [(start, Some(Variable::Port)), (path, _), ..] = &self.0[..] else { return false };
        is_loopback(start) && path.starts_with('/')
    }
}
