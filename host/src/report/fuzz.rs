//! What the fuzzer found, as text.

use std::fmt::{self, Formatter};

use super::layout::{self, paragraph};
use crate::fuzz::{Found, Report};
use crate::text::{count, thousands};
use crate::trial::Verdict;

impl fmt::Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (name, cases) = (self.plugins.join(", "), count(self.tried, "case"));
        let (label, headline) = match self.verdict {
            Verdict::Fail => {
                ("FAIL  ", format!("{name} has {}.", count(self.found.len(), "fault")))
            }
            Verdict::Warn => {
                ("WARN  ", format!("{name} had no say in any case, so this shows nothing."))
            }
            Verdict::Pass => ("PASS  ", format!("No fault was found in {name}.")),
        };
        paragraph(f, label, &headline)?;
        paragraph(
            f,
            "      ",
            &format!(
                "{} of {cases} from seed {} exercised it.",
                thousands(self.exercised),
                self.seed
            ),
        )?;
        for Found { fault, cases, nodes, pods, file, .. } in &self.found {
            writeln!(f)?;
            paragraph(
                f,
                "fail  ",
                &format!("{}: {}, in {}", fault.kind, fault.plugin, count(*cases, "case")),
            )?;
            paragraph(f, "      why   ", &fault.message)?;
            paragraph(
                f,
                "      case  ",
                &format!("{file} ({}, {})", count(*nodes, "node"), count(*pods, "pod")),
            )?;
        }
        layout::failures(f, &self.failures)?;
        if self.found.is_empty() {
            return Ok(());
        }
        writeln!(f)?;
        paragraph(
            f,
            "next  ",
            "Fix the plugin until `kubetrial test` passes these cases, and keep them as its tests.",
        )
    }
}
