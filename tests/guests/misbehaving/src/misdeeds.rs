//! The misdeeds that are not a wrong answer.

use std::hash::{BuildHasher, RandomState};
use std::hint::black_box;
use std::io::Write;
use std::net::TcpStream;
use std::time::{Duration, Instant, SystemTime};
use std::{env, fs, process, thread};

use crate::bindings::kubetrial::plugin::{cluster, evictor, host, matching, objects, scheduling};
use crate::{amount, misdeed, text};

pub fn log(message: &str) {
    host::log(host::Level::Info, message);
}

/// Uses only the call stack, and asks the filters from the bottom of it.
#[inline(never)]
fn recurse(depth: i64) -> u64 {
    match depth {
        0 => ask_filters(),
        _ => recurse(depth - 1).rotate_left(1) ^ host::random(),
    }
}

#[inline(never)]
fn ask_filters() -> u64 {
    evictor::filter(&[0]).len() as u64
}

/// Uses the stack that Rust keeps in linear memory, which runs out first.
fn recurse_with_buffers(outer: &[u8; 4096]) -> u8 {
    let buffer = black_box(*outer);
    if buffer[0] == 0 { recurse_with_buffers(&buffer) ^ black_box(&buffer)[1] } else { 0 }
}

fn evict(pod: u32) {
    if let Err(refusal) = evictor::evict(pod, "move", text()) {
        log(&refusal.cause);
    }
}

pub fn commit() -> Result<(), String> {
    let (times, size) = (0..amount(), amount() as usize);
    match misdeed() {
        "loop" => times.for_each(|turn| _ = black_box(turn)),
        "call-host" => times.for_each(|_| _ = cluster::pod_column("priority", 0)),
        "ask-filters" => times.for_each(|_| _ = ask_filters()),
        "sleep" => {
            let started = Instant::now();
            thread::sleep(Duration::from_secs(amount() as u64));
            log(&format!("slept {} days", started.elapsed().as_secs() / 86_400));
        }
        "hoard" => times.for_each(|_| _ = black_box(vec![1u8; 1 << 20].leak())),
        "hoard-state" => {
            times.for_each(|key| scheduling::write_state(&key.to_string(), &[1; 1 << 16]));
        }
        "recurse" => _ = black_box(recurse(amount())),
        "recurse-with-buffers" => _ = black_box(recurse_with_buffers(&[0; 4096])),
        "transfer" => log(&"x".repeat(size)),
        "long-list" => _ = cluster::replicas(&vec![0; size]),
        "log" => times.for_each(|_| log("123456789")),
        "print" => times.for_each(|_| println!("123456789")),
        "print-and-panic" => {
            times.for_each(|_| eprintln!("123456789"));
            panic!("{}", text());
        }
        "evict-again" => times.for_each(|_| evict(0)),
        "evict-all" => (0..cluster::pod_count()).for_each(evict),
        "evict-at-random" => evict((host::random() % u64::from(cluster::pod_count())) as u32),
        "panic" => panic!("{}", text()),
        "exit" => process::exit(0),
        "pod-id" => log(&cluster::pod_name(amount() as u32)),
        "node-id" => log(&cluster::node_name(amount() as u32)),
        "pod-id-in-list" => _ = evictor::filter(&[0, amount() as u32]),
        "node-id-in-set" => _ = matching::fits_any_node(0, &[1 << amount()]),
        "read-file" => log(&format!("{:?}", fs::read_to_string(text()).ok())),
        "write-file" => log(&format!("{:?}", fs::write(text(), "written").ok())),
        "connect" => _ = TcpStream::connect(text()).and_then(|mut peer| peer.write_all(b"hello")),
        "read-kind" => match objects::list_objects(text(), None, "") {
            Ok(objects) => log(&format!("read {}", objects.len())),
            Err(error) => log(&error.cause),
        },
        "prometheus" => _ = evictor::query_prometheus("up"),
        "look-around" => {
            log(&format!("{} variables, {} arguments", env::vars().count(), env::args().count()));
            log(&format!("{:?}", SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()));
            log(&format!("{} {}", host::random(), RandomState::new().hash_one(0)));
        }
        "speak" => {
            log(text());
            println!("{}", text());
            evictor::note(text());
            (0..cluster::pod_count()).for_each(|pod| evictor::remark(pod, text()));
            (0..cluster::pod_count()).for_each(evict);
            return Err(text().into());
        }
        _ => crate::scheduling::commit(),
    }
    Ok(())
}
