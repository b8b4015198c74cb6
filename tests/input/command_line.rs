//! What only the binary shows: standard input, warnings and exit statuses.

use std::fs::File;

use support::{Run, Scratch, assert_says, command};

use crate::{SMALL, gzip};

fn schedule(stdin: impl AsRef<[u8]>, args: &[&str]) -> Run {
    let stdin = File::open(Scratch::default().write("stdin", stdin)).unwrap();
    command()
        .args(["schedule", "-o", "json", "--cluster", "-"])
        .args(args)
        .stdin(stdin)
        .output()
        .unwrap()
        .into()
}

#[test]
fn overlapping_parts_are_joined_with_one_warning() {
    let scratch = Scratch::default();
    let later = scratch.write("later.yaml", SMALL.replace("500m", "3"));
    assert_eq!(schedule(gzip(SMALL), &[]).exits(0).json()["placements"][0]["node"], "a");
    let run = schedule(gzip(SMALL), &["--cluster", &later]).exits(0);
    assert_says(&run.json()["placements"][0]["message"], "Insufficient cpu");
    assert_eq!(run.stderr.matches("the dump repeats 2 objects").count(), 1, "{}", run.stderr);
}

#[test]
fn a_dump_that_may_be_incomplete_draws_a_warning() {
    let scratch = Scratch::default();
    let page = SMALL.replace("resourceVersion: \"\"", "continue: abc");
    let run = schedule(page, &["--cluster", &scratch.write("pods.json", "")]).exits(0);
    assert_says(&run.stderr, "standard input: line 1: this list is one page of several");
    assert_says(&run.stderr, "pods.json: the file holds no objects");
}

#[test]
fn a_cut_off_dump_exits_with_2() {
    let run = schedule("{\"items\": [\n{\"kind\": ", &[]).exits(2);
    assert_says(run.stderr, "standard input: line 2: the JSON ends in the middle of a value");
    assert_eq!(run.stdout, "");
}
