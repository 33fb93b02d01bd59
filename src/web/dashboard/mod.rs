//! The landing page, and the pages under `/app`. Each handler there starts as a [`Guest`], and gets at
//! an account, a workspace or the operator's view only by the step that checks the right to it.

mod access;
mod account;
mod breakdown;
mod chart;
mod cookie;
mod domains;
mod entrance;
mod field;
mod files;
mod form;
mod greeting;
mod keys;
mod landing;
mod link_form;
mod link_list;
mod links;
mod maps;
mod members;
mod operator;
mod report;
mod shell;
mod stats;
mod text;
mod utm;
mod variants;
mod workspace;

use access::Guest;
use actix_web::{
    HttpRequest, HttpResponse,
    http::Method,
    web::{self, Data, Payload, ServiceConfig},
};
use futures_util::future::LocalBoxFuture;

use super::{State, pages};
use crate::error::Error;

type Answer = Result<HttpResponse, Error>;
type Handler = fn(Guest) -> LocalBoxFuture<'static, Answer>;

macro_rules! routes {
    ($($path:literal: $($method:ident $handler:path),+;)+) => {
        /// Every method and path, so that a test can try each as each role.
        pub const ROUTES: &[(&str, &str)] = &[$($((stringify!($method), $path)),+),+];

        const HANDLERS: &[(&str, &[(Method, Handler)])] =
            &[$(($path, &[$((Method::$method, |guest| Box::pin($handler(guest)))),+])),+];
    };
}

routes! {
    "/app": GET workspace::start;
    "/app/signup": GET entrance::show_signup, POST entrance::sign_up;
    "/app/login": GET entrance::show_login, POST entrance::sign_in;
    "/app/logout": POST entrance::sign_out;
    "/app/forgot": GET entrance::show_forgot, POST entrance::mail_reset_link;
    "/app/reset": GET entrance::show_reset, POST entrance::reset_password;
    "/app/join": GET entrance::show_invitation, POST entrance::join;
    "/app/report": GET report::show_form, POST report::report_link;
    "/app/account": GET account::show_account, POST account::set_time_zone;
    "/app/account/password": POST account::change_password;
    "/app/account/delete": POST account::delete_account;
    "/app/new-workspace": GET workspace::show_new, POST workspace::create_workspace;
    "/app/w/{workspace}": GET link_list::list_links, POST link_list::change_links;
    "/app/w/{workspace}/links/new": GET links::show_new, POST links::create_link;
    "/app/w/{workspace}/links/import": GET files::import_links, POST files::import_links;
    "/app/w/{workspace}/links/export": GET files::export_links;
    "/app/w/{workspace}/links/{id}": GET stats::show_link;
    "/app/w/{workspace}/links/{id}/edit": GET links::show_edit, POST links::change_link;
    "/app/w/{workspace}/links/{id}/qr": GET links::download_qr;
    "/app/w/{workspace}/links/{id}/csv": GET stats::download_link_csv;
    "/app/w/{workspace}/stats": GET stats::show_workspace;
    "/app/w/{workspace}/stats/csv": GET stats::download_workspace_csv;
    "/app/w/{workspace}/domains": GET domains::list_domains, POST domains::claim_domain;
    "/app/w/{workspace}/domains/{host}": GET domains::show_domain, POST domains::change_domain;
    "/app/w/{workspace}/domains/{host}/verify": POST domains::verify_domain;
    "/app/w/{workspace}/domains/{host}/delete": POST domains::delete_domain;
    "/app/w/{workspace}/domains/{host}/map": GET maps::list_redirects, POST maps::put_redirect;
    "/app/w/{workspace}/domains/{host}/map/delete": POST maps::delete_redirect;
    "/app/w/{workspace}/domains/{host}/map/entities": GET maps::list_entities, POST maps::put_entity;
    "/app/w/{workspace}/domains/{host}/map/entities/delete": POST maps::delete_entity;
    "/app/w/{workspace}/domains/{host}/map/misses": GET maps::list_misses;
    "/app/w/{workspace}/domains/{host}/map/try": GET maps::show_trial;
    "/app/w/{workspace}/domains/{host}/map/import": GET files::import_map, POST files::import_map;
    "/app/w/{workspace}/domains/{host}/map/export": GET files::export_map;
    "/app/w/{workspace}/keys": GET keys::list_keys, POST keys::create_key;
    "/app/w/{workspace}/keys/revoke": POST keys::revoke_key;
    "/app/w/{workspace}/members": GET members::list_members, POST members::invite;
    "/app/w/{workspace}/members/role": POST members::set_role;
    "/app/w/{workspace}/members/remove": POST members::remove_member;
    "/app/w/{workspace}/members/revoke": POST members::revoke_invitation;
    "/app/w/{workspace}/settings": GET workspace::show_settings;
    "/app/w/{workspace}/leave": POST members::leave;
    "/app/w/{workspace}/delete": POST workspace::delete_workspace;
    "/app/operator": GET operator::workspaces::list_workspaces, POST operator::workspaces::change_workspace;
    "/app/operator/plans": GET operator::plans::list_plans, POST operator::plans::define_plan;
    "/app/operator/links": GET operator::abuse::find_links;
    "/app/operator/reports": GET operator::abuse::list_reports, POST operator::abuse::dismiss_reports;
    "/app/operator/bans": GET operator::abuse::list_bans, POST operator::abuse::ban;
    "/app/operator/bans/lift": POST operator::abuse::unban;
    "/app/operator/blocks": GET operator::abuse::list_blocks, POST operator::abuse::block;
    "/app/operator/blocks/lift": POST operator::abuse::unblock;
}

pub(super) fn routes(routes: &mut ServiceConfig) {
    landing::routes(routes);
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
        Some((_, handler)) => async { handler(Guest::read(&request, payload, state).await?).await }.await,
        // Someone has reloaded or bookmarked the answer to a form.
        None if method == Method::GET => {
            Ok(shell::see(request.path().rsplit_once('/').map_or("/app", |(page, _)| page)))
        }
        None if handlers[0].0 == Method::POST => Err(Error::WrongMethod { allowed: "POST" }),
        None if handlers.len() > 1 => Err(Error::WrongMethod { allowed: "GET, HEAD, POST" }),
        None => Err(Error::WrongMethod { allowed: "GET, HEAD" }),
    };
    answer.unwrap_or_else(|error| match error {
        Error::Unauthorized => entrance::ask_to_sign_in(&request),
        error => pages::failure(&error),
    })
}
