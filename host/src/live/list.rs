//! Reads all objects of a kind, page by page.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::api::{Api, ApiError, escape};
use super::kinds::Kind;

const PAGE_SIZE: usize = 500;
const ATTEMPTS: u32 = 3;

/// The objects of one kind as they were at one moment.
pub(super) struct Listing<T> {
    pub items: Vec<T>,
    /// Where a watch goes on from.
    pub version: String,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: PageMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    resource_version: String,
    r#continue: String,
}

/// Lists a kind, keeping of each object only what `keep` makes of its JSON.
pub(super) async fn list<T>(
    api: &Api,
    kind: &Kind,
    keep: impl Fn(&str) -> serde_json::Result<T>,
) -> Result<Listing<T>, ApiError> {
    let (mut items, mut next, mut attempt) = (Vec::new(), String::new(), 1);
    loop {
        let path = format!("{}?limit={PAGE_SIZE}&continue={}", kind.path(), escape(&next));
        let text = match api.read(&path).await {
            // The moment that the earlier pages show has been compacted away.
            Err(error) if error.code() == Some(410) && attempt < ATTEMPTS => {
                (items, next, attempt) = (Vec::new(), String::new(), attempt + 1);
                continue;
            }
            answer => answer?,
        };
        let page: Page = serde_json::from_str(&text)?;
        for item in page.items.unwrap_or_default() {
            items.push(keep(item.get())?);
        }
        next = page.metadata.r#continue;
        if next.is_empty() {
            return Ok(Listing { items, version: page.metadata.resource_version });
        }
    }
}
