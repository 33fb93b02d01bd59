//! The command line.

mod admin;
mod serve;

use std::{error::Error, process::ExitCode};

use clap::{Parser, Subcommand, error::ErrorKind};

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
    /// Manage workspaces, keys, domains and plans, and stop abuse. Each prints JSON
    #[command(subcommand)]
    Admin(admin::Command),
}

/// A command's failure is only ever printed.
type Outcome = Result<(), Box<dyn Error>>;

pub fn run() -> ExitCode {
    let outcome = match Arguments::try_parse() {
        Ok(arguments) => execute(arguments.command.unwrap_or(Command::Serve)),
        Err(help)
            if !help.use_stderr() || help.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand =>
        {
            help.exit()
        }
        Err(error) => Err(in_one_line(&error).into()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("waypost: {error}");
            ExitCode::FAILURE
        }
    }
}

/// clap's first paragraph is the cause; the rest is usage.
fn in_one_line(error: &clap::Error) -> String {
    let text = error.to_string();
    let cause = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    format!("{}. Try --help", cause.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn execute(command: Command) -> Outcome {
    let config = Config::read(&std::env::vars_os().collect())?;
    let runtime = actix_web::rt::System::new();
    match command {
        Command::Serve => {
            let _sentry = telemetry::init(&config);
            runtime
                .block_on(serve::serve(&config))
                .inspect_err(|error| _ = sentry::capture_error(error.as_ref()))
        }
        // No log: a command says one thing, its result or its failure.
        Command::Admin(command) => runtime.block_on(admin::run(command, &config)),
    }
}
