//! The command line.

mod serve;

use std::{error::Error, process::ExitCode};

use clap::{Parser, Subcommand};

use crate::{config::Config, telemetry};

/// A fast URL shortener. Settings come from the environment; with none, it serves
/// http://localhost:3000 and keeps its links in ./data.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the pages, the API and the short links (the default)
    Serve,
}

/// A command's failure is only ever printed.
type Outcome = Result<(), Box<dyn Error>>;

pub fn run() -> ExitCode {
    match execute(Arguments::parse().command.unwrap_or(Command::Serve)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("waypost: {error}");
            ExitCode::FAILURE
        }
    }
}

fn execute(command: Command) -> Outcome {
    let config = Config::read(&std::env::vars_os().collect())?;
    let _sentry = telemetry::init(&config);
    let outcome = match command {
        Command::Serve => actix_web::rt::System::new().block_on(serve::serve(&config)),
    };
    outcome.inspect_err(|error| _ = sentry::capture_error(error.as_ref()))
}
