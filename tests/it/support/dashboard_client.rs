//! A client that uses the dashboard over plain HTTP, without a browser.

use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use super::{
    api_client::ApiClient,
    between,
    server::{ROOT, Reply, SendRequest, Server},
};

pub const PASSWORD: &str = "correct horse";
/// The form field that a confirmation page adds.
pub const CONFIRMED: (&str, &str) = ("confirmed", "yes");

/// One user on one device. With an empty cookie, the user is signed out.
#[derive(Clone)]
pub struct DashboardClient<'a> {
    pub server: &'a Server,
    pub cookie: String,
    /// The CSRF token that the forms must send.
    pub token: String,
}

pub fn email(name: &str) -> String {
    format!("{name}@example.com")
}

/// The token in an invitation link or a password reset link.
pub fn token_of(link: &str) -> String {
    link.split_once("token=").unwrap().1.split(['"', ' ', '\n']).next().unwrap().to_owned()
}

/// The path of the dashboard's page for a link of the workspace `acme`.
pub fn page_of(link: &Value) -> String {
    format!("/app/w/acme/links/{}", link["id"].as_str().unwrap())
}

impl Server {
    /// A client that is signed out.
    pub fn signed_out_client(&self) -> DashboardClient<'_> {
        DashboardClient { server: self, cookie: String::new(), token: String::new() }
    }

    /// A client for the session that this response has started.
    pub async fn client_for_session(&self, reply: Reply) -> DashboardClient<'_> {
        let cookie = reply.expect(303).header("Set-Cookie").split(';').next().unwrap().to_owned();
        let client = DashboardClient { cookie, ..self.signed_out_client() };
        let page = client.page("/app/account").await;
        DashboardClient { token: between(&page, r#"name="csrf" value=""#, "\"").to_owned(), ..client }
    }

    pub async fn try_sign_in(&self, name: &str, password: &str) -> Reply {
        self.signed_out_client().post("/app/login", &[("email", &email(name)), ("password", password)]).await
    }

    pub async fn sign_in(&self, name: &str) -> DashboardClient<'_> {
        self.client_for_session(self.try_sign_in(name, PASSWORD).await).await
    }

    pub async fn try_sign_up(&self, name: &str, password: &str) -> Reply {
        self.signed_out_client().post("/app/signup", &[("email", &email(name)), ("password", password)]).await
    }

    pub async fn sign_up(&self, name: &str) -> DashboardClient<'_> {
        self.client_for_session(self.try_sign_up(name, PASSWORD).await).await
    }

    /// Uses an invitation link to make an account.
    pub async fn try_join(&self, link: &str, name: &str, password: &str) -> Reply {
        let fields = [("token", &*token_of(link)), ("email", &email(name)), ("password", password)];
        self.signed_out_client().post("/app/join", &fields).await
    }

    pub async fn join(&self, link: &str, name: &str) -> DashboardClient<'_> {
        self.client_for_session(self.try_join(link, name, PASSWORD).await).await
    }

    /// Runs a `waypost admin` command, and returns the link that it prints.
    pub fn printed_link(&self, arguments: &[&str]) -> String {
        self.admin(arguments)["link"].as_str().unwrap().to_owned()
    }

    /// Creates an account that is a member of the workspace `acme`.
    pub async fn add_member(&self, name: &str, role: &str) -> DashboardClient<'_> {
        self.join(&self.printed_link(&["invite", "acme", &email(name), "--role", role]), name).await
    }

    pub async fn operator(&self) -> DashboardClient<'_> {
        self.join(&self.printed_link(&["invite-operator", &email("operator")]), "operator").await
    }

    /// Creates the workspace `acme`. Returns an API client for it, and its signed-in owner.
    pub async fn acme(&self) -> (ApiClient<'_>, DashboardClient<'_>) {
        let created = self.admin(&["create-workspace", "acme", "--owner", &email("owner")]);
        let text = |field: &str| created[field].as_str().unwrap().to_owned();
        self.wait_for_host(&text("host")).await;
        let owner = self.join(&text("owner_link"), "owner").await;
        (ApiClient { server: self, name: text("workspace"), key: text("api_key") }, owner)
    }
}

impl DashboardClient<'_> {
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.server.request(method, ROOT, path).header("Cookie", &self.cookie)
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.request(Method::GET, path).reply().await
    }

    pub async fn page(&self, path: &str) -> String {
        self.get(path).await.expect(200).text
    }

    pub async fn post(&self, path: &str, fields: &[(&str, &str)]) -> Reply {
        self.request(Method::POST, path).form(&[fields, &[("csrf", &self.token)]].concat()).reply().await
    }

    pub async fn is_signed_in(&self) -> bool {
        self.get("/app/account").await.status == 200
    }

    /// The account's id, as the forms on the members page send it. The cookie starts with the id in hex.
    pub fn id(&self) -> String {
        i64::from_str_radix(between(&self.cookie, "=", "_"), 16).unwrap().to_string()
    }

    /// Invites someone to the workspace `acme`, and returns the link that the page shows.
    pub async fn invite(&self, name: &str, role: &str) -> String {
        let reply = self.post("/app/w/acme/members", &[("email", &email(name)), ("role", role)]).await;
        between(&reply.expect(200).text, r#"id="invitation">"#, "<").to_owned()
    }
}

impl Reply {
    #[track_caller]
    pub fn expect_page(&self, status: u16, text: &str) {
        assert!(self.status == status && self.text.contains(text), "no {status} with {text:?}: {self:?}");
    }
}
