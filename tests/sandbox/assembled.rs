//! Components in WebAssembly text, for what Rust cannot express.

use kubetrial::sandbox::{Component, Failure, Limits};
use kubetrial::{Error, Host};
use support::wat;

/// A plugin that can describe itself and no more.
pub struct Assembled<'a> {
    pub name: &'a str,
    pub version: &'a str,
    pub description: &'a str,
    pub schema: &'a str,
    pub wit_version: &'a str,
    /// More items for the component, which come first.
    pub items: &'a str,
}

pub const PLAIN: Assembled<'static> = Assembled {
    name: "Assembled",
    version: "1",
    description: "",
    schema: "{}",
    wit_version: "1.0.0",
    items: "",
};

/// Three functions and this much memory come before whatever `items` adds.
pub const OWN_FUNCTIONS: usize = 3;
pub const OWN_MEMORY: usize = 32 << 16;

impl Assembled<'_> {
    pub fn bytes(&self) -> Vec<u8> {
        let Self { name, version, description, schema, wit_version, items } = self;
        // A list of one descriptor, the descriptor's six pointers and lengths, and then their text.
        let fields = [name, version, description, "", "", schema];
        let (mut words, mut text) = (vec![8, 1], Vec::new());
        for field in fields {
            text.resize(text.len().next_multiple_of(4), 0);
            words.extend([56 + text.len() as u32, field.len() as u32]);
            text.extend(field.bytes());
        }
        let bytes = words.into_iter().flat_map(u32::to_le_bytes).chain(text);
        let data: String = bytes.map(|byte| format!("\\{byte:02x}")).collect();
        let text = format!(
            r#"(component {items}
              (core module $own
                (memory (export "memory") 32)
                (data (i32.const 0) "{data}")
                (func (export "describe") (result i32) i32.const 0)
                (func (export "create") (param i32 i32 i32 i32) (result i32) unreachable)
                (func (export "realloc") (param i32 i32 i32 i32) (result i32) unreachable))
              (core instance $own (instantiate $own))
              (alias core export $own "memory" (core memory $memory))
              (alias core export $own "realloc" (core func $realloc))
              (type $descriptor (record
                (field "name" string) (field "version" string) (field "description" string)
                (field "points" (list string)) (field "grants" (list string))
                (field "args-schema" string)))
              (func $describe (result (list $descriptor))
                (canon lift (core func $own "describe") (memory $memory)))
              (func $create (param "name" string) (param "args" string) (result (result (error string)))
                (canon lift (core func $own "create") (memory $memory) (realloc $realloc)))
              (instance $plugin
                (export "descriptor" (type $descriptor))
                (export "describe" (func $describe))
                (export "create" (func $create)))
              (export "kubetrial:plugin/plugin@{wit_version}" (instance $plugin)))"#
        );
        wat::parse_str(text).unwrap()
    }
}

/// A plugin that also instantiates a core module of these items.
pub fn with_module(items: &str) -> Vec<u8> {
    let items = format!("(core module $more {items}) (core instance (instantiate $more))");
    Assembled { items: &items, ..PLAIN }.bytes()
}

pub fn load(component: &[u8], limits: Limits) -> kubetrial::Result<Component> {
    Host::new()?.set_cache_folder(None).set_limits(limits).load_bytes("assembled.wasm", component)
}

/// The failure of a component that compiles, and is stopped as it starts.
#[track_caller]
pub fn stopped(component: &[u8], limits: Limits) -> Failure {
    match load(component, limits) {
        Err(Error::Plugin(failure)) if failure.plugin == "assembled.wasm" => *failure,
        other => panic!("expected the component to be blamed, and got {other:?}"),
    }
}
