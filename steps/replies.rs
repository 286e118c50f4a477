//! Steps that check the responses of the resource, custom and external metrics APIs, for any path.

use serde_json::Value;
use url::{Position, Url};

use super::{
    Definition, InputError, Step,
    args::Args,
    facts::{Document, Fact, Name},
    subset::difference,
};
use crate::{
    input::manifest::ObjectRef,
    judge::{Reading, State},
    k8s::{
        metrics::{ALL_PODS, MetricsApi},
        node::{is_label_key, is_label_value},
        object::is_dns_name,
    },
    record::{Reply, View},
    world::{Impostor, Requirement, World, expect_refused},
};

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::state(
            "the reply to {text} matches",
            r#"the reply to "/apis/metrics.k8s.io/v1beta1/pods" matches:"#,
            "Any path and query of the three metrics APIs, compared as an object is",
            |args| {
                let (path, wanted) = (path(args)?, args.pattern(Document::Reply)?);
                args.prepared_state(async move |_: &mut World| {
                    let wanted = wanted.clone();
                    Ok(on_reply(&path, format!("the reply has {wanted}"), move |_, body| {
                        let difference = difference(&wanted, body);
                        Ok(Reading {
                            holds: difference.is_none(),
                            seen: difference.unwrap_or_else(|| "it matches".to_owned()),
                        })
                    }))
                })
            },
        )
        .with_doc_string(),
        Definition::state(
            "the reply to {text} lists {count} items?",
            r#"the reply to "/apis/metrics.k8s.io/v1beta1/nodes" lists 2 items"#,
            "The length of its `items`",
            |args| {
                let (path, count) = (path(args)?, args.count()?);
                args.prepared_state(async move |_: &mut World| {
                    Ok(on_reply(&path, format!("items: {count}"), move |_, body| {
                        // Go writes an empty list as null.
                        let actual =
                            body.get("items").map(|items| items.as_array().map_or(0, Vec::len));
                        Ok(Reading {
                            holds: actual.is_some_and(|actual| count.admits(actual)),
                            seen: actual.map_or("it is no list".to_owned(), |actual| {
                                format!("{actual} items")
                            }),
                        })
                    }))
                })
            },
        ),
        Definition::state(
            "the reply to {text} has the status {number}",
            r#"the reply to "/apis/metrics.k8s.io/v1beta1/nodes/none" has the status 404"#,
            "Its HTTP status",
            |args| {
                let (path, wanted) = (path(args)?, args.number()?);
                args.prepared_state(async move |_: &mut World| {
                    Ok(on_any_reply(&path, format!("the status {wanted}"), move |_, reply| {
                        let (status, why) = reply.as_ref().map_or_else(
                            |refusal| (refusal.status, refusal.message.as_str()),
                            |_| (Some(200), "OK"),
                        );
                        let seen =
                            status.map_or(why.to_owned(), |status| format!("{status}: {why}"));
                        Ok(Reading { holds: status.map(u32::from) == Some(wanted), seen })
                    }))
                })
            },
        ),
        Definition::happening(
            "the metrics pipeline refuses a client with {no certificate|a certificate of another authority|a certificate of another name}",
            "the metrics pipeline refuses a client with no certificate",
            "Or `a certificate of another authority`, or `of another name`. The client goes \
             straight to the pipeline and claims to be an administrator. With the API \
             server's certificate, the same request must succeed",
            |args| {
                let impostor = match args.word().rsplit(' ').next() {
                    Some("authority") => Impostor::OtherAuthority,
                    Some("name") => Impostor::OtherName,
                    _ => Impostor::NoCertificate,
                };
                args.deadline()?;
                args.needs.require_metrics_api(MetricsApi::Resource);
                args.needs.require(Requirement::FrontProxyKey);
                Step::waiting(async move |world| expect_refused(&world.testbed, impostor).await)
            },
        ),
    ]
}

/// Takes the path and query of a request to a metrics API, and returns them with spaces escaped.
fn path(args: &mut Args<'_>) -> Result<String, InputError> {
    let text = args.text();
    let url = text
        .starts_with('/')
        .then(|| Url::parse(&format!("http://localhost{text}")).ok())
        .flatten();
    let found = url.and_then(|url| {
        Some((
            MetricsApi::of_path(url.path())?,
            url[Position::BeforePath..Position::AfterQuery].to_owned(),
        ))
    });
    let (api, path) = found.ok_or_else(|| {
        args.error(format!("\"{text}\" is no path of a metrics API; write it like {ALL_PODS}"))
    })?;
    args.needs.require_metrics_api(api);
    note_names(args, &text);
    Ok(path)
}

/// Notes the namespace, pod and label selectors in a request, for the lint. A misspelt namespace or
/// selector would just list no items, and a misspelt pod would just not be found.
fn note_names(args: &mut Args<'_>, text: &str) {
    let (path, query) = text.split_once('?').unwrap_or((text, ""));
    let after = |word| path.split('/').skip_while(move |part| *part != word).nth(1);
    for (kind, name) in [("Namespace", after("namespaces")), ("Pod", after("pods"))] {
        if let Some(name) = name.filter(|name| is_dns_name(name)) {
            args.facts.push(Fact::Names(Name::Object(ObjectRef::new(kind, None, name))));
        }
    }
    let selectors = form_urlencoded::parse(query.as_bytes()).filter(|it| it.0 == "labelSelector");
    for (_, selector) in selectors {
        let pairs = selector.split(',').filter_map(|pair| pair.split_once('='));
        let pairs = pairs.filter(|(key, value)| is_label_key(key) && is_label_value(value));
        args.facts.extend(pairs.map(|(key, value)| Fact::Selects(key.into(), value.into())));
    }
}

/// Builds a state that polls `path` and judges the body of the latest reply. The state does not
/// hold while the reply is an error.
pub fn on_reply(
    path: &str,
    expected: String,
    read: impl Fn(&View, &Value) -> Result<Reading, String> + 'static,
) -> State {
    on_any_reply(path, expected, move |view, reply| match reply {
        Ok(body) => read(view, body),
        Err(refusal) => Ok(Reading { holds: false, seen: refusal.message.clone() }),
    })
}

/// Builds a state that polls `path` and judges the latest reply, even if it is an error.
fn on_any_reply(
    path: &str,
    expected: String,
    read: impl Fn(&View, &Reply) -> Result<Reading, String> + 'static,
) -> State {
    let polled = path.to_owned();
    State::new(expected, move |view| {
        read(view, view.replies.get(&polled).ok_or("the metrics API has not been asked yet")?)
    })
    .polling(path)
}
