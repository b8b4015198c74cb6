//! The code that wit-bindgen writes for the contract, and short names for its parts.

#[allow(missing_docs, unsafe_code, clippy::undocumented_unsafe_blocks)]
pub mod generated {
    wit_bindgen::generate!({
        path: "wit",
        world: "every-point",
        pub_export_macro: true,
        export_macro_name: "export_component",
    });
}

pub(crate) use generated::exports::kubetrial::plugin as exports;
pub(crate) use generated::kubetrial::plugin::{
    claims, cluster, evictor, host, matching, objects, scheduling, statuses, verdicts, writes,
};
