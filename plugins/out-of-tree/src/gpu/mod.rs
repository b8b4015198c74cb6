//! GPU sharing with fragmentation gradient descent: Weng et al., "Beware of Fragmentation", USENIX
//! ATC 2023. The names, annotations and args are those of the authors' simulator.

mod devices;
mod fragmentation;
mod score;
mod share;
mod task;

use kubetrial_guest::prelude::*;

pub use score::FgdScore;
pub use share::OpenGpuShare;

/// The simulator gives these two args to all of its plugins. Neither of ours has a use for them.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum DimExtMethod {
    Merge,
    Share,
    Divide,
    Extend,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum NormMethod {
    Node,
    Pod,
    Max,
}
