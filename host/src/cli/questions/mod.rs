//! The commands that answer an operator's questions.

pub(super) mod compare;
pub(super) mod consolidate;
pub(super) mod drain;
pub(super) mod fit;
pub(super) mod outage;
pub(super) mod why;

use std::process::ExitCode;

use anyhow::Result;

use super::answer::{Answer, OutputArgs};
use super::host::HostArgs;
use super::judging::{AutoscalerArgs, RunArgs, SettingArgs, VerdictArgs};
use crate::Cluster;
use crate::sandbox::Bundle;
use crate::trial::Trial;

/// The flags of every question that is asked in one setting.
#[derive(clap::Args)]
struct QuestionArgs {
    #[command(flatten)]
    run: RunArgs,

    #[command(flatten)]
    setting: SettingArgs,

    #[command(flatten)]
    output: OutputArgs,
}

// For the questions whose verdict is a trial's.
#[derive(clap::Args)]
struct JudgedArgs {
    #[command(flatten)]
    question: QuestionArgs,

    #[command(flatten)]
    autoscaler: AutoscalerArgs,

    #[command(flatten)]
    verdict: VerdictArgs,

    #[command(flatten)]
    host: HostArgs,
}

impl JudgedArgs {
    fn extras(&self) -> Extras<'_> {
        Extras { autoscaler: &self.autoscaler, verdict: &self.verdict, host: &self.host }
    }
}

/// The flags that only some questions have, and those of the host.
struct Extras<'a> {
    autoscaler: &'a AutoscalerArgs,
    verdict: &'a VerdictArgs,
    host: &'a HostArgs,
}

impl QuestionArgs {
    /// For a question of one case.
    fn answer<A: Answer>(
        &self,
        extras: Extras,
        ask: impl FnOnce(&Trial, &Cluster) -> crate::Result<A>,
    ) -> Result<ExitCode> {
        self.answer_cases(extras, |_, _| Ok(1), ask)
    }

    fn answer_cases<A: Answer>(
        &self,
        Extras { autoscaler, verdict, host }: Extras,
        cases: impl FnOnce(&Trial, &Cluster) -> crate::Result<usize>,
        ask: impl FnOnce(&Trial, &Cluster) -> crate::Result<A>,
    ) -> Result<ExitCode> {
        let setting = self.setting.read(autoscaler, verdict)?;
        let ready = self.run.dump.get_ready(host, &Bundle::IN_TREE)?;
        setting.warn_of_unused(&ready, |_| false);
        let trial = verdict.add_to(setting.add_to(self.run.trial(&ready.host)));
        let cases = cases(&trial, ready.cluster)?;
        let mut answer = ask(&trial.seeds(self.run.seeds(ready.cluster, cases)), ready.cluster)?;
        answer.complete(&ready, self.run.fewer_seeds(ready.cluster, cases));
        self.output.format.conclude(&mut answer)
    }
}
