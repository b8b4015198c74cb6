//! Which plugins can work as an extender.

use itertools::Itertools;

use crate::sandbox::{Descriptor, Grant, Point};

/// AddPod and RemovePod serve only a what-if, which nothing asks of an extender.
const SERVED: [Point; 5] =
    [Point::PreFilter, Point::PreFilterExtensions, Point::Filter, Point::PreScore, Point::Score];

/// Whether `serve` takes a plugin. The reason reads well after "cannot be served:".
pub(crate) fn check_servable(plugin: &Descriptor) -> Result<(), String> {
    let points = || plugin.points.iter().filter(|point| !point.is_descheduler());
    // The scheduler that asks binds the claims itself.
    let binds_claims =
        |point: Point| point == Point::Reserve && plugin.grants.contains(&Grant::BIND_CLAIMS);
    let beyond =
        points().filter(|point| !SERVED.contains(point) && !binds_claims(**point)).join(", ");
    if !beyond.is_empty() {
        Err(format!("it needs {beyond}, which an extender does not have"))
    } else if !points()
        .any(|point| matches!(point, Point::PreFilter | Point::Filter | Point::Score))
    {
        Err("it neither filters nor scores nodes".to_owned())
    } else {
        Ok(())
    }
}
