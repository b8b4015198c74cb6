//! Declares the record of a pod or node from one table.

/// Each entry names something that is kept, gives its type, reads it from the manifest, and lists
/// the fields through which plugins see it, each with a constructor of [`Field`](super::fields::Field).
/// Entries are read in their order, so one may take from the manifest what no later one needs.
///
/// `shared` entries are stored once for all objects that are equal in them, and have a class.
macro_rules! table {
    (
        $record:ident, $unshared:ident, $interners:ident, $id:ty;
        read($manifest:ident: $manifest_type:ty, $json:ident);
        shared {$(
            $(#[$shared_doc:meta])* $shared:ident: $shared_type:ty = $read_shared:expr,
            { $($shared_field:literal => $shared_form:ident($show_shared:expr),)* }
        )*}
        own {$(
            $(#[$own_doc:meta])* $own:ident: $own_type:ty = $read_own:expr,
            { $($own_field:literal => $own_form:ident($show_own:expr),)* }
        )*}
    ) => {
        #[derive(Clone, Debug)]
        pub(crate) struct $record {
            $($(#[$shared_doc])* pub $shared: $crate::cluster::part::Part<$shared_type>,)*
            $($(#[$own_doc])* pub $own: $own_type,)*
        }

        /// A record before its shared entries have been looked up, which needs the cluster.
        pub(crate) struct $unshared {
            $(pub(super) $shared: $shared_type,)*
            $(pub(super) $own: $own_type,)*
        }

        #[derive(Clone, Default)]
        pub(super) struct $interners {
            $(pub $shared: $crate::cluster::part::Interner<$shared_type>,)*
        }

        impl $unshared {
            pub(super) fn read(
                mut $manifest: $manifest_type,
                $json: bytes::Bytes,
            ) -> Result<Self, String> {
                Ok(Self { $($shared: $read_shared,)* $($own: $read_own,)* })
            }

            pub(super) fn share(self, interners: &mut $interners) -> $record {
                $record {
                    $($shared: interners.$shared.intern(self.$shared),)*
                    $($own: self.$own,)*
                }
            }
        }

        impl $record {
            #[allow(dead_code, reason = "nodes are never compared")]
            pub(super) fn classes(&self) -> smallvec::SmallVec<[u32; 16]> {
                smallvec::smallvec![$(self.$shared.class()),*]
            }

            /// The place among [`Self::classes`] of the entry that a field shows, if it is shared.
            #[allow(dead_code, reason = "nodes are never compared")]
            pub(super) fn part_behind(field: &str) -> Option<usize> {
                let fields: &[&[&str]] = &[$(&[$($shared_field),*]),*];
                fields.iter().position(|shown| shown.contains(&field))
            }

            /// `name` ends with its colon if the field takes a key.
            pub(super) fn field<'a>(
                cluster: &'a $crate::cluster::Cluster,
                name: &str,
                key: &'a str,
            ) -> Option<$crate::cluster::fields::Field<'a, $id>> {
                use $crate::cluster::fields::{Field, Reading};
                let own = Reading::<$id> { cluster, key, class: None };
                Some(match name {
                    $($($shared_field => {
                        let class = Some((|it| it.$shared.class()) as fn(&Self) -> u32);
                        Field::$shared_form(Reading { class, ..own }, $show_shared)
                    })*)*
                    $($($own_field => Field::$own_form(own, $show_own),)*)*
                    _ => return None,
                })
            }
        }
    };
}
pub(super) use table;
