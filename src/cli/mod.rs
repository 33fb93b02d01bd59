//! The command line.

mod admin;
mod backup;
mod files;
mod map;
mod progress;
mod serve;

use std::{
    error::Error,
    io::{BufWriter, Write, stdout},
    path::PathBuf,
    process::ExitCode,
    sync::Arc,
};

use clap::{Parser, Subcommand, error::ErrorKind};

use crate::{
    config::Config,
    links::WriteContext,
    model::{Actor, Host, Name},
    service::Service,
    store::{self, Store},
    support::clock::Clock,
    telemetry,
};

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
    /// Write everything to a file that any store reads. It works beside a running server
    Backup {
        /// - is standard output
        file: PathBuf,
    },
    /// Fill an empty store from a backup
    Restore {
        /// - is standard input
        file: PathBuf,
    },
}

/// What runs beside a server, and ends.
#[derive(Subcommand)]
enum Task {
    /// Manage workspaces, keys, domains and plans, and stop abuse. Each prints JSON
    #[command(subcommand)]
    Admin(admin::Command),
    /// Import a workspace's links from a file, such as another shortener's export
    Import {
        #[arg(value_parser = Name::parse)]
        workspace: Name,
        #[command(flatten)]
        import: files::Import,
        /// Put every link there, whatever host its row names
        #[arg(long, value_name = "HOST", value_parser = Host::parse)]
        domain: Option<Host>,
    },
    /// Write a workspace's links as CSV
    Export {
        #[arg(value_parser = Name::parse)]
        workspace: Name,
        #[arg(default_value = "-")]
        file: PathBuf,
    },
    /// Sync, import or export a domain's URL map
    #[command(subcommand)]
    Map(map::Command),
}

/// A command's failure is only ever printed.
type CommandResult = Result<(), Box<dyn Error>>;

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

fn execute(command: Command) -> CommandResult {
    let config = Config::read(&std::env::vars_os().collect())?;
    let runtime = actix_web::rt::System::new();
    match command {
        Command::Serve => {
            let _sentry = telemetry::init(&config.log_filter, config.sentry_dsn.clone());
            runtime
                .block_on(serve::serve(&config))
                .inspect_err(|error| _ = sentry::capture_error(error.as_ref()))
        }
        Command::Backup { file } => runtime.block_on(backup::back_up(&file, &config)),
        Command::Restore { file } => runtime.block_on(backup::restore(&file, &config)),
        // No log: a command says one thing, its result or its failure.
        Command::Task(task) => {
            runtime.block_on(carry_out(task, &config)).map_err(|error| match error.downcast_ref() {
                // The operator may know the cause, which a visitor is not told.
                Some(crate::error::Error::Store(cause)) => format!("the store failed: {cause}").into(),
                Some(crate::error::Error::Internal(cause)) => cause.as_str().into(),
                _ => error,
            })
        }
    }
}

async fn carry_out(task: Task, config: &Config) -> CommandResult {
    let (service, _) = Service::start(config, open_store(config).await?, None, Clock::system()).await?;
    let root = config.root(config.port);
    match task {
        Task::Admin(command) => print(&admin::run(command, &service, &root).await?),
        Task::Import { workspace, import, domain } => {
            let workspace = service.tenants.workspace(&workspace).await?;
            let context = WriteContext { actor: Actor::Operator, workspace: &workspace, root: &root };
            import.run(domain, async |sheet, run| service.import_links(&context, sheet, run).await).await
        }
        Task::Export { workspace, file } => {
            let workspace = service.tenants.workspace(&workspace).await?;
            files::export(service.export_links(&workspace, &root).await?, &file).await
        }
        Task::Map(command) => map::run(command, &service, &root).await,
    }
}

async fn open_store(config: &Config) -> Result<Arc<dyn Store>, Box<dyn Error>> {
    let store = store::open(&config.store).await?;
    if crate::backup::is_half_restored(&*store).await? {
        return Err(
            "a restore to this store has not finished, so links are missing. Run `waypost restore` again"
                .into(),
        );
    }
    Ok(store)
}

fn print(result: &impl serde::Serialize) -> CommandResult {
    let mut out = BufWriter::new(stdout());
    serde_json::to_writer_pretty(&mut out, result)?;
    Ok(writeln!(out).and_then(|()| out.flush())?)
}
