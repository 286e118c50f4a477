//! Telling people and CI what happened. Every report is made from the results.

mod attempt;
mod cucumber;
mod details;
mod html;
mod junit;
mod output;
pub mod results;
mod terminal;
mod verdict;

pub use self::{
    details::{details, headline},
    junit::{Dialect as JunitDialect, render as render_junit},
    output::{Format, Output, OutputError, resolved, write_new_feature},
    terminal::Terminal,
    verdict::{Summary, VerdictKind},
};
