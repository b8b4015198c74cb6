//! Wraps a core module for WASI preview 1 as a component of the world `every-point`.

use anyhow::Result;
use include_dir::{Dir, include_dir};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as ADAPTER_NAME,
    WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER as ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::{Resolve, SourceMap};

static WIT: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/wit");

pub(super) fn wrap(mut module: Vec<u8>) -> Result<Vec<u8>> {
    let mut sources = SourceMap::new();
    for file in WIT.files() {
        sources.push(file.path(), String::from_utf8_lossy(file.contents()));
    }
    let mut resolve = Resolve::new();
    let package = resolve.push_group(sources.parse()?)?;
    let world = resolve.select_world(&[package], Some("every-point"))?;
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)?;
    ComponentEncoder::default().module(&module)?.adapter(ADAPTER_NAME, ADAPTER)?.encode()
}
