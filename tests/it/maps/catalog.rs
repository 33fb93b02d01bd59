//! `waypost map sync` and `CATALOG`.

use std::fs;

use serde_json::{Value, json};

use super::Shop;
use crate::support::{
    backend::Backend, child::free_port, eventually, mariadb::MariaDb, server::Server, tenant::Tenant,
};

const TABLES: &str = "
    CREATE TABLE products (id INTEGER, url_key VARCHAR(50), width DECIMAL(4, 1), active BOOLEAN);
    INSERT INTO products VALUES
        (1, 'Mütze', 7.5, TRUE), (2, 'men/hat?', 8.5, TRUE), (3, 'cap', 9.5, TRUE), (4, 'bag', 1.5, TRUE),
        (5, 'hidden', 1.5, FALSE);
    CREATE TABLE brands (id BIGINT, name TEXT);
    INSERT INTO brands VALUES (1, 'r&d');";

const CATALOG: &str = r#"domain = "shop.example"
database = "${SHOP_DATABASE}"

[[source]]
query = "SELECT id, url_key, width FROM products WHERE active ORDER BY id"
entity = "product-{id}"
path = "/{url_key}/p/"
target = "/product/{id}?width={width}"

[[source]]
query = "SELECT id, name FROM brands"
entity = "brand-{id}"
path = "/{name}/"
target = "/brand?name={name}"
"#;

/// Whether it succeeded, its counts as `[entities, written, removed]`, and its complaints.
fn sync(server: &Server, catalog: &str, database: &str, flags: &[&str]) -> (bool, Value, String) {
    fs::write(server.folder.path().join("catalog.toml"), catalog).unwrap();
    let mut command = server.beside();
    let output = command
        .env("SHOP_DATABASE", database)
        .env("PASSWORD", "a@127.0.0.2/secret#")
        .args(["map", "sync", "catalog.toml"])
        .args(flags)
        .output()
        .unwrap();
    let counts = serde_json::from_slice(&output.stdout).map_or(Value::Null, |counts: Value| {
        json!([counts["entities"], counts["written"], counts["removed"]])
    });
    (output.status.success(), counts, String::from_utf8(output.stderr).unwrap())
}

#[tokio::test]
async fn a_map_follows_sqlite() {
    let database = Backend::sqlite();
    a_map_follows(&database.setting().1, async |sql| database.write(sql, "").await).await;
}

#[tokio::test]
async fn a_map_follows_postgres() {
    let database = Backend::postgres();
    a_map_follows(&database.setting().1, async |sql| database.write(sql, "").await).await;
}

#[tokio::test]
async fn a_map_follows_mariadb() {
    let database = MariaDb::start().await;
    a_map_follows(&database.url, async |sql| database.write(sql).await).await;
}

async fn a_map_follows(database: &str, write: impl AsyncFn(&str)) {
    let backend = Backend::sqlite();
    let server = Server::on(&backend);
    let shop = Shop::on(&server).await;
    let run = |flags: &[&str]| sync(&server, CATALOG, database, flags);
    let done = |counts: [u8; 3]| (true, json!(counts), String::new());
    // A change shows all at once, so only its first sign is waited for.
    let shows = async |outcomes: &[(&str, &str)]| {
        eventually(async || shop.resolve(outcomes[0].0).await, outcomes[0].1).await;
        shop.expect(outcomes).await;
    };
    write(TABLES).await;
    shop.redirect("/old", "/new").await;
    assert_eq!(run(&[]), done([5, 5, 0]));

    let before = backend.dump().await;
    assert_eq!(run(&[]), done([5, 0, 0]));
    for (query, cause) in [
        ("SELECT id, name FROM absent", "the query failed"),
        ("SELECT id FROM brands", "no column name, only id"),
        ("DELETE FROM brands", "the query failed"),
        ("CREATE TABLE written (id INTEGER)", "the query failed"),
        ("COMMIT; CREATE TABLE written (id INTEGER); SELECT id, name FROM brands", "the query failed"),
        ("COMMIT", "selects nothing"),
        ("SELECT id, name, 2 AS ID FROM brands", "two columns named id"),
    ] {
        let (is_done, _, said) =
            sync(&server, &CATALOG.replace("SELECT id, name FROM brands", query), database, &[]);
        assert!(
            !is_done && said.contains("source 2 (brand-{id})") && said.contains(cause),
            "{query}: {said}"
        );
        // PostgreSQL's would be a line of its own source code.
        assert!(!database.starts_with("postgres") || !said.contains("at line"), "{said}");
    }
    // Before any visit, whose miss would be written.
    assert_eq!(backend.dump().await, before);
    shows(&[
        ("/m%C3%BCtze/p", "rewrite /product/1?width=7.5"),
        ("/men/hat%3F/p", "rewrite /product/2?width=8.5"),
        ("/r&d", "rewrite /brand?name=r%26d"),
        ("/hidden/p", "none"),
        ("/old", "301 /new"),
    ])
    .await;

    write("UPDATE products SET url_key = 'new-cap' WHERE id = 3; UPDATE products SET url_key = 'new-bag' WHERE id = 4").await;
    assert_eq!(run(&["--only", "product-3"]), done([5, 1, 0]));
    shows(&[("/cap/p", "301 /new-cap/p/"), ("/new-bag/p", "none")]).await;

    write("UPDATE products SET url_key = NULL WHERE id = 1; UPDATE products SET url_key = 'NEW-CAP' WHERE id = 2").await;
    let (is_done, counts, said) = run(&[]);
    assert_eq!((is_done, counts), (false, json!([5, 1, 0])));
    for fault in [
        "source 1 (product-{id}), row 1: product-1: url_key is NULL",
        "source 1 (product-{id}), row 2: product-2: ",
        "is the path of product-3",
        "faulty rows: 2",
    ] {
        assert!(said.contains(fault), "{said}");
    }
    shows(&[
        ("/bag/p", "301 /new-bag/p/"),
        ("/m%C3%BCtze/p", "rewrite /product/1?width=7.5"),
        ("/men/hat%3F/p", "rewrite /product/2?width=8.5"),
    ])
    .await;

    write("DELETE FROM products").await;
    let (is_done, _, said) = run(&[]);
    assert!(!is_done && said.contains("1 of its 5 entities. Add --force"), "{said}");
    assert_eq!(run(&["--only", "product-4"]), done([4, 0, 1]));
    let (is_done, _, said) = run(&["--only", "product-4"]);
    assert!(!is_done && said.contains("neither the catalog nor the map has it"), "{said}");
    assert_eq!(run(&["--force"]), done([1, 0, 3]));
    shows(&[("/new-cap/p", "none"), ("/r&d", "rewrite /brand?name=r%26d")]).await;
}

#[tokio::test]
async fn an_entity_stays_as_it_is_while_its_row_is_in_doubt() {
    let server = Server::start(&[]);
    let database = Backend::sqlite();
    let shop = Shop::on(&server).await;
    let run = |flags: &[&str]| sync(&server, CATALOG, &database.setting().1, flags);
    database.write(TABLES, "").await;
    assert!(run(&[]).0);
    let doubts = "UPDATE products SET id = NULL WHERE id = 1; DELETE FROM brands;
        UPDATE products SET url_key = 'one' WHERE id = 3; INSERT INTO products VALUES (3, 'two', 1, TRUE)";
    database.write(doubts, "").await;
    for (flags, counts, cause) in [
        (&["--only", "product-1"][..], [5, 0, 0], "id is NULL"),
        (&["--only", "product-3"], [5, 0, 0], "in an earlier row"),
        (&[], [4, 0, 1], "faulty rows: 2"),
    ] {
        let (is_done, seen, said) = run(flags);
        assert!(!is_done && seen == json!(counts) && said.contains(cause), "{flags:?}: {seen} {said}");
    }
    assert!(run(&["--only", "product-4"]).0);
    eventually(async || shop.resolve("/cap/p").await, "rewrite /product/3?width=9.5").await;
}

#[tokio::test]
async fn a_faulty_file_gets_one_line_with_no_password_and_changes_nothing() {
    let backend = Backend::sqlite();
    let server = Server::on(&backend);
    Shop::on(&server).await.entity("hat", "/hat").await;
    let before = backend.dump().await;
    let closed = format!("reader:secret@127.0.0.1:{}/shop", free_port());
    for (good, bad, cause) in [
        ("${SHOP_DATABASE}\"", &*format!("mysql://{closed}"), "catalog.toml, line 2"),
        ("query =", "sql =", "unknown field `sql`"),
        ("{url_key}", "{url_key", "between braces"),
        ("shop.example", "other.example", "other.example"),
        ("SELECT id, name FROM brands", " ", "source 2 has an empty query"),
        ("${SHOP_DATABASE}", "mysql://reader:a@127.0.0.1/secret@127.0.0.1/shop", "password escaped"),
        (
            "${SHOP_DATABASE}",
            &format!("mysql://{closed}").replace("secret", "${PASSWORD}"),
            "cannot open 127.0.0.1:",
        ),
        ("SHOP_DATABASE", "UNSET", "needs the variable UNSET"),
        ("${SHOP_DATABASE}", &format!("oracle://{closed}"), "must start with sqlite://"),
        ("${SHOP_DATABASE}", &format!("mysql://{closed}"), "cannot open 127.0.0.1"),
        ("${SHOP_DATABASE}", &format!("postgres://{closed}"), "cannot open 127.0.0.1"),
        ("${SHOP_DATABASE}", "sqlite://absent.db", "cannot open absent.db"),
    ] {
        let (is_done, _, said) = sync(&server, &CATALOG.replace(good, bad), "sqlite://shop.db", &["--force"]);
        assert!(!is_done && said.contains(cause) && !said.contains("secret"), "{bad}: {said}");
        assert_eq!(said.lines().count(), 1, "{said}");
    }
    assert_eq!(backend.dump().await, before);
}

#[tokio::test]
async fn a_server_syncs_before_it_listens_and_never_serves_an_empty_map() {
    let backend = Backend::sqlite();
    let database = Backend::sqlite();
    let first = Server::on(&backend);
    let shop = Shop::on(&first).await;
    let file = first.folder.path().join("catalog.toml");
    let store = backend.setting();
    let database_url = database.setting().1;
    let settings =
        [(store.0, &*store.1), ("CATALOG", file.to_str().unwrap()), ("SHOP_DATABASE", &database_url)];
    let said = Server::refusal(&settings);
    assert!(said.contains("CATALOG: cannot read") && said.contains("the map is empty"), "{said}");
    fs::write(&file, CATALOG).unwrap();
    assert!(Server::refusal(&settings).contains("the map of shop.example is empty"));

    for (sql, logged) in [(TABLES, "the catalog is synced"), ("DROP TABLE brands", "the map stays as it was")]
    {
        database.write(sql, "").await;
        let server = Server::start(&settings);
        let shop = Shop(Tenant { server: &server, ..shop.0.clone() });
        assert_eq!(shop.resolve("/cap/p").await, "rewrite /product/3?width=9.5");
        assert!(server.child.output().contains(logged), "{}", server.child.output());
    }
    let without_database = Server::start(&settings[..2]);
    assert!(without_database.child.output().contains("needs the variable SHOP_DATABASE"));
}
