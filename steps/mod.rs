//! The vocabulary of Gherkin steps, with one file for each topic.
//!
//! A [`Definition`] pairs a pattern with a function that reads the step's arguments and returns a
//! [`Step`]. All reading happens before any cluster starts, so that bad input is found at once.

mod amounts;
mod api_server;
mod args;
mod autoscaler;

mod definition;
mod events;
mod evictions;
pub mod facts;
mod gauges;
mod glue;
mod group_limits;
mod group_tables;
mod groups;
mod hosts;
mod hpas;
mod node_columns;

mod likeness;
mod load;
mod machines;

mod metrics;
mod nodes;
mod objects;
mod operator;
mod oracles;
mod own;
mod pod_ends;
mod providers;
mod ranges;
pub mod reference;
mod replicas;
mod replies;
mod step;
mod subset;
mod table;
mod time;
mod valueless;
mod vocabulary;
mod workloads;
mod yaml;

pub use self::{
    amounts::amount_of,
    args::{Attachment, InputError, Row, WrittenStep},
    definition::Definition,
    events::known_reasons,
    glue::{Glue, MARK as GLUE_MARK},
    own::{Call, History, ObjectChange, OwnStep, Unrecorded},
    step::{CEILING_NEVER_PASSED, Step},
    vocabulary::Vocabulary,
};

/// All standard steps, each labelled with its topic in the step reference.
fn definitions() -> Vec<Definition> {
    let topics = [
        ("Node groups", [groups::definitions(), group_limits::definitions()].concat()),
        ("Nodes", nodes::definitions()),
        ("Machines that fail", machines::definitions()),
        ("Bare-metal hosts", hosts::definitions()),
        (
            "The autoscaler and its operator",
            [autoscaler::definitions(), operator::definitions()].concat(),
        ),
        ("Oracles", oracles::definitions()),
        ("An API server that misbehaves", api_server::definitions()),
        (
            "Workloads",
            [
                workloads::definitions(),
                pod_ends::definitions(),
                replicas::definitions(),
                evictions::definitions(),
            ]
            .concat(),
        ),
        (
            "Load and HPAs",
            [load::definitions(), gauges::definitions(), hpas::definitions()].concat(),
        ),
        ("The metrics APIs", [metrics::definitions(), replies::definitions()].concat()),
        (
            "Objects, events and time",
            [objects::definitions(), events::definitions(), time::definitions()].concat(),
        ),
    ];
    topics
        .into_iter()
        .chain(providers::topics())
        .flat_map(|(topic, all)| all.into_iter().map(move |it| Definition { topic, ..it }))
        .collect()
}
