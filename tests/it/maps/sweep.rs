//! The pages that a writer leaves behind when it dies.

use serde_json::{Value, json};
use waypost::{
    config::Config,
    maps::EntityInput,
    model::{Email, Host, Name},
    service::Service,
    store::{Collection, Table},
    support::clock::Clock,
};

use super::SHOP;
use crate::support::{fake_store::FakeStore, now};

#[tokio::test]
async fn a_sweep_removes_only_old_pages_that_no_head_lists() {
    let config = Config::read(&[("BASE_URL", "https://sho.example")].into_iter().collect()).unwrap();
    let store = FakeStore::with([]);
    let (Service { tenants, maps, .. }, _) =
        Service::start(&config, store.clone(), None, Clock::system()).await.unwrap();
    let name = Name::parse("acme").unwrap();
    let owner = Email::parse("owner@example.com").unwrap();
    let workspace = tenants.create_workspace(name, owner, None).await.unwrap();
    let host = Host::parse(SHOP).unwrap();
    let root = config.root(0);
    tenants.add_domain(&workspace, &host, None, &root).await.unwrap();
    let map = maps.open(&workspace, &host, &root).await.unwrap();
    let hat = EntityInput { entity: "hat".into(), path: "/hat".into(), target: "/show".into() };
    map.put_entity(&hat).await.unwrap();

    let pages = Table::<Value>::new(&*store, Collection::named(&format!("map:{}", map.domain.0)));
    let written = |seconds_ago: i64| ((now().as_second() - seconds_ago).cast_unsigned() << 32).to_string();
    pages.insert(&written(60), json!([])).await.unwrap();
    let wanted = pages.all("").await.unwrap();
    pages.insert(&written(7200), json!([])).await.unwrap();
    maps.sweep(workspace.id).await.unwrap();
    assert_eq!(pages.all("").await.unwrap(), wanted);
}
