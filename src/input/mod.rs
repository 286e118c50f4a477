//! Text, YAML and manifests as users write them, and the errors that point at their mistakes.

pub mod cells;
pub mod manifest;
pub mod pasted;
pub mod placement;
pub mod removed;
pub mod schema;
pub mod spelling;
pub mod text;
