//! The cache of compiled code, which the host runs without checking it again.

use std::fs;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use kubetrial::Host;
use support::{Scratch, assert_says};

use crate::assembled::{Assembled, PLAIN};

#[derive(Default)]
struct Cache(Scratch);

impl Cache {
    /// Loads a component that describes a plugin of this name, and checks that it does.
    #[track_caller]
    fn load(&self, name: &str) {
        let mut host = Host::new().unwrap();
        host.set_cache_folder(Some(self.0.path("").into()));
        let component = host.load_bytes("it.wasm", &Assembled { name, ..PLAIN }.bytes()).unwrap();
        assert_eq!(component.plugins()[0].name, name);
    }

    /// With no time to compile, a load succeeds only from the cache.
    fn is_hit(&self) -> bool {
        let mut host = Host::new().unwrap();
        host.set_cache_folder(Some(self.0.path("").into()));
        host.set_limits(crate::limits(|it| it.compile_time = Duration::ZERO));
        host.load_bytes("it.wasm", &Assembled { name: "Honest", ..PLAIN }.bytes()).is_ok()
    }

    fn folder(&self) -> PathBuf {
        self.0.path("compiled").into()
    }

    fn entries(&self) -> Vec<PathBuf> {
        fs::read_dir(self.folder()).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    /// A cache with one entry, and that entry.
    fn of(name: &str) -> (Self, PathBuf) {
        let cache = Self::default();
        cache.load(name);
        let [entry] = cache.entries().try_into().unwrap();
        (cache, entry)
    }
}

#[test]
fn a_truncated_or_altered_entry_is_compiled_again() {
    let (cache, entry) = Cache::of("Honest");
    let good = fs::read(&entry).unwrap();
    // Run as it is, this one would describe a plugin of another name.
    let mut altered = good.clone();
    let name = good.windows(6).position(|window| window == b"Honest").unwrap();
    altered[name..name + 6].copy_from_slice(b"Forged");
    let (_other, of_another) = Cache::of("Forged");
    let of_another = fs::read(of_another).unwrap();
    for bad in [&good[..0], &good[..good.len() / 2], &good[..good.len() - 1], &altered, &of_another]
    {
        fs::write(&entry, bad).unwrap();
        assert!(!cache.is_hit());
        cache.load("Honest");
        assert!(cache.is_hit(), "the entry is fixed");
    }
}

#[test]
fn a_supplied_file_is_never_taken_for_native_code() {
    let (_cache, entry) = Cache::of("Honest");
    assert_says(Host::new().unwrap().load(entry).unwrap_err(), "this is not WebAssembly");
}

#[test]
fn loads_at_the_same_time_leave_one_whole_entry() {
    let cache = Cache::default();
    thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(|| cache.load("Honest"))));
    assert_eq!(cache.entries().len(), 1);
    assert!(cache.is_hit());
}

#[test]
fn a_cache_that_cannot_be_made_costs_only_a_compile() {
    let cache = Cache::default();
    cache.0.write("compiled", "a file is in the way");
    cache.load("Honest");
}

#[cfg(unix)]
mod permissions {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::Cache;

    #[test]
    fn the_cache_is_private_and_is_not_read_once_others_can_write_to_it() {
        let (cache, entry) = Cache::of("Honest");
        for path in [cache.folder(), entry] {
            let private = fs::metadata(&path).unwrap().permissions();
            assert_eq!(private.mode() & 0o077, 0);
            assert!(cache.is_hit());
            for writer in [0o020, 0o002] {
                fs::set_permissions(&path, Permissions::from_mode(private.mode() | writer))
                    .unwrap();
                assert!(!cache.is_hit());
            }
            fs::set_permissions(&path, private).unwrap();
        }
    }

    #[test]
    fn nothing_is_written_to_a_folder_that_others_can_write_to() {
        let cache = Cache::default();
        fs::create_dir(cache.folder()).unwrap();
        fs::set_permissions(cache.folder(), Permissions::from_mode(0o777)).unwrap();
        cache.load("Honest");
        assert!(cache.entries().is_empty());
    }

    #[test]
    fn a_link_is_not_followed() {
        let (cache, entry) = Cache::of("Honest");
        for path in [cache.folder(), entry] {
            let elsewhere = cache.0.path("elsewhere");
            fs::rename(&path, &elsewhere).unwrap();
            symlink(&elsewhere, &path).unwrap();
            assert!(!cache.is_hit());
            fs::remove_file(&path).unwrap();
            fs::rename(&elsewhere, &path).unwrap();
            assert!(cache.is_hit());
        }
    }
}
