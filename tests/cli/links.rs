//! The manual's links lead somewhere, and lead to every page.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag};
use support::repository;

const AT_THE_TOP: [&str; 4] = ["README.md", "CONTRIBUTING.md", "SECURITY.md", "CHANGELOG.md"];
const FOLDERS: [&str; 8] =
    ["host/", "guest-sdk/", "plugins/", "tests/", "tools/", "wit/", "docs/", ".github/"];

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    let docs = docs.filter(|path| path.extension().is_some_and(|it| it == "md"));
    docs.chain(AT_THE_TOP.map(repository)).map(|path| path.canonicalize().unwrap()).collect()
}

fn each_event<T>(page: &Path, pick: impl Fn(Event) -> Option<T>) -> Vec<T> {
    let text = fs::read_to_string(page).unwrap();
    Parser::new_ext(&text, Options::ENABLE_TABLES).filter_map(pick).collect()
}

/// Each file that a page links to, with the heading if it names one.
fn links(page: &Path) -> Vec<(PathBuf, String)> {
    each_event(page, |event| {
        let Event::Start(Tag::Link { dest_url: url, .. } | Tag::Image { dest_url: url, .. }) =
            event
        else {
            return None;
        };
        let (file, heading) = url.split_once('#').unwrap_or((&url, ""));
        let path = if file.is_empty() { page.into() } else { page.with_file_name(file) };
        (!file.starts_with("https://")).then(|| (path, heading.into()))
    })
}

/// As GitHub makes them of the headings.
fn anchors(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap().to_lowercase();
    let headings = text.lines().filter_map(|line| line.strip_prefix('#')?.split_once(' '));
    let is_kept = |c: &char| c.is_alphanumeric() || " -_".contains(*c);
    headings.map(|it| it.1.chars().filter(is_kept).collect::<String>().replace(' ', "-")).collect()
}

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    for page in pages() {
        for (file, heading) in links(&page) {
            let exists = file.exists() && (heading.is_empty() || anchors(&file).contains(&heading));
            assert!(exists, "{} links to {}#{heading}", page.display(), file.display());
        }
    }
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = repository("README.md").canonicalize().unwrap();
    let linked = links(&readme).into_iter().filter_map(|(file, _)| file.canonicalize().ok());
    let linked: BTreeSet<_> = linked.chain([readme]).collect();
    let missing: Vec<_> = pages().into_iter().filter(|page| !linked.contains(page)).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn the_files_that_contributors_are_sent_to_are_there() {
    for page in
        ["CONTRIBUTING.md", "docs/architecture.md", "docs/releasing.md", "docs/stability.md"]
    {
        let paths = each_event(&repository(page), |event| match event {
            Event::Code(code) if FOLDERS.iter().any(|it| code.starts_with(it)) => {
                Some(code.to_string())
            }
            _ => None,
        });
        assert!(!paths.is_empty(), "{page} names no file");
        paths.iter().for_each(|path| assert!(repository(path).exists(), "{page} names {path}"));
    }
}
