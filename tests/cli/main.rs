//! The `plimsoll` binary, run as a user runs it.
#![allow(clippy::unwrap_used, reason = "a test helper may panic")]

mod bugs;
mod certify;
mod clients;
mod clock;
mod cluster_api_tools;
mod clusters;
mod components;
mod daily;
mod editors;
mod emulators;
mod explore;
mod founding;
mod idle;
mod infrastructure;
mod input;
mod karpenter;
mod kind;
mod kubernetes_fields;
mod leak_tools;
mod lifecycle;
mod limits;
mod provisioning;
mod readers;
mod real_files;
mod reports;
mod scripted;
mod selection;
mod shards;
mod stalls;
mod subjects;
mod support;
mod tools;
mod versions;
mod vocabulary;
