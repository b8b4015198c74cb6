//! Which extension points a plugin serves, and how to see it as each one's trait.

use std::any::Any;

macro_rules! table {
    ($($point:ident $field:ident $interface:literal,)*) => {
        #[derive(Default)]
        pub struct Table {
            pub(super) interfaces: Vec<&'static str>,
            $(pub(super) $field: Option<fn(&mut dyn Any) -> Option<&mut (dyn crate::$point + 'static)>>,)*
        }

        /// A function for each point, under its trait's name, so that the compiler's complaint
        /// about a word in `export!` is at that word.
        #[allow(non_snake_case)]
        pub mod points {$(
            pub fn $point<T: crate::$point + 'static>(table: &mut super::Table) {
                table.interfaces.push($interface);
                table.$field = Some(|plugin| Some(plugin.downcast_mut::<T>()?));
            }
        )*}
    };
}

table! {
    Deschedule deschedule "deschedule",
    Balance balance "balance",
    EvictorFilter evictor_filter "evictor-filter",
    PreEvictionFilter pre_eviction_filter "pre-eviction-filter",
    PreEnqueue pre_enqueue "pre-enqueue",
    QueueSort queue_sort "queue-sort",
    PreFilter pre_filter "pre-filter",
    PreFilterExtensions pre_filter_extensions "pre-filter-extensions",
    Filter filter "filter",
    PostFilter post_filter "post-filter",
    PreScore pre_score "pre-score",
    Score score "score",
    Reserve reserve "reserve",
    Permit permit "permit",
    PreBind pre_bind "pre-bind",
    Bind bind "bind",
    PostBind post_bind "post-bind",
}
