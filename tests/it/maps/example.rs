//! Starts the example shop as the manual says, and browses it in Chromium.

use std::{os::unix::process::CommandExt, path::Path, process::Command};

use fantoccini::Locator;
use nix::sys::signal::{Signal, killpg};
use serde_json::json;
use sqlx::{Connection, SqliteConnection};
use tempfile::TempDir;

use crate::support::{
    browser::{Browser, DESKTOP},
    child::{Child, free_port},
    eventually,
};

/// The script and the servers that it starts. Dropping this kills all of them.
struct ProcessGroup(Child);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        _ = killpg(self.0.pid(), Signal::SIGKILL);
    }
}

#[tokio::test]
async fn the_shop_works_with_the_middleware() {
    browse_and_rename("middleware").await;
}

#[tokio::test]
async fn the_shop_works_behind_the_proxy() {
    browse_and_rename("proxy").await;
}

async fn browse_and_rename(mode: &str) {
    let built = Path::new(env!("CARGO_BIN_EXE_waypost")).parent().unwrap();
    assert!(built.join("examples/shop").is_file(), "the example is not built; scripts/test builds it");
    let folder = TempDir::new().unwrap();
    let shop_port = free_port();
    let proxy_port = free_port();
    let run = |argument: &str| {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/shop/run"));
        command.arg(argument).env_clear().env("PATH", std::env::var_os("PATH").unwrap()).process_group(0);
        command.env("BUILT", built).env("SHOP_DATA", folder.path());
        Child::spawn(command.env("SHOP_PORT", shop_port.to_string()).env("PORT", proxy_port.to_string()))
    };
    let mut servers = ProcessGroup(run(mode));
    servers.0.wait_for_line("The shop listens");
    if mode == "proxy" {
        servers.0.wait_for_line("Waypost is ready");
    }
    let root = format!("http://shop.localhost:{}", if mode == "proxy" { proxy_port } else { shop_port });

    let browser = Browser::start(DESKTOP).await;
    browser.goto(&root).await.unwrap();
    let title_and_url = async || browser.evaluate("[document.title, location.href]").await;
    for (name, path) in [
        ("Shipping", "/help/shipping"),
        ("Home", "/"),
        ("Mützen", "/m%C3%BCtzen.html"),
        ("Home", "/"),
        ("Acme", "/acme/"),
        ("Blue widget", "/blue-widget/SKU12345/p/"),
    ] {
        browser.wait().for_element(Locator::LinkText(name)).await.unwrap().click().await.unwrap();
        eventually(&title_and_url, json!([name.replace("Home", "The Widget Shop"), format!("{root}{path}")]))
            .await;
    }

    let mut database =
        SqliteConnection::connect(&format!("sqlite://{}/shop.db", folder.path().display())).await.unwrap();
    sqlx::query("UPDATE products SET url_key = 'navy-widget' WHERE id = 42")
        .execute(&mut database)
        .await
        .unwrap();
    let mut sync = run("sync");
    assert!(sync.wait_for_exit().success(), "{}", sync.output());

    // A browser does not report the status of a redirect, so a plain client checks it.
    let client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    let client = client.resolve("shop.localhost", ([127, 0, 0, 1], 0).into()).build().unwrap();
    let old_url = format!("{root}/blue-widget/SKU12345/p/?size=9");
    eventually(async || client.get(&old_url).send().await.unwrap().status(), 301).await;
    browser.goto(&old_url).await.unwrap();
    assert_eq!(
        title_and_url().await,
        json!(["Blue widget", format!("{root}/navy-widget/SKU12345/p/?size=9")])
    );
    let link = async || {
        browser.goto(&format!("{root}/widgets.html")).await.unwrap();
        browser.element("li a").await.attr("href").await.unwrap().unwrap()
    };
    eventually(link, "/navy-widget/SKU12345/p/").await;
}
