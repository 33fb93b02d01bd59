//! The command line.

mod admin;
mod background;
mod backup;
mod files;
mod map;
mod migrate;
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
    migrations,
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
    Feature(FeatureCommand),
    /// Write everything to a file that any store can restore. Servers can keep running
    Backup {
        /// Use - for standard output
        file: PathBuf,
    },
    /// Fill an empty store from a backup
    Restore {
        /// Use - for standard input
        file: PathBuf,
    },
    /// Upgrade the store to this release's format. The server also does that when it starts. Older
    /// releases cannot start on the store afterwards, so take a backup first
    Migrate,
}

/// The commands that use the features, and may run beside a server.
#[derive(Subcommand)]
enum FeatureCommand {
    /// Manage workspaces, keys, domains and plans, and stop abuse. Each command prints JSON
    #[command(subcommand)]
    Admin(admin::Command),
    /// Import a workspace's links from a file, such as another shortener's export
    Import {
        #[arg(value_parser = Name::parse)]
        workspace: Name,
        #[command(flatten)]
        import: files::Import,
        /// Put every link on this domain (default: the domain in each row)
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

/// A command's error is only printed, so it needs no type of its own.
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
    let result = match command {
        Command::Serve => {
            let _sentry = telemetry::init(&config.log_filter, config.sentry_dsn.clone());
            return runtime
                .block_on(serve::serve(&config))
                .inspect_err(|error| _ = sentry::capture_error(error.as_ref()));
        }
        // The other commands write no log. Each prints only its result or its error.
        Command::Backup { file } => runtime.block_on(backup::back_up(&file, &config)),
        Command::Restore { file } => runtime.block_on(backup::restore(&file, &config)),
        Command::Migrate => {
            runtime.block_on(async { print(&migrate::migrate(&config, open_store(&config).await?).await?) })
        }
        Command::Feature(command) => runtime.block_on(run_feature_command(command, &config)),
    };
    result.map_err(with_cause)
}

/// Some errors hide their cause from visitors, but the operator needs it.
fn with_cause(error: Box<dyn Error>) -> Box<dyn Error> {
    match error.downcast_ref() {
        Some(crate::error::Error::Store(cause)) => format!("the store failed: {cause}").into(),
        Some(crate::error::Error::Internal(cause)) => cause.as_str().into(),
        _ => error,
    }
}

async fn run_feature_command(command: FeatureCommand, config: &Config) -> CommandResult {
    let store = match command {
        // A mistyped setting must not give a new, empty store that needs no repair.
        FeatureCommand::Admin(admin::Command::Repair { .. }) => open_existing_store(config).await?,
        _ => open_store(config).await?,
    };
    let (service, _) = Service::start(config, store, None, Clock::system()).await?;
    tokio::select! {
        result = use_feature(command, config, &service) => result,
        never = migrations::stop_writes_on_newer_format(&*service.store) => match never {},
    }
}

async fn use_feature(command: FeatureCommand, config: &Config, service: &Service) -> CommandResult {
    let root = config.root(config.port);
    match command {
        FeatureCommand::Admin(command) => print(&admin::run(command, service, &root).await?),
        FeatureCommand::Import { workspace, import, domain } => {
            let workspace = service.tenants.workspace(&workspace).await?;
            let context = WriteContext { actor: Actor::Operator, workspace: &workspace, root: &root };
            import.run(domain, async |sheet, run| service.import_links(&context, sheet, run).await).await
        }
        FeatureCommand::Export { workspace, file } => {
            let workspace = service.tenants.workspace(&workspace).await?;
            files::export(service.export_links(&workspace, &root).await?, &file).await
        }
        FeatureCommand::Map(command) => map::run(command, service, &root).await,
    }
}

async fn open_store(config: &Config) -> Result<Arc<dyn Store>, Box<dyn Error>> {
    let store = store::open(&config.store).await?;
    check_no_restore_is_unfinished(&*store).await?;
    Ok(store)
}

async fn open_existing_store(config: &Config) -> Result<Arc<dyn Store>, Box<dyn Error>> {
    let store = store::open_existing(&config.store).await?;
    check_no_restore_is_unfinished(&*store).await?;
    Ok(store)
}

async fn check_no_restore_is_unfinished(store: &dyn Store) -> CommandResult {
    if crate::backup::has_unfinished_restore(store).await? {
        return Err(
            "a restore to this store has not finished, so links are missing. Run `waypost restore` again"
                .into(),
        );
    }
    Ok(())
}

fn print(result: &impl serde::Serialize) -> CommandResult {
    let mut out = BufWriter::new(stdout());
    serde_json::to_writer_pretty(&mut out, result)?;
    Ok(writeln!(out).and_then(|()| out.flush())?)
}
