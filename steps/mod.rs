//! The vocabulary: one file for each topic.
//!
//! A [`Definition`] pairs a pattern with a function that reads the step's arguments and returns a
//! [`Step`]. All reading happens before any cluster starts, so that bad input is found at once.

mod args;
mod autoscaler;
mod aws;
mod definition;
mod events;
mod evictions;
mod gauges;
mod groups;
mod hosts;
mod hpas;
mod instances;
mod likeness;
mod load;
mod machines;
mod metrics;
mod objects;
mod operator;
mod replicas;
mod replies;
mod step;
mod subset;
mod table;
mod time;
mod vocabulary;
mod workloads;
mod yaml;

pub use self::{
    args::{Attachment, InputError, Row, Written},
    definition::Definition,
    step::Step,
    vocabulary::Vocabulary,
};

fn definitions() -> Vec<Definition> {
    [
        groups::definitions(),
        machines::definitions(),
        hosts::definitions(),
        instances::definitions(),
        aws::definitions(),
        autoscaler::definitions(),
        operator::definitions(),
        evictions::definitions(),
        workloads::definitions(),
        replicas::definitions(),
        load::definitions(),
        gauges::definitions(),
        hpas::definitions(),
        metrics::definitions(),
        replies::definitions(),
        objects::definitions(),
        events::definitions(),
        time::definitions(),
    ]
    .concat()
}
