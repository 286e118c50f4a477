//! Steps that set the values of custom and external metrics.

use super::{Definition, InputError, Step, args::Args, definition::BuildResult, facts::Fact};
use crate::{
    input::cells::check_keys_differ,
    k8s::{
        metrics::MetricsApi,
        node::is_label_value,
        object::{Labels, labels},
        pod::PodSet,
        quantity::Amount,
    },
    sim::exporter::{Gauge, Source},
    wire::prometheus::is_name,
    world::PodChoice,
};

const NAME_RULE: &str = "use letters, digits and _, and begin with a letter";

pub fn definitions() -> Vec<Definition> {
    vec![
        Definition::action(
            "the custom metric {text} is {word} in {pods}",
            r#"the custom metric "requests" is 10 in the pods of deployment "web""#,
            "In each pod. The value of a custom or external metric is a quantity, which may \
             be negative, or `missing` or `NaN`",
            |args| {
                let (name, value) = (name(args, MetricsApi::Custom)?, value(args)?);
                set_pod_metric(args.pods()?, name, value, Source::EachPod)
            },
        ),
        Definition::action(
            "{object} has a total load of {word} in the custom metric {text}",
            r#"deployment "web" has a total load of 100 in the custom metric "requests""#,
            "Shared among its ready pods",
            |args| {
                let (pods, value) = (PodChoice::All(args.object()), value(args)?);
                set_pod_metric(pods, name(args, MetricsApi::Custom)?, value, Source::AllPods)
            },
        ),
        Definition::action(
            "the custom metric {text} of {object} is {word}",
            r#"the custom metric "hits" of Service "web" is 200"#,
            "Any object",
            |args| {
                let (name, object, value) =
                    (name(args, MetricsApi::Custom)?, args.object(), value(args)?);
                Step::new(async move |world| {
                    let key = world.objects().require(&object).await?.0.key;
                    let mut labels = labels([
                        ("namespace", key.namespace.as_str()),
                        (&object.bare_kind().to_lowercase(), &key.name),
                    ]);
                    labels.retain(|_, value| !value.is_empty());
                    world.testbed.simulators.exporter.set(Gauge {
                        name: name.clone(),
                        source: Source::Object(labels),
                        value,
                    });
                    Ok(())
                })
            },
        ),
        Definition::action(
            "the external metric {text}( with the labels? {text})? is {word}",
            r#"the external metric "queue_length" with the labels "queue=mail" is 30"#,
            "The labels are optional. Each set of them is a series of its own",
            |args| {
                let name = name(args, MetricsApi::External)?;
                let source =
                    Source::External(args.optional(series_labels).transpose()?.unwrap_or_default());
                let gauge = Gauge { name, source, value: value(args)? };
                Step::new(async move |world| {
                    world.testbed.simulators.exporter.set(gauge.clone());
                    Ok(())
                })
            },
        ),
    ]
}

/// Builds a step that sets a custom metric on pods. `source` says whether each pod reports the
/// value or the pods share it.
fn set_pod_metric(
    pods: PodChoice,
    name: String,
    value: Option<f64>,
    source: fn(PodSet) -> Source,
) -> BuildResult {
    Step::new(async move |world| {
        let source = source(world.pods().choose(&pods).await?.pods);
        world.testbed.simulators.exporter.set(Gauge { name: name.clone(), source, value });
        Ok(())
    })
}

fn name(args: &mut Args<'_>, api: MetricsApi) -> Result<String, InputError> {
    args.needs.require_metrics_api(api);
    let name = args.text();
    args.facts.push(Fact::SetsMetric(name.clone()));
    if is_name(&name) {
        Ok(name)
    } else {
        Err(args.error(format!("\"{name}\" cannot name a metric; {NAME_RULE}")))
    }
}

/// Takes a metric's value. `missing` gives `None`.
fn value(args: &mut Args<'_>) -> Result<Option<f64>, InputError> {
    match args.word() {
        "missing" => Ok(None),
        "NaN" => Ok(Some(f64::NAN)),
        word => {
            let (sign, size) = word.strip_prefix('-').map_or((1.0, word), |size| (-1.0, size));
            let size = size
                .parse::<Amount>()
                .map_err(|error| args.error(format!("{error}, or missing, or NaN")))?;
            Ok(Some(sign * size.as_f64()))
        }
    }
}

/// Takes the labels of an external metric's series, written like `queue=mail, zone=a`.
fn series_labels(args: &mut Args<'_>) -> Result<Labels, InputError> {
    let text = args.text();
    check_keys_differ(&text).map_err(|message| args.error(message))?;
    let pairs = text.split(',').map(|pair| {
        let (key, value) = pair.trim().split_once('=')?;
        (is_name(key) && !key.contains(':') && !value.is_empty() && is_label_value(value))
            .then_some((key, value))
    });
    let pairs: Option<Vec<_>> = pairs.collect();
    pairs.map(labels).ok_or_else(|| {
        args.error(format!("write labels like queue=mail, zone=a; in a key, {NAME_RULE}"))
    })
}
