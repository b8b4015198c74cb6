//! Turns plugin types into a component.

// What is `pub` here is only for the macro.
#![allow(missing_docs)]

pub(crate) mod dispatch;
pub(crate) mod entry;
pub(crate) mod table;

/// Makes the crate a component that holds these plugins. Use it once.
///
/// Each plugin is a type, followed by the extension points that it serves. The type either
/// implements [`Plugin`](crate::Plugin), or derives `Deserialize` and `JsonSchema` and is its own
/// args. Settings may follow in braces:
///
/// | Setting | Default | Meaning |
/// |---|---|---|
/// | `name` | The type's name | What a policy or configuration calls it |
/// | `version` | The crate's version | Shown by `kubetrial inspect` |
/// | `grants` | None | What it wants to read or write, such as `read:Pod` |
/// | `declares` | Nothing | [What the host may assume](crate::Declarations) of it |
///
/// [`FilterNeeds`](crate::FilterNeeds), [`WatchPods`](crate::WatchPods),
/// [`WatchNodes`](crate::WatchNodes) and [`WatchObjects`](crate::WatchObjects) are listed like points.
///
/// ```
/// # use kubetrial_guest::prelude::*;
/// /// Keeps pods that have restarted.
/// #[derive(Deserialize, JsonSchema)]
/// struct KeepRestarted;
/// # impl EvictorFilter for KeepRestarted {
/// #     fn filter(&mut self, _: &Handle, _: Pod) -> Result<Verdict> { Ok(Verdict::Allow) }
/// # }
/// # #[derive(Deserialize, JsonSchema)]
/// # struct Gpus;
/// # impl Filter for Gpus {
/// #     fn filter(&mut self, _: &Handle, _: Pod, _: Node) -> Result<Status> { Ok(Status::SUCCESS) }
/// # }
/// # impl Score for Gpus {
/// #     fn score(&mut self, _: &Handle, _: Pod, _: Node) -> Result<i64> { Ok(0) }
/// # }
///
/// kubetrial_guest::export!(
///     KeepRestarted: EvictorFilter,
///     Gpus: Filter + Score { name: "example.com-gpus", grants: ["read:Node"] },
/// );
/// ```
///
/// A point that the type does not implement is a compile error:
///
/// ```compile_fail,E0277
/// # use kubetrial_guest::prelude::*;
/// #[derive(Deserialize, JsonSchema)]
/// struct Idle;
///
/// kubetrial_guest::export!(Idle: Balance);
/// ```
#[macro_export]
macro_rules! export {
    ($(
        $plugin:ident : $point:ident $(+ $more:ident)* $({ $($setting:ident : $value:expr),* $(,)? })?
    ),+ $(,)?) => {
        const _: () = {
            struct KubetrialRegistry;

            impl $crate::__private::Registry for KubetrialRegistry {
                fn entries() -> ::std::vec::Vec<$crate::__private::Entry> {
                    #[allow(unused_imports)]
                    use $crate::__private::FromOwnArgs as _;
                    ::std::vec![$(
                        $crate::__private::Probe::<$plugin>::NEW
                            .entry(::std::stringify!($plugin))
                            .version(::std::env!("CARGO_PKG_VERSION"))
                            .serving($crate::__private::points::$point::<$plugin>)
                            $(.serving($crate::__private::points::$more::<$plugin>))*
                            $($(.$setting($value))*)?
                    ),+]
                }
            }

            type KubetrialExports = $crate::__private::Exports<KubetrialRegistry>;

            #[cfg(target_arch = "wasm32")]
            $crate::__private::bindings::export_component!(
                KubetrialExports with_types_in $crate::__private::bindings
            );

            // A native build exports nothing, and would take the plugins for dead code.
            const _: fn() -> ::std::vec::Vec<$crate::__private::Entry> = KubetrialExports::entries;
        };
    };
}
