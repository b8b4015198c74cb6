//! Tells an archive from its first bytes.

pub(super) const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
const TAR_MAGIC_AT: usize = 257;
/// How much of a file tells whether it is an archive.
pub(super) const MAGIC_BYTES: u64 = TAR_MAGIC_AT as u64 + 8;

pub(super) enum Format {
    Tar,
    Zip,
}

impl Format {
    pub(super) fn of(start: &[u8]) -> Option<Self> {
        match start.get(TAR_MAGIC_AT..) {
            _ if start.starts_with(ZIP_MAGIC) => Some(Self::Zip),
            Some(b"ustar\x0000" | b"ustar  \0") => Some(Self::Tar),
            _ => None,
        }
    }
}
