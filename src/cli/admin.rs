//! The operator's commands. They work beside running servers, which follow within a second.

use std::io::{Write, stdout};

use clap::Subcommand;
use serde_json::{Value, json};

use super::Outcome;
use crate::{
    config::Config,
    error::Error,
    model::{ApiKey, Email, Host, HostError, Link, Name, Origin, Plan, Scope, Workspace},
    service::Service,
    store,
    tenants::NewKey,
};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Make a workspace and its first API key
    CreateWorkspace {
        /// Also its host: NAME.<root>
        #[arg(value_parser = Name::parse)]
        name: Name,
        #[arg(long, value_name = "EMAIL", value_parser = Email::parse)]
        owner: Email,
        /// Of the key
        #[arg(long, default_value = "write")]
        scope: Scope,
        /// Without one there is no quota
        #[arg(long, value_parser = Name::parse)]
        plan: Option<Name>,
    },
    /// List the workspaces
    ListWorkspaces,
    /// Make an API key. It is shown this once
    CreateKey {
        #[arg(value_parser = Name::parse)]
        workspace: Name,
        #[arg(long, default_value = "write")]
        scope: Scope,
        /// What the key is for
        #[arg(long)]
        label: Option<String>,
    },
    /// List a workspace's keys
    ListKeys {
        #[arg(value_parser = Name::parse)]
        workspace: Name,
    },
    /// Stop a key at once
    RevokeKey {
        #[arg(value_parser = Name::parse)]
        workspace: Name,
        /// Its id, or the key itself
        key: String,
    },
    /// Give a workspace a domain with no DNS proof, taking it from any other
    AddDomain {
        #[arg(value_parser = Name::parse)]
        workspace: Name,
        #[arg(value_parser = Host::parse)]
        host: Host,
    },
    /// Make a plan, or replace its limits. A limit that is left out is none
    DefinePlan {
        #[arg(value_parser = Name::parse)]
        name: Name,
        #[arg(long)]
        links: Option<u64>,
        /// Custom domains, verified or not
        #[arg(long)]
        domains: Option<u64>,
    },
    /// List the plans
    ListPlans,
    /// Give a workspace a plan, or with no PLAN lift its quota
    SetPlan {
        #[arg(value_parser = Name::parse)]
        workspace: Name,
        #[arg(value_parser = Name::parse)]
        plan: Option<Name>,
    },
    /// Show whose a link is and everywhere it leads
    ShowLink {
        /// A whole short URL, or /code for the root
        short_url: String,
    },
    /// Stop one link. Nobody can change it or have its code
    Ban { short_url: String },
    /// Lift a ban
    Unban { short_url: String },
    /// List the banned links
    ListBans,
    /// Stop all of a workspace's links and keys
    Suspend {
        #[arg(value_parser = Name::parse)]
        workspace: Name,
    },
    /// Lift a suspension
    Resume {
        #[arg(value_parser = Name::parse)]
        workspace: Name,
    },
    /// Stop every link to a host and its subdomains, and refuse new ones
    Block {
        /// A host, or a URL on it
        #[arg(value_parser = host_or_url)]
        host: Host,
    },
    /// Lift a block
    Unblock {
        #[arg(value_parser = host_or_url)]
        host: Host,
    },
    /// List the blocked hosts
    ListBlocks,
}

pub(super) async fn run(command: Command, config: &Config) -> Outcome {
    let (service, _) = Service::start(config, store::open(&config.store).await?).await?;
    let root =
        config.base_url.clone().unwrap_or_else(|| Origin::new(false, Host::localhost(), Some(config.port)));
    match execute(command, &service, &root).await {
        Ok(result) => Ok(writeln!(stdout(), "{result:#}")?),
        // The operator may know the cause, which a visitor is not told.
        Err(Error::Store(cause)) => Err(format!("the store failed: {cause}").into()),
        Err(error) => Err(error.into()),
    }
}

async fn execute(
    command: Command,
    Service { tenants, links, directory, .. }: &Service,
    root: &Origin,
) -> Result<Value, Error> {
    let id = async |name: &Name| Ok::<_, Error>(tenants.workspace(name).await?.id);
    let describe = |workspace: Workspace| {
        let host = directory.sites().workspace_host(&workspace.name);
        let Workspace { name, owner, plan, suspended, created_at, .. } = workspace;
        json!({"workspace": name, "host": host, "owner": owner, "plan": plan, "suspended": suspended, "created_at": created_at})
    };
    let describe_link = async |link: Link| {
        let workspace = match link.workspace {
            Some(id) => Some(tenants.workspace_by_id(id).await?),
            None => None,
        };
        let host = workspace
            .as_ref()
            .map_or_else(|| root.host().clone(), |workspace| links.host_of(&link, workspace, root));
        let options = &link.details.options;
        let urls = [&link.url].into_iter().chain(options.alternatives()).chain(&options.fallback_url);
        Ok::<_, Error>(json!({
            "short_url": root.with_host(host).short_url(&link.key.code),
            "workspace": workspace.map(|workspace| workspace.name),
            "destinations": urls.filter(|url| !url.is_empty()).collect::<Vec<_>>(),
            "clicks": link.clicks.people,
            "created_at": link.created_at,
            "deleted": options.deleted,
            "banned": options.banned,
        }))
    };
    Ok(match command {
        Command::CreateWorkspace { name, owner, scope, plan } => {
            let workspace = tenants.create_workspace(name, owner, plan).await?;
            let key = tenants.create_key(workspace.id, scope, None).await?;
            with_secret(describe(workspace), key)
        }
        Command::ListWorkspaces => tenants.workspaces().await?.into_iter().map(describe).collect(),
        Command::CreateKey { workspace, scope, label } => {
            let key = tenants.create_key(id(&workspace).await?, scope, label).await?;
            with_secret(describe_key(&key.record), key)
        }
        Command::ListKeys { workspace } => {
            tenants.keys(id(&workspace).await?).await?.iter().map(describe_key).collect()
        }
        Command::RevokeKey { workspace, key } => {
            describe_key(&tenants.revoke_key(id(&workspace).await?, key.trim()).await?)
        }
        Command::AddDomain { workspace, host } => {
            tenants.add_domain(&tenants.workspace(&workspace).await?, &host, root).await?;
            json!({"workspace": workspace, "host": host, "verified": true, "cname": tenants.domain_target(root)})
        }
        Command::DefinePlan { name, links, domains } => {
            let plan = Plan { name, links, domains };
            tenants.define_plan(&plan).await?;
            json!(plan)
        }
        Command::ListPlans => json!(tenants.plans().await?),
        Command::SetPlan { workspace, plan } => {
            describe(tenants.set_plan(id(&workspace).await?, plan).await?)
        }
        Command::ShowLink { short_url } => describe_link(links.look_at(&short_url).await?).await?,
        Command::Ban { short_url } => describe_link(links.ban(&short_url).await?).await?,
        Command::Unban { short_url } => match links.unban(&short_url).await? {
            Some(link) => describe_link(link).await?,
            None => json!({"short_url": short_url, "deleted": true, "banned": false}),
        },
        Command::ListBans => json!(links.bans().await?),
        Command::Suspend { workspace } => describe(tenants.set_suspended(id(&workspace).await?, true).await?),
        Command::Resume { workspace } => describe(tenants.set_suspended(id(&workspace).await?, false).await?),
        Command::Block { host } => {
            tenants.block(&host).await.map(|()| json!({"host": host, "blocked": true}))?
        }
        Command::Unblock { host } => {
            tenants.unblock(&host).await.map(|()| json!({"host": host, "blocked": false}))?
        }
        Command::ListBlocks => json!(tenants.blocks().await?),
    })
}

fn describe_key(key: &ApiKey) -> Value {
    json!({"key_id": key.id, "scope": key.scope, "label": key.label, "created_at": key.created_at})
}

fn with_secret(mut description: Value, key: NewKey) -> Value {
    description["api_key"] = key.secret.into();
    description["key_id"] = key.record.id.into();
    description
}

/// An abuse report holds a URL, and a blocklist from elsewhere may write `*.host`.
fn host_or_url(text: &str) -> Result<Host, HostError> {
    let text = text.trim();
    url::Url::parse(text)
        .ok()
        .and_then(|url| Host::of(&url))
        .map_or_else(|| Host::parse(text.trim_start_matches("*.")), Ok)
}
