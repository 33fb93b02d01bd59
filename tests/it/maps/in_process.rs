//! A map on an in-memory store, for the tests that call the library directly.

use std::sync::Arc;

use waypost::{
    config::Config,
    maps::{EntityInput, Map, RedirectInput},
    model::{Email, Host, Name, Origin, Workspace},
    service::Service,
    support::clock::Clock,
};

use super::SHOP;
use crate::support::fake_store::FakeStore;

pub struct InProcessShop {
    pub store: Arc<FakeStore>,
    pub service: Service,
    pub workspace: Workspace,
    root: Origin,
}

impl InProcessShop {
    /// The map starts empty, and the clock moves only when the test advances it.
    pub async fn start() -> Self {
        let config = Config::read(&[("BASE_URL", "https://sho.example")].into_iter().collect()).unwrap();
        let store = FakeStore::with([]);
        let clock = Clock::manual("2024-03-25T20:00:00Z".parse().unwrap());
        let (service, _) = Service::start(&config, store.clone(), None, clock).await.unwrap();
        let name = Name::parse("acme").unwrap();
        let owner = Email::parse("owner@example.com").unwrap();
        let workspace = service.tenants.create_workspace(name, owner, None).await.unwrap();
        let root = config.root(0);
        service.tenants.add_domain(&workspace, &Host::parse(SHOP).unwrap(), None, &root).await.unwrap();
        Self { store, service, workspace, root }
    }

    pub async fn map(&self) -> Map<'_> {
        self.service.maps.open(&self.workspace, &Host::parse(SHOP).unwrap(), &self.root).await.unwrap()
    }
}

/// An entity whose target is `/show/{name}`.
pub fn entity(name: &str, path: &str) -> EntityInput {
    EntityInput { entity: name.to_owned(), path: path.to_owned(), target: format!("/show/{name}") }
}

pub fn redirect(from: &str, to: &str) -> RedirectInput {
    RedirectInput { from: from.to_owned(), to: Some(to.to_owned()), status: None }
}
