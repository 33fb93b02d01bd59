//! The command line.

mod admin;
mod map;
mod progress;
mod serve;

use std::{
    error::Error,
    io::{Write, stdout},
    process::ExitCode,
};

use clap::{Parser, Subcommand, error::ErrorKind};

use crate::{config::Config, service::Service, store, telemetry};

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
    #[command(flatten)]
    Task(Task),
}

/// What runs beside a server, and ends.
#[derive(Subcommand)]
enum Task {
    /// Manage workspaces, keys, domains and plans, and stop abuse. Each prints JSON
    #[command(subcommand)]
    Admin(admin::Command),
    /// Load a domain's URL map
    #[command(subcommand)]
    Map(map::Command),
}

/// A command's failure is only ever printed.
type Outcome = Result<(), Box<dyn Error>>;

pub fn run() -> ExitCode {
    crate::choose_tls_provider();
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
        Command::Task(task) => {
            runtime.block_on(carry_out(task, &config)).map_err(|error| match error.downcast_ref() {
                // The operator may know the cause, which a visitor is not told.
                Some(crate::error::Error::Store(cause)) => format!("the store failed: {cause}").into(),
                _ => error,
            })
        }
    }
}

async fn carry_out(task: Task, config: &Config) -> Outcome {
    let (service, _) = Service::start(config, store::open(&config.store).await?).await?;
    let root = config.root(config.port);
    match task {
        Task::Admin(command) => print(&admin::run(command, &service, &root).await?),
        Task::Map(command) => map::run(command, &service, &root).await,
    }
}

fn print(result: &impl serde::Serialize) -> Outcome {
    Ok(writeln!(stdout(), "{}", serde_json::to_string_pretty(result)?)?)
}
