//! The page that presents the OpenAPI document in Swagger UI.

use actix_web::{
    HttpResponse,
    web::{self, ServiceConfig},
};
use askama::Template;

use crate::web::http::html::render;

#[derive(Template)]
#[template(path = "site/api.html")]
struct ApiReference;

pub(in crate::web) fn routes(routes: &mut ServiceConfig) {
    routes.route("/app/api", web::get().to(async || render(HttpResponse::Ok(), &ApiReference)));
}
