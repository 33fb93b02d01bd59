//! Who may use each route of the dashboard. `access` tries them.

use Allowed::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Allowed {
    Anyone,
    SignedIn,
    Viewer,
    Member,
    Admin,
    Owner,
    Operator,
}

/// In place of a status: the form asks first, and is then carried out.
pub const ASKS: u16 = 0;

/// A route, its query or form, who may use it, and the status that they get. `{who}` is the caller,
/// and `access::names` has the other names. The rows are used in order, so what destroys comes late.
#[rustfmt::skip]
pub const TABLE: &[(&str, &str, Allowed, u16)] = &[
    ("GET /app", "", SignedIn, 303),
    ("GET /app/signup", "", Anyone, 200),
    ("POST /app/signup", "email=new-{who}@example.com&password={password}", Anyone, 303),
    ("GET /app/login", "", Anyone, 200),
    ("POST /app/login", "email=owner@example.com&password={password}", Anyone, 303),
    ("GET /app/forgot", "", Anyone, 200),
    ("POST /app/forgot", "email=nobody@example.com", Anyone, 303),
    ("GET /app/reset", "token={reset}", Anyone, 200),
    ("POST /app/reset", "token={reset}&password=short", Anyone, 422),
    ("GET /app/join", "token={invitation for {who}}", Anyone, 200),
    ("POST /app/join", "token={invitation for {who}}&email=new@example.com&password=short", Anyone, 422),
    ("POST /app/join", "token={invitation for {who}}", SignedIn, 303),
    ("GET /app/report", "", Anyone, 200),
    ("POST /app/report", "link=https://sho.example/reported&reason=Spam", Anyone, 303),
    ("GET /app/account", "", SignedIn, 200),
    ("POST /app/account", "tz=Asia/Kolkata", SignedIn, 303),
    ("POST /app/account/password", "current_password={password}&password={password}", SignedIn, 303),
    ("POST /app/logout", "", SignedIn, 303),
    ("GET /app/new-workspace", "", SignedIn, 200),
    ("POST /app/new-workspace", "name=of-{who}", SignedIn, 303),
    // By now each is the only owner of a workspace.
    ("POST /app/account/delete", "delete_password={password}", SignedIn, 409),

    ("GET /app/w/{workspace}", "", Viewer, 200),
    ("GET /app/w/{workspace}/links/new", "", Member, 200),
    ("POST /app/w/{workspace}/links/new", "url=example.com/{who}", Member, 303),
    ("GET /app/w/{workspace}/links/{id}", "", Viewer, 200),
    ("GET /app/w/{workspace}/links/{id}/edit", "", Viewer, 200),
    ("POST /app/w/{workspace}/links/{id}/edit", "url=example.com/{who}", Member, 303),
    ("GET /app/w/{workspace}/links/{id}/qr", "", Viewer, 200),
    ("GET /app/w/{workspace}/links/{id}/csv", "", Viewer, 200),
    ("POST /app/w/{workspace}", "action=tag&new_tag={who}&id={id}", Member, 303),
    ("POST /app/w/{workspace}", "action=delete&id={id}", Member, ASKS),
    ("GET /app/w/{workspace}/stats", "", Viewer, 200),
    ("GET /app/w/{workspace}/stats/csv", "", Viewer, 200),
    ("GET /app/w/{workspace}/domains", "", Viewer, 200),
    ("POST /app/w/{workspace}/domains", "host={who}.example", Admin, 303),
    ("GET /app/w/{workspace}/domains/{host}", "", Viewer, 200),
    ("POST /app/w/{workspace}/domains/{host}", "root_url=example.com/{who}", Admin, 303),
    ("POST /app/w/{workspace}/domains/{host}/verify", "", Admin, 303),
    ("POST /app/w/{workspace}/domains/{host}/delete", "", Admin, ASKS),
    ("GET /app/w/{workspace}/keys", "", Viewer, 200),
    ("POST /app/w/{workspace}/keys", "scope=write", Admin, 200),
    ("POST /app/w/{workspace}/keys/revoke", "id={key}", Admin, ASKS),
    ("GET /app/w/{workspace}/members", "", Viewer, 200),
    ("POST /app/w/{workspace}/members", "email=friend@example.com&role=admin", Admin, 200),
    ("POST /app/w/{workspace}/members", "email=partner@example.com&role=owner", Owner, 200),
    ("POST /app/w/{workspace}/members/revoke", "id={pending}", Admin, ASKS),
    ("POST /app/w/{workspace}/members/role", "member={bystander}&role=owner", Owner, 303),
    ("POST /app/w/{workspace}/members/role", "member={co-owner}&role=admin", Owner, 303),
    ("POST /app/w/{workspace}/members/role", "member={leaver}&role=admin", Admin, 303),
    ("POST /app/w/{workspace}/members/remove", "member={leaver}", Admin, ASKS),
    ("GET /app/w/{workspace}/settings", "", Viewer, 200),
    ("POST /app/w/{workspace}/leave", "", Viewer, ASKS),

    ("GET /app/operator", "", Operator, 200),
    ("POST /app/operator", "action=suspend&workspace=rival", Operator, ASKS),
    ("GET /app/operator/plans", "", Operator, 200),
    ("POST /app/operator/plans", "name=pro&links=5", Operator, 303),
    ("GET /app/operator/links", "q=example.com", Operator, 200),
    ("GET /app/operator/reports", "", Operator, 200),
    ("POST /app/operator/reports", "id={report}", Operator, ASKS),
    ("GET /app/operator/bans", "", Operator, 200),
    ("POST /app/operator/bans", "link=/reported", Operator, ASKS),
    ("POST /app/operator/bans/lift", "link=/reported", Operator, 303),
    ("GET /app/operator/blocks", "", Operator, 200),
    ("POST /app/operator/blocks", "host=evil.example", Operator, ASKS),
    ("POST /app/operator/blocks/lift", "host=evil.example", Operator, 303),

    ("POST /app/w/{workspace}/delete", "name=acme", Owner, 303),
];
