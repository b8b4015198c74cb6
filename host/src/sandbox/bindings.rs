//! The code that wasmtime generates from the WIT.

wasmtime::component::bindgen!({
    path: "wit",
    world: "kubetrial:plugin/every-point",
    imports: { default: trappable },
});

pub(super) use self::exports::kubetrial::plugin as points;
pub(super) use self::kubetrial::plugin as wit;

pub(super) mod testing {
    wasmtime::component::bindgen!({
        path: "testing.wit",
        world: "kubetrial:testing/fake",
        imports: { default: trappable },
        additional_derives: [PartialEq, Eq],
    });
}
