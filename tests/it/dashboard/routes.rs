//! Who may use each route of the dashboard. The tests in `access.rs` try every row as every role.

use Allowed::*;

/// Who may use a route. From `Viewer` to `Owner`, each role includes the roles before it.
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

/// Stands in for the status of a form that asks for confirmation before it does anything.
pub const CONFIRMS: u16 = 0;

/// Each row has a route, its query or form, who may use it, and the status that they get.
///
/// `{who}` is the caller's name, and `access::create_fixtures` supplies the other placeholders.
/// The rows run in order, so a row that deletes something comes after the rows that need it.
#[rustfmt::skip]
pub const ACCESS_TABLE: &[(&str, &str, Allowed, u16)] = &[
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
    // By now each caller is the only owner of a workspace, so no account can be deleted.
    ("POST /app/account/delete", "delete_password={password}", SignedIn, 409),

    ("GET /app/w/{workspace}", "", Viewer, 200),
    ("GET /app/w/{workspace}/links/new", "", Member, 200),
    ("POST /app/w/{workspace}/links/new", "url=example.com/{who}", Member, 303),
    ("GET /app/w/{workspace}/links/import", "", Member, 200),
    ("POST /app/w/{workspace}/links/import", "held=ZXhhbXBsZS5jb20vaW4=&step=import", Member, 200),
    ("GET /app/w/{workspace}/links/export", "", Member, 200),
    ("GET /app/w/{workspace}/links/{id}", "", Viewer, 200),
    ("GET /app/w/{workspace}/links/{id}/edit", "", Viewer, 200),
    ("POST /app/w/{workspace}/links/{id}/edit", "url=example.com/{who}", Member, 303),
    ("GET /app/w/{workspace}/links/{id}/qr", "", Viewer, 200),
    ("GET /app/w/{workspace}/links/{id}/csv", "", Viewer, 200),
    ("POST /app/w/{workspace}", "action=tag&new_tag={who}&id={id}", Member, 303),
    ("POST /app/w/{workspace}", "action=delete&id={id}", Member, CONFIRMS),
    ("GET /app/w/{workspace}/stats", "", Viewer, 200),
    ("GET /app/w/{workspace}/stats/csv", "", Viewer, 200),
    ("GET /app/w/{workspace}/domains", "", Viewer, 200),
    ("POST /app/w/{workspace}/domains", "host={who}.example", Admin, 303),
    ("GET /app/w/{workspace}/domains/{host}", "", Viewer, 200),
    ("POST /app/w/{workspace}/domains/{host}", "root_url=example.com/{who}", Admin, 303),
    ("POST /app/w/{workspace}/domains/{host}/verify", "", Admin, 303),
    ("GET /app/w/{workspace}/domains/{host}/map", "", Viewer, 200),
    ("POST /app/w/{workspace}/domains/{host}/map", "from=/{who}&to=/new", Member, 303),
    ("POST /app/w/{workspace}/domains/{host}/map/delete", "source=/member", Member, CONFIRMS),
    ("GET /app/w/{workspace}/domains/{host}/map/entities", "", Viewer, 200),
    ("POST /app/w/{workspace}/domains/{host}/map/entities", "entity={who}&path=/{who}.html&target=/cms/1", Member, 303),
    ("POST /app/w/{workspace}/domains/{host}/map/entities/delete", "name=member", Member, CONFIRMS),
    ("GET /app/w/{workspace}/domains/{host}/map/misses", "", Viewer, 200),
    ("GET /app/w/{workspace}/domains/{host}/map/try", "path=/owner", Viewer, 200),
    ("GET /app/w/{workspace}/domains/{host}/map/import", "", Member, 200),
    ("POST /app/w/{workspace}/domains/{host}/map/import", "held=L2FiLC9j&step=import", Member, 200),
    ("GET /app/w/{workspace}/domains/{host}/map/export", "", Viewer, 200),
    ("POST /app/w/{workspace}/domains/{host}/delete", "", Admin, CONFIRMS),
    ("GET /app/w/{workspace}/keys", "", Viewer, 200),
    ("POST /app/w/{workspace}/keys", "scope=write", Admin, 200),
    ("POST /app/w/{workspace}/keys/revoke", "id={key}", Admin, CONFIRMS),
    ("GET /app/w/{workspace}/members", "", Viewer, 200),
    ("POST /app/w/{workspace}/members", "email=friend@example.com&role=admin", Admin, 200),
    ("POST /app/w/{workspace}/members", "email=partner@example.com&role=owner", Owner, 200),
    ("POST /app/w/{workspace}/members/revoke", "id={invitation id}", Admin, CONFIRMS),
    ("POST /app/w/{workspace}/members/role", "member={bystander}&role=owner", Owner, 303),
    ("POST /app/w/{workspace}/members/role", "member={co-owner}&role=admin", Owner, 303),
    ("POST /app/w/{workspace}/members/role", "member={leaver}&role=admin", Admin, 303),
    ("POST /app/w/{workspace}/members/remove", "member={leaver}", Admin, CONFIRMS),
    ("GET /app/w/{workspace}/settings", "", Viewer, 200),
    ("POST /app/w/{workspace}/leave", "", Viewer, CONFIRMS),

    ("GET /app/operator", "", Operator, 200),
    ("POST /app/operator", "action=suspend&workspace=rival", Operator, CONFIRMS),
    ("GET /app/operator/plans", "", Operator, 200),
    ("POST /app/operator/plans", "name=pro&links=5", Operator, 303),
    ("GET /app/operator/links", "q=example.com", Operator, 200),
    ("GET /app/operator/reports", "", Operator, 200),
    ("POST /app/operator/reports", "id={report}", Operator, CONFIRMS),
    ("GET /app/operator/bans", "", Operator, 200),
    ("POST /app/operator/bans", "link=/reported", Operator, CONFIRMS),
    ("POST /app/operator/bans/lift", "link=/reported", Operator, 303),
    ("GET /app/operator/blocks", "", Operator, 200),
    ("POST /app/operator/blocks", "host=evil.example", Operator, CONFIRMS),
    ("POST /app/operator/blocks/lift", "host=evil.example", Operator, 303),

    ("POST /app/w/{workspace}/delete", "name=acme", Owner, 303),
];
