//! The ways in: signing up, signing in, a forgotten password and an invitation.

use actix_web::{HttpRequest, HttpResponse, http::Method};
use askama::Template;

use super::{access::PageRequest, cookie};
use crate::{
    accounts::{InvitationOffer, MIN_PASSWORD_CHARS, Session},
    model::{Email, Token},
    web::dashboard::{
        Answer,
        ui::{
            form::{Form, query},
            shell::{done, see},
        },
    },
};

#[derive(Template)]
#[template(path = "dashboard/auth/sign_up.html")]
struct SignUp<'a> {
    form: &'a Form,
    is_open: bool,
}

#[derive(Template)]
#[template(path = "dashboard/auth/sign_in.html")]
struct SignIn<'a> {
    form: &'a Form,
    allows_signups: bool,
}

#[derive(Template)]
#[template(path = "dashboard/auth/forgot.html")]
struct Forgot<'a> {
    form: &'a Form,
    sends_mail: bool,
}

#[derive(Template)]
#[template(path = "dashboard/auth/reset.html")]
struct Reset<'a> {
    form: &'a Form,
    email: &'a Email,
}

#[derive(Template)]
#[template(path = "dashboard/auth/join.html")]
struct Join<'a> {
    form: &'a Form,
    offer: &'a InvitationOffer,
    signed_in_as: Option<&'a Email>,
    sign_in_url: String,
}

pub(crate) fn password_hint() -> String {
    format!("At least {MIN_PASSWORD_CHARS} characters.")
}

pub(crate) fn ask_to_sign_in(request: &HttpRequest) -> HttpResponse {
    let here = request.uri().path_and_query().map(|here| here.as_str());
    see(&sign_in_url(here.filter(|here| request.method() == Method::GET && *here != "/app")))
}

fn sign_in_url(next: Option<&str>) -> String {
    format!("/app/login{}", query(next.map(|next| ("next", next))))
}

/// Only our own pages, so that a link to the sign-in page cannot lead elsewhere.
fn next_page(form: &Form) -> &str {
    let is_ours = |next: &&str| {
        next.starts_with("/app/")
            && !crate::model::path::decode(next).contains("..")
            && next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
    };
    form.given("next").filter(is_ours).unwrap_or("/app")
}

fn token(guest: &PageRequest) -> Token {
    Token(guest.form.get("token").to_owned())
}

/// Sets the cookie. An account with no time zone takes the one that the page's script found.
async fn admit(guest: &PageRequest, session: &Session, response: HttpResponse) -> Answer {
    if let (None, Some(zone)) = (&session.account.time_zone, guest.form.given("tz")) {
        // A zone that we do not know leaves the account on UTC.
        _ = guest.state.accounts.set_time_zone(session.account.id, zone).await;
    }
    cookie::set(response, Some(&session.token), &guest.root)
}

pub(crate) async fn show_signup(guest: PageRequest) -> Answer {
    if !guest.is_post() && guest.session().await?.is_some() {
        return Ok(see("/app"));
    }
    guest.show_alone("Sign up", &SignUp { form: &guest.form, is_open: guest.state.accounts.allows_signups() })
}

pub(crate) async fn sign_up(mut guest: PageRequest) -> Answer {
    let accounts = &guest.state.accounts;
    let signed_up = async {
        accounts.limit_anonymous(guest.address())?;
        accounts.sign_up(guest.form.get("email"), guest.form.raw("password")).await
    };
    match signed_up.await {
        Ok(session) => return admit(&guest, &session, see("/app")).await,
        Err(error) => guest.refuse(error),
    }
    show_signup(guest).await
}

pub(crate) async fn show_login(guest: PageRequest) -> Answer {
    if !guest.is_post() && guest.session().await?.is_some() {
        return Ok(see(next_page(&guest.form)));
    }
    guest.show_alone(
        "Sign in",
        &SignIn { form: &guest.form, allows_signups: guest.state.accounts.allows_signups() },
    )
}

pub(crate) async fn sign_in(mut guest: PageRequest) -> Answer {
    let accounts = &guest.state.accounts;
    let form = &guest.form;
    let signed_in = async {
        accounts.limit_anonymous(guest.address())?;
        accounts.sign_in(form.get("email"), form.raw("password"), guest.address()).await
    };
    match signed_in.await {
        Ok(session) => return admit(&guest, &session, see(next_page(form))).await,
        Err(error) => guest.refuse(error),
    }
    show_login(guest).await
}

pub(crate) async fn sign_out(guest: PageRequest) -> Answer {
    let person = guest.person().await?;
    person.state.accounts.sign_out(&person.session).await?;
    let next = person.form.given("next").map_or("/app/login", |_| next_page(&person.form));
    cookie::set(see(next), None, &person.root)
}

pub(crate) async fn show_forgot(guest: PageRequest) -> Answer {
    guest.show_alone(
        "Reset your password",
        &Forgot { form: &guest.form, sends_mail: guest.state.accounts.sends_mail() },
    )
}

pub(crate) async fn mail_reset_link(mut guest: PageRequest) -> Answer {
    let accounts = &guest.state.accounts;
    match accounts
        .limit_anonymous(guest.address())
        .and_then(|()| accounts.mail_reset_link(guest.form.get("email")))
    {
        Ok(()) => return done("/app/forgot", "mailed"),
        Err(error) => guest.refuse(error),
    }
    show_forgot(guest).await
}

pub(crate) async fn show_reset(guest: PageRequest) -> Answer {
    let account = guest.state.accounts.account_for_reset(&token(&guest)).await?;
    guest.show_alone("Choose a new password", &Reset { form: &guest.form, email: &account.email })
}

pub(crate) async fn reset_password(mut guest: PageRequest) -> Answer {
    match guest.state.accounts.reset_password(&token(&guest), guest.form.raw("password")).await {
        Ok(session) => return admit(&guest, &session, done("/app", "password")?).await,
        Err(error) => guest.refuse(error),
    }
    show_reset(guest).await
}

pub(crate) async fn show_invitation(mut guest: PageRequest) -> Answer {
    let offer = guest.state.accounts.offer(&token(&guest)).await?;
    let session = guest.session().await?;
    let here = format!("/app/join{}", guest.form.query(&["token"]));
    guest.form.preset("email", &offer.email);
    guest.form.set("next", &here);
    guest.form.token = session.as_ref().map(Session::form_token).unwrap_or_default();
    let signed_in_as = session.as_ref().map(|session| &session.account.email);
    guest.show_alone(
        "You are invited",
        &Join { form: &guest.form, offer: &offer, signed_in_as, sign_in_url: sign_in_url(Some(&here)) },
    )
}

pub(crate) async fn join(mut guest: PageRequest) -> Answer {
    let token = token(&guest);
    let arrive = |offer: InvitationOffer| match offer.membership {
        Some((workspace, _)) => done(&format!("/app/w/{}", workspace.name), "welcome"),
        None => Ok(see("/app/operator")),
    };
    if !guest.form.has("password") {
        let mut person = guest.person().await?;
        match person.state.accounts.accept(&token, person.session.account.id).await {
            Ok(offer) => return arrive(offer),
            Err(error) => person.refuse(error),
        }
        return show_invitation(person.guest).await;
    }
    let accounts = &guest.state.accounts;
    let form = &guest.form;
    let joined = async {
        accounts.limit_anonymous(guest.address())?;
        accounts.accept_as_new(&token, form.get("email"), form.raw("password")).await
    };
    match joined.await {
        Ok((session, offer)) => return admit(&guest, &session, arrive(offer)?).await,
        Err(error) => guest.refuse(error),
    }
    show_invitation(guest).await
}
