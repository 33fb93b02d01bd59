use std::process::ExitCode;

/// With glibc's allocator each cached link strands the room of the task that loaded it, some 3 kB.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    waypost::cli::run()
}
