//! The landing page, and the pages under `/app`. Each handler there starts as a [`PageRequest`], and gets at
//! an account, a workspace or the operator's view only by the step that checks the right to it.

pub(crate) mod auth;
pub(crate) mod links;
mod operator;
mod stats;
pub(crate) mod ui;
mod workspace;

use actix_web::{
    HttpRequest, HttpResponse,
    http::Method,
    web::{self, Data, Payload, ServiceConfig},
};
use auth::{access::PageRequest, account, sign_in};
use futures_util::future::LocalBoxFuture;
use ui::shell;

use super::{State, redirect::pages, site::report};
use crate::error::Error;

pub(crate) type Answer = Result<HttpResponse, Error>;
type Handler = fn(PageRequest) -> LocalBoxFuture<'static, Answer>;

macro_rules! routes {
    ($($path:literal: $($method:ident $handler:path),+;)+) => {
        /// Every method and path, so that a test can try each as each role.
        pub const ROUTES: &[(&str, &str)] = &[$($((stringify!($method), $path)),+),+];

        const HANDLERS: &[(&str, &[(Method, Handler)])] =
            &[$(($path, &[$((Method::$method, |guest| Box::pin($handler(guest)))),+])),+];
    };
}

routes! {
    "/app": GET workspace::settings::start;
    "/app/signup": GET sign_in::show_signup, POST sign_in::sign_up;
    "/app/login": GET sign_in::show_login, POST sign_in::sign_in;
    "/app/logout": POST sign_in::sign_out;
    "/app/forgot": GET sign_in::show_forgot, POST sign_in::mail_reset_link;
    "/app/reset": GET sign_in::show_reset, POST sign_in::reset_password;
    "/app/join": GET sign_in::show_invitation, POST sign_in::join;
    "/app/report": GET report::show_form, POST report::report_link;
    "/app/account": GET account::show_account, POST account::set_time_zone;
    "/app/account/password": POST account::change_password;
    "/app/account/delete": POST account::delete_account;
    "/app/new-workspace": GET workspace::settings::show_new, POST workspace::settings::create_workspace;
    "/app/w/{workspace}": GET links::list::list_links, POST links::list::change_links;
    "/app/w/{workspace}/links/new": GET links::edit::show_new, POST links::edit::create_link;
    "/app/w/{workspace}/links/import": GET workspace::transfer::import_links, POST workspace::transfer::import_links;
    "/app/w/{workspace}/links/export": GET workspace::transfer::export_links;
    "/app/w/{workspace}/links/{id}": GET stats::page::show_link;
    "/app/w/{workspace}/links/{id}/edit": GET links::edit::show_edit, POST links::edit::change_link;
    "/app/w/{workspace}/links/{id}/qr": GET links::edit::download_qr;
    "/app/w/{workspace}/links/{id}/csv": GET stats::page::download_link_csv;
    "/app/w/{workspace}/stats": GET stats::page::show_workspace;
    "/app/w/{workspace}/stats/csv": GET stats::page::download_workspace_csv;
    "/app/w/{workspace}/domains": GET workspace::domains::list_domains, POST workspace::domains::claim_domain;
    "/app/w/{workspace}/domains/{host}": GET workspace::domains::show_domain, POST workspace::domains::change_domain;
    "/app/w/{workspace}/domains/{host}/verify": POST workspace::domains::verify_domain;
    "/app/w/{workspace}/domains/{host}/delete": POST workspace::domains::delete_domain;
    "/app/w/{workspace}/domains/{host}/map": GET workspace::maps::list_redirects, POST workspace::maps::put_redirect;
    "/app/w/{workspace}/domains/{host}/map/delete": POST workspace::maps::delete_redirect;
    "/app/w/{workspace}/domains/{host}/map/entities": GET workspace::maps::list_entities, POST workspace::maps::put_entity;
    "/app/w/{workspace}/domains/{host}/map/entities/delete": POST workspace::maps::delete_entity;
    "/app/w/{workspace}/domains/{host}/map/misses": GET workspace::maps::list_misses;
    "/app/w/{workspace}/domains/{host}/map/try": GET workspace::maps::show_trial;
    "/app/w/{workspace}/domains/{host}/map/import": GET workspace::transfer::import_map, POST workspace::transfer::import_map;
    "/app/w/{workspace}/domains/{host}/map/export": GET workspace::transfer::export_map;
    "/app/w/{workspace}/keys": GET workspace::keys::list_keys, POST workspace::keys::create_key;
    "/app/w/{workspace}/keys/revoke": POST workspace::keys::revoke_key;
    "/app/w/{workspace}/members": GET workspace::members::list_members, POST workspace::members::invite;
    "/app/w/{workspace}/members/role": POST workspace::members::set_role;
    "/app/w/{workspace}/members/remove": POST workspace::members::remove_member;
    "/app/w/{workspace}/members/revoke": POST workspace::members::revoke_invitation;
    "/app/w/{workspace}/settings": GET workspace::settings::show_settings;
    "/app/w/{workspace}/leave": POST workspace::members::leave;
    "/app/w/{workspace}/delete": POST workspace::settings::delete_workspace;
    "/app/operator": GET operator::workspaces::list_workspaces, POST operator::workspaces::change_workspace;
    "/app/operator/plans": GET operator::plans::list_plans, POST operator::plans::define_plan;
    "/app/operator/links": GET operator::abuse::find_links;
    "/app/operator/reports": GET operator::abuse::list_reports, POST operator::abuse::dismiss_reports;
    "/app/operator/bans": GET operator::abuse::list_bans, POST operator::abuse::ban;
    "/app/operator/bans/lift": POST operator::abuse::unban;
    "/app/operator/blocks": GET operator::abuse::list_blocks, POST operator::abuse::block;
    "/app/operator/blocks/lift": POST operator::abuse::unblock;
}

pub(crate) fn routes(routes: &mut ServiceConfig) {
    for (path, handlers) in HANDLERS {
        let serve = move |request, payload, state| serve(handlers, request, payload, state);
        routes.service(web::resource([path.to_string(), format!("{path}/")]).to(serve));
    }
}

async fn serve(
    handlers: &[(Method, Handler)],
    request: HttpRequest,
    payload: Payload,
    state: Data<State>,
) -> HttpResponse {
    let method = if request.method() == Method::HEAD { &Method::GET } else { request.method() };
    let answer = match handlers.iter().find(|(wanted, _)| wanted == method) {
        Some((_, handler)) => {
            async { handler(PageRequest::read(&request, payload, state).await?).await }.await
        }
        // Someone has reloaded or bookmarked the answer to a form.
        None if method == Method::GET => {
            Ok(shell::see(request.path().rsplit_once('/').map_or("/app", |(page, _)| page)))
        }
        None if handlers[0].0 == Method::POST => Err(Error::WrongMethod { allowed: "POST" }),
        None if handlers.len() > 1 => Err(Error::WrongMethod { allowed: "GET, HEAD, POST" }),
        None => Err(Error::WrongMethod { allowed: "GET, HEAD" }),
    };
    answer.unwrap_or_else(|error| match error {
        Error::Unauthorized => sign_in::ask_to_sign_in(&request),
        error => pages::failure(&error),
    })
}
