//! The `kubetrial` command.

// Reading a large dump allocates on one thread and frees on another, which glibc does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    kubetrial::cli::main()
}
