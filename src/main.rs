use std::process::ExitCode;

fn main() -> ExitCode {
    // The Redis client picks no TLS provider itself. This fails only if one is set already.
    _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    waypost::cli::run()
}
