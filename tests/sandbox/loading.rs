//! Files that are not plugins, and components that would take too long to compile.

use std::time::Duration;

use kubetrial::sandbox::Limits;
use support::{Run, Scratch, assert_says, kubetrial, wat};

use crate::assembled::{Assembled, OWN_FUNCTIONS, PLAIN, load, with_module};
use crate::limits;

#[test]
fn each_wrong_kind_of_file_is_told_how_to_fix_it() {
    let assemble = |text: &str| wat::parse_str(text).unwrap();
    let importing = |items| Assembled { items, ..PLAIN }.bytes();
    let build = "cargo build --release --target wasm32-wasip2";
    let wasip1 = r#"(module (import "wasi_snapshot_preview1" "proc_exit" (func (param i32))))"#;
    let files = [
        (Vec::new(), "this is not WebAssembly", build),
        (b"<html>Not found</html>".into(), "this is not WebAssembly", build),
        (assemble("(module)"), "this is a core module, not a component", build),
        (assemble(wasip1), "this is a wasip1 build, not a component", build),
        (assemble("(component)"), "this component is not a kubetrial plugin", "export!"),
        (PLAIN.bytes()[..100].into(), "damaged or cut off", "copy or build the file again"),
        (
            Assembled { wit_version: "2.0.0", ..PLAIN }.bytes(),
            "built for version 2.0.0 of kubetrial:plugin",
            "build it again",
        ),
        (
            Assembled { wit_version: "0.9.0", ..PLAIN }.bytes(),
            "built for version 0.9.0 of kubetrial:plugin",
            "build it again",
        ),
        (
            importing(r#"(import "acme:db/query" (instance (export "run" (func))))"#),
            "it imports acme:db/query",
            "only kubetrial:plugin and WASI",
        ),
        (
            importing(
                r#"(import "kubetrial:plugin/host@1.9.0" (instance (export "later" (func))))"#,
            ),
            "imports do not match this host",
            "upgrade kubetrial",
        ),
        (with_module("(memory 1 1 shared)"), "it does not compile", "without threads"),
    ];
    let scratch = Scratch::default();
    for (bytes, fault, help) in files {
        let error = kubetrial(["inspect", &scratch.write("wrong.wasm", bytes)]).exits(2).stderr;
        ["wrong.wasm: ", fault, help].iter().for_each(|phrase| assert_says(&error, phrase));
    }
    assert_says(
        kubetrial(["inspect", &scratch.path("absent.wasm")]).exits(2).stderr,
        "absent.wasm: cannot read it",
    );
}

#[test]
fn a_later_minor_version_loads() {
    load(&Assembled { wit_version: "1.4.0", ..PLAIN }.bytes(), Limits::default()).unwrap();
}

#[test]
fn no_truncation_of_a_component_loads_or_panics() {
    let whole = PLAIN.bytes();
    // The names at the end are optional, so stop short of them.
    let needed = whole.windows(6).rposition(|window| window == b"@1.0.0").unwrap();
    assert!((0..needed).all(|length| load(&whole[..length], Limits::default()).is_err()));
}

#[test]
fn the_size_of_a_component_is_limited() {
    let component = PLAIN.bytes();
    load(&component, limits(|it| it.component_bytes = component.len())).unwrap();
    let error = load(&component, limits(|it| it.component_bytes = component.len() - 1));
    assert_says(error.unwrap_err(), "raise the limit component-size");
}

#[test]
fn the_number_of_functions_is_limited() {
    let component = with_module(&"(func)".repeat(10));
    load(&component, limits(|it| it.component_functions = OWN_FUNCTIONS + 10)).unwrap();
    let error = load(&component, limits(|it| it.component_functions = OWN_FUNCTIONS + 9));
    assert_says(error.unwrap_err(), "has 13 functions, and may have 12");
}

#[test]
fn the_size_of_a_function_is_limited() {
    // The count of locals, each `unreachable`, each `nop` and the end have a byte; a constant has 18.
    let function = |bytes: usize| {
        let (wide, narrow) = ((bytes - 4) / 18, (bytes - 4) % 18);
        let (narrow, wide) = ("nop ".repeat(narrow), "v128.const i64x2 0 0 ".repeat(wide));
        with_module(&format!("(func unreachable {narrow}{wide} unreachable)"))
    };
    load(&function(2 << 20), Limits::default()).unwrap();
    assert_says(
        load(&function((2 << 20) + 1), Limits::default()).unwrap_err(),
        "split that function",
    );
}

#[test]
fn components_that_multiply_are_refused() {
    let nested = |levels| {
        let tenfold =
            |inner| format!("(component {inner} {})", "(instance (instantiate 0))".repeat(10));
        let items = (0..levels).fold("(component)".to_owned(), |inner, _| tenfold(inner));
        load(&Assembled { items: &items, ..PLAIN }.bytes(), Limits::default())
    };
    nested(4).unwrap();
    assert_says(nested(5).unwrap_err(), "may expand to more than 10000 instances");
}

#[test]
fn a_late_compile_is_abandoned() {
    let component = with_module(&"(func)".repeat(500));
    let error = load(&component, limits(|it| it.compile_time = Duration::from_nanos(1)));
    assert_says(error.unwrap_err(), "did not compile within 1ns");
}

#[test]
fn the_binary_ends_a_compile_that_takes_too_much_memory_or_time() {
    let scratch = Scratch::default();
    let inspect = |module: &str, limit: &str| {
        let file = scratch.write("plugin.wasm", with_module(module));
        let mut command = support::command();
        command.args(["inspect", &file, "--limit", limit]).env("KUBETRIAL_CACHE_DIR", "");
        Run::from(command.output().unwrap())
    };
    inspect("(func)", "compile-memory=100MiB").exits(0);
    // Three bytes of a loop become blocks and a check of the deadline.
    let loops = format!("(func {})", "loop end ".repeat(200_000));
    let error = inspect(&loops, "compile-memory=100MiB").exits(2).stderr;
    assert_says(&error, "plugin.wasm: compiling it takes more than 100 MiB");
    assert_says(&error, "raise the limit compile-memory");
    assert_says(inspect(&loops, "compile-time=1ms").exits(2).stderr, "did not compile within 1ms");
}

#[test]
fn a_schema_must_be_json_of_a_modest_size() {
    let with_schema =
        |schema: &str| load(&Assembled { schema, ..PLAIN }.bytes(), Limits::default());
    let padded = |bytes: usize| format!("{{}}{}", " ".repeat(bytes - 2));
    with_schema(&padded(1 << 20)).unwrap();
    assert_says(with_schema(&padded((1 << 20) + 1)).unwrap_err(), "may have 1048576");
    assert_says(
        with_schema(&"[".repeat(10_000)).unwrap_err(),
        "the args schema of Assembled is not JSON",
    );
}

#[test]
fn a_file_cannot_take_a_bundled_plugins_name() {
    let error = load(&Assembled { name: "DefaultEvictor", ..PLAIN }.bytes(), Limits::default());
    assert_says(error.unwrap_err(), "a plugin named DefaultEvictor is already registered");
}
