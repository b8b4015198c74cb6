//! Which extension points a plugin serves, and how to see it as each one's trait.

use std::any::Any;

macro_rules! table {
    ($($point:ident $field:ident $($list:ident $name:literal)?,)*) => {
        #[derive(Default)]
        pub struct Table {
            pub(super) interfaces: Vec<&'static str>,
            pub(super) watches: Vec<&'static str>,
            $(pub(super) $field: Option<fn(&mut dyn Any) -> Option<&mut (dyn crate::$point + 'static)>>,)*
        }

        /// A function for each point, under its trait's name, so that the compiler's complaint
        /// about a word in `export!` is at that word.
        #[allow(non_snake_case)]
        pub mod points {$(
            pub fn $point<T: crate::$point + 'static>(table: &mut super::Table) {
                $(table.$list.push($name);)?
                table.$field = Some(|plugin| Some(plugin.downcast_mut::<T>()?));
            }
        )*}
    };
}

table! {
    Deschedule deschedule interfaces "deschedule",
    Balance balance interfaces "balance",
    EvictorFilter evictor_filter interfaces "evictor-filter",
    PreEvictionFilter pre_eviction_filter interfaces "pre-eviction-filter",
    PreEnqueue pre_enqueue interfaces "pre-enqueue",
    QueueSort queue_sort interfaces "queue-sort",
    PreFilter pre_filter interfaces "pre-filter",
    PreFilterExtensions pre_filter_extensions interfaces "pre-filter-extensions",
    Filter filter interfaces "filter",
    PostFilter post_filter interfaces "post-filter",
    PreScore pre_score interfaces "pre-score",
    Score score interfaces "score",
    Reserve reserve interfaces "reserve",
    Permit permit interfaces "permit",
    PreBind pre_bind interfaces "pre-bind",
    Bind bind interfaces "bind",
    PostBind post_bind interfaces "post-bind",
    FilterNeeds filter_needs,
    WatchPods watch_pods watches "pods",
    WatchNodes watch_nodes watches "nodes",
    WatchObjects watch_objects watches "objects",
}
