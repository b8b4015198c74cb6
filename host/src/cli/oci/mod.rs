//! Plugins by reference.

pub(super) const SCHEME: &str = "oci://";

pub(super) fn pull(
    name: &str,
    _: &std::path::Path,
    _: usize,
) -> Result<Vec<u8>, crate::InputError> {
    Err(crate::InputError::new(name, "references are not built yet"))
}
