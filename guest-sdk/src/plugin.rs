//! How a plugin is built from its args.

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Handle, Result};

/// A plugin that checks its args, or has state besides them.
///
/// A type that derives `Deserialize` and `JsonSchema`, and needs no more, can do without this
/// trait: it is then its own args, and its doc comment is its description.
///
/// ```
/// use kubetrial_guest::prelude::*;
///
/// #[derive(Deserialize, JsonSchema)]
/// #[serde(rename_all = "camelCase", deny_unknown_fields)]
/// struct Args {
///     priority_class: String,
/// }
///
/// struct KeepImportant {
///     threshold: i32,
/// }
///
/// impl Plugin for KeepImportant {
///     const DESCRIPTION: &str = "Keeps pods at or above a priority class.";
///     type Args = Args;
///
///     fn new(args: Args, handle: &Handle) -> Result<Self> {
///         let threshold = handle.priority_of_class(&args.priority_class);
///         Ok(Self { threshold: threshold.context("priorityClass")? })
///     }
/// }
/// ```
pub trait Plugin: Sized + 'static {
    /// A sentence on what it does. If empty, the doc comment of the args is taken.
    const DESCRIPTION: &'static str = "";

    /// What its `args` are read into: a struct of its own, `Self` or [`NoArgs`]. A field that is
    /// null reads as absent.
    type Args: DeserializeOwned + JsonSchema;

    /// Builds the plugin. An error is shown as a fault in the policy or configuration, so it
    /// should name the key.
    fn new(args: Self::Args, handle: &Handle) -> Result<Self>;
}

/// The args of a plugin that has none.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct NoArgs;
