use std::process::ExitCode;

/// With glibc's allocator, each cached link wastes about 3 kB: the freed memory of the task that loaded it.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    waypost::cli::run()
}
