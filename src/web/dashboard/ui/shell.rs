//! What surrounds every page: the navigation, and the word on what just happened.

use std::fmt::Display;

use actix_web::{
    HttpResponse,
    http::header::{CACHE_CONTROL, LOCATION},
};
use askama::Template;

use super::form::Form;
use crate::{
    error::Error,
    web::{
        dashboard::{
            Answer,
            auth::access::{PageRequest, SignedInUser, WorkspaceMember},
        },
        http::{html::render, status},
    },
};

/// What `?done=` can say. The address picks a sentence, so that no link can put words on our page.
const NOTICES: [(&str, &str); 14] = [
    ("saved", "Your changes are saved."),
    ("made", "Your short link is ready."),
    ("deleted", "It is deleted."),
    ("welcome", "Welcome! You have joined the workspace."),
    ("claimed", "The domain is added. Now create its two DNS records."),
    ("verified", "The domain is verified. You can put links on it."),
    ("revoked", "It is revoked, and no longer works."),
    ("removed", "They are no longer a member."),
    ("left", "You have left the workspace."),
    ("password", "Your password is changed, and every other device is signed out."),
    ("mailed", "If an account has that address, a link is on its way. It works for an hour."),
    ("reported", "Thank you. The operator of this service will look at the link."),
    ("stopped", "It is stopped on every server."),
    ("lifted", "It works again."),
];

/// The path, the icon and the label of each page in the navigation.
type Menu = &'static [(&'static str, &'static str, &'static str)];

const WORKSPACE_MENU: Menu = &[
    ("", "link", "Links"),
    ("/stats", "chart", "Stats"),
    ("/domains", "globe", "Domains"),
    ("/members", "people", "Members"),
    ("/keys", "key", "API keys"),
    ("/settings", "sliders", "Plan and usage"),
];

const OPERATOR_MENU: Menu = &[
    ("", "people", "Workspaces"),
    ("/plans", "sliders", "Plans"),
    ("/links", "search", "Find a link"),
    ("/reports", "flag", "Reports"),
    ("/bans", "ban", "Bans"),
    ("/blocks", "globe", "Blocklist"),
];

#[derive(Template)]
#[template(path = "dashboard/ui/shell.html")]
struct Shell<'a> {
    guest: &'a PageRequest,
    title: &'a str,
    content: String,
    /// `None` for a page that stands alone.
    frame: Option<Frame<'a>>,
}

struct Frame<'a> {
    person: &'a SignedInUser,
    /// What the switcher shows.
    name: &'a str,
    base: String,
    menu: Menu,
    is_suspended: bool,
}

impl Shell<'_> {
    fn notice(&self) -> Option<&str> {
        NOTICES.iter().find(|(key, _)| *key == self.guest.form.get("done")).map(|(_, text)| *text)
    }
}

impl Frame<'_> {
    fn is_current(&self, path: &str) -> bool {
        let Some(rest) = self.person.request.path().strip_prefix(&self.base) else {
            return false;
        };
        self.menu
            .iter()
            .rfind(|(start, ..)| rest.starts_with(start))
            .is_some_and(|(start, ..)| *start == path)
    }
}

impl PageRequest {
    /// A page with no navigation.
    pub fn show_alone(&self, title: &str, content: &impl Template) -> Answer {
        self.show_in(None, title, content)
    }

    fn show_in(&self, frame: Option<Frame>, title: &str, content: &impl Template) -> Answer {
        let shell = Shell { guest: self, title, content: content.render().map_err(Error::internal)?, frame };
        Ok(render(self.refusal.as_ref().map_or_else(HttpResponse::Ok, status::refuse), &shell))
    }
}

#[derive(Template)]
#[template(path = "dashboard/ui/confirm.html")]
struct Confirmation<'a> {
    form: &'a Form,
    question: &'a str,
    items: &'a [String],
    consequence: &'a str,
    action: &'a str,
    back: &'a str,
}

impl SignedInUser {
    pub fn show(&self, title: &str, content: &impl Template) -> Answer {
        let is_operators = self.request.path().starts_with("/app/operator");
        let named = self
            .memberships
            .iter()
            .find(|(workspace, _)| workspace.name.as_str() == self.segment("workspace"));
        let workspace =
            named.or(self.default_membership()).map(|(workspace, _)| workspace).filter(|_| !is_operators);
        let (name, base, menu) = match workspace {
            Some(workspace) => {
                (workspace.name.as_str(), format!("/app/w/{}", workspace.name), WORKSPACE_MENU)
            }
            None if self.is_operator => ("Operator", "/app/operator".to_owned(), OPERATOR_MENU),
            None => ("No workspace", String::new(), Menu::default()),
        };
        let is_suspended = workspace.is_some_and(|workspace| workspace.suspended);
        self.show_in(Some(Frame { person: self, name, base, menu, is_suspended }), title, content)
    }

    /// The page that asks first, unless this post is the answer to it.
    pub fn ask(&self, question: &str, consequence: &str, action: &str, back: &str) -> Option<Answer> {
        self.ask_about(question, &[], consequence, action, back)
    }

    /// With a list of what it concerns.
    pub fn ask_about(
        &self,
        question: &str,
        items: &[String],
        consequence: &str,
        action: &str,
        back: &str,
    ) -> Option<Answer> {
        let page = Confirmation { form: &self.form, question, items, consequence, action, back };
        self.form.given("confirmed").is_none().then(|| self.show(question, &page))
    }
}

impl WorkspaceMember {
    /// On to a page of the workspace, which will say what was done.
    pub fn done(&self, rest: impl Display, notice: &str) -> Answer {
        done(&self.path(rest), notice)
    }
}

pub(crate) fn see(location: &str) -> HttpResponse {
    HttpResponse::SeeOther()
        .insert_header((LOCATION, location))
        .insert_header((CACHE_CONTROL, "no-store"))
        .finish()
}

pub(crate) fn done(location: &str, notice: &str) -> Answer {
    Ok(see(&format!("{location}{}done={notice}", if location.contains('?') { '&' } else { '?' })))
}
