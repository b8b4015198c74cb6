//! The command line: the only module that prints.

/// Runs the command that the process arguments name.
pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
