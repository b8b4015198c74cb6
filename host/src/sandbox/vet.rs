//! Looks a file over before any time goes into compiling it.

use wasmtime::wasmparser::{BinaryReaderError, ComponentInstance, Encoding, Parser, Payload};

use super::Limits;
use crate::InputError;

const BUILD_HELP: &str = "build the plugin as a cdylib that calls kubetrial_guest::export!, with \
                          `cargo build --release --target wasm32-wasip2`";
const PACKAGE: &str = "kubetrial:plugin/";
const ENTRY_POINT: &str = "kubetrial:plugin/plugin@";
/// Compile time and memory grow faster than a function's size.
const FUNCTION_BYTES: usize = 2 << 20;
/// Components that instantiate each other multiply, and the compiler expands them all.
const EXPANSION: usize = 10_000;

#[derive(Default)]
struct Survey {
    is_component: bool,
    imports_preview1: bool,
    entry_version: Option<String>,
    functions: usize,
    largest_function: usize,
    /// An upper bound on the component instances that it expands to.
    expansion: usize,
}

fn survey(bytes: &[u8]) -> Result<Survey, BinaryReaderError> {
    let mut survey = Survey { expansion: 1, ..Survey::default() };
    // For each module or component that is open, how many components it instantiates.
    let mut open: Vec<usize> = Vec::new();
    for payload in Parser::new(0).parse_all(bytes) {
        match payload? {
            Payload::Version { encoding, .. } => {
                survey.is_component |= encoding == Encoding::Component;
                open.push(0);
            }
            Payload::End(_) => {
                survey.expansion = survey.expansion.saturating_mul(open.pop().unwrap_or(0).max(1));
            }
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    survey.imports_preview1 |= import?.module == "wasi_snapshot_preview1";
                }
            }
            Payload::CodeSectionEntry(body) => {
                survey.functions += 1;
                survey.largest_function = survey.largest_function.max(body.as_bytes().len());
            }
            Payload::ComponentInstanceSection(instances) => {
                for instance in instances {
                    if let (ComponentInstance::Instantiate { .. }, Some(count)) =
                        (instance?, open.last_mut())
                    {
                        *count += 1;
                    }
                }
            }
            Payload::ComponentExportSection(exports) if open.len() == 1 => {
                for export in exports {
                    if let Some(version) = export?.name.name.strip_prefix(ENTRY_POINT) {
                        survey.entry_version = Some(version.into());
                    }
                }
            }
            _ => {}
        }
    }
    Ok(survey)
}

pub(super) fn too_large(file: &str, limits: &Limits) -> InputError {
    InputError::new(file, format_args!("the file has more than {} bytes", limits.component_bytes))
        .help("build it with --release and strip it, or raise the limit component-size")
}

pub(super) fn vet(file: &str, bytes: &[u8], limits: &Limits) -> Result<(), InputError> {
    let error = |message: &str| InputError::new(file, message);
    if bytes.len() > limits.component_bytes {
        return Err(too_large(file, limits));
    }
    if !bytes.starts_with(b"\0asm") {
        return Err(error("this is not WebAssembly").help(BUILD_HELP));
    }
    let survey = survey(bytes).map_err(|why| {
        error(&format!("the WebAssembly is damaged or cut off: {}", why.message()))
            .at(format_args!("byte {}", why.offset()))
            .help("copy or build the file again")
    })?;
    if !survey.is_component {
        let what = if survey.imports_preview1 { "a wasip1 build" } else { "a core module" };
        return Err(error(&format!("this is {what}, not a component")).help(BUILD_HELP));
    }
    match survey.entry_version {
        None => return Err(error("this component is not a kubetrial plugin").help(BUILD_HELP)),
        Some(version) if !version.starts_with("1.") => {
            return Err(error(&format!(
                "this plugin is built for version {version} of kubetrial:plugin, and this host speaks version 1"
            ))
            .help("build it again with this release's kubetrial-guest or WIT, or use the kubetrial that it was built for"));
        }
        Some(_) => {}
    }
    if survey.functions > limits.component_functions {
        let (has, most) = (survey.functions, limits.component_functions);
        return Err(error(&format!("the component has {has} functions, and may have {most}"))
            .help("build it with --release, or raise the limit component-functions"));
    }
    if survey.largest_function > FUNCTION_BYTES {
        return Err(error(&format!("a function has more than {FUNCTION_BYTES} bytes of code"))
            .help("split that function"));
    }
    if survey.expansion > EXPANSION {
        return Err(error(&format!(
            "its nested components may expand to more than {EXPANSION} instances"
        ))
        .help("compose fewer components"));
    }
    Ok(())
}

/// The error for a component whose imports the host cannot supply.
pub(super) fn unlinkable(file: &str, imports: &[String], why: &wasmtime::Error) -> InputError {
    let foreign =
        imports.iter().find(|name| !name.starts_with(PACKAGE) && !name.starts_with("wasi:"));
    match foreign {
        Some(name) => {
            InputError::new(file, format_args!("it imports {name}, which no plugin can have"))
                .help("a plugin may import only kubetrial:plugin and WASI 0.2")
        }
        None => InputError::new(file, format_args!("its imports do not match this host: {why:#}"))
            .help(
                "upgrade kubetrial, or build the plugin with this release's kubetrial-guest or WIT",
            ),
    }
}
