//! Import and export.
//!
//! An upload travels back and forth in its page until it is confirmed. So no node has to remember it,
//! and the store, which may be a small Redis, never holds it.

use actix_web::{HttpResponse, web::Bytes};
use askama::Template;
use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{
    error::Error,
    model::{Host, Role},
    transfer::{Column, ImportOptions, ImportResult, Sheet},
    web::{
        dashboard::{
            Answer,
            auth::access::{PageRequest, WorkspaceMember},
            ui::{field::choices, text},
        },
        http::{body::MAX_FILE_BYTES, files},
    },
};

const SHOWN_ERRORS: usize = 50;

/// What is imported into.
struct Subject {
    /// Of one of the things that rows become.
    noun: &'static str,
    title: String,
    /// The page that lists them, and its name.
    back: (String, String),
    /// Empty for a map.
    domains: Vec<(String, String)>,
}

struct Trial {
    outcome: ImportResult,
    is_done: bool,
    /// In base64.
    file: String,
    used: Vec<String>,
    ignored: Vec<String>,
}

#[derive(Template)]
#[template(path = "dashboard/workspace/import.html")]
struct ImportPage<'a> {
    page: &'a WorkspaceMember,
    subject: &'a Subject,
    trial: Option<Trial>,
}

impl WorkspaceMember {
    fn upload(&self) -> Result<Bytes, Error> {
        let held = || BASE64_STANDARD.decode(self.form.raw("held")).unwrap_or_default().into();
        let file = self.file.clone().unwrap_or_else(held);
        if file.is_empty() { Err(Error::invalid("file", "choose a file that has rows")) } else { Ok(file) }
    }

    /// The form's `step` is none for the preview, `import`, or `failed` for the failed rows.
    async fn take_step<C: Column>(
        &self,
        subject: &Subject,
        import: impl AsyncFn(&mut Sheet<C>, &ImportOptions) -> Result<ImportResult, Error>,
    ) -> Answer {
        let file = self.upload()?;
        let is_previewed = self.form.get("domain") == self.form.get("previewed_domain");
        let step = Some(self.form.get("step")).filter(|step| is_previewed || *step != "import").unwrap_or("");
        let domain = self.form.given("domain").map(Host::parse).transpose();
        let domain = domain.map_err(|error| Error::invalid("domain", error))?;
        let mut sheet = files::open(file.clone()).await?;
        let outcome =
            import(&mut sheet, &ImportOptions { is_dry_run: step != "import", domain, progress: &|_| () })
                .await?;
        if step == "failed" {
            let rows = HttpResponse::Ok().content_type(files::CSV).body(sheet.failed_rows(outcome).await?);
            return Ok(files::saved_as(rows, "failed-rows.csv"));
        }
        let (used, ignored) = sheet.column_names();
        let trial =
            Trial { outcome, is_done: step == "import", file: BASE64_STANDARD.encode(file), used, ignored };
        self.show(&subject.title, &ImportPage { page: self, subject, trial: Some(trial) })
    }

    fn start_over(mut self, subject: &Subject, refusal: Option<Error>) -> Answer {
        self.form.preset("file", "");
        refusal.into_iter().for_each(|error| self.refuse(error));
        self.show(&subject.title, &ImportPage { page: &self, subject, trial: None })
    }
}

pub(crate) async fn import_links(guest: PageRequest) -> Answer {
    let page = guest.insider(Role::Member).await?;
    let hosts = page.link_hosts().await?;
    let own = format!("The one that its row names, or else {}", page.root.host());
    let subject = Subject {
        noun: "link",
        title: "Import links".to_owned(),
        back: (page.path(""), "Links".to_owned()),
        domains: choices([("", &own)].into_iter().chain(hosts.iter().map(|host| (host.as_str(), host)))),
    };
    if !page.is_post() {
        return page.start_over(&subject, None);
    }
    let import = async |sheet: &mut _, run: &ImportOptions| {
        page.state.import_links(&page.write_context(), sheet, run).await
    };
    page.take_step(&subject, import).await.or_else(|error| page.start_over(&subject, Some(error)))
}

pub(crate) async fn import_map(guest: PageRequest) -> Answer {
    let page = guest.insider(Role::Member).await?;
    let map = page.map().await?;
    let subject = Subject {
        noun: "path",
        title: format!("Import redirects to {}", map.host),
        back: (page.path(format_args!("/domains/{}/map", map.host)), "URL map".to_owned()),
        domains: Vec::new(),
    };
    if !page.is_post() {
        return page.start_over(&subject, None);
    }
    let import = async |sheet: &mut _, run: &ImportOptions| map.import(sheet, run).await;
    page.take_step(&subject, import).await.or_else(|error| page.start_over(&subject, Some(error)))
}

pub(crate) async fn export_links(guest: PageRequest) -> Answer {
    let page = guest.insider(Role::Member).await?;
    let export = page.state.export_links(&page.workspace, &page.root).await?;
    Ok(files::stream(export, &format!("links-{}.csv", page.workspace.name)))
}

pub(crate) async fn export_map(guest: PageRequest) -> Answer {
    let page = guest.insider(Role::Viewer).await?;
    let map = page.map().await?;
    Ok(files::stream(page.state.export_map(&map)?, &format!("map-{}.csv", map.host)))
}
