//! The features, put together on one store. The server and the commands both start here.

use std::{error::Error, sync::Arc};

use crate::{
    config::Config,
    follower::FeedFollower,
    links::Links,
    model::Sites,
    store::Store,
    tenants::{Directory, Tenants},
};

pub struct Service {
    pub store: Arc<dyn Store>,
    pub directory: Arc<Directory>,
    pub tenants: Arc<Tenants>,
    pub links: Arc<Links>,
}

impl Service {
    /// What is in memory stays as it was at this moment until the follower is run.
    pub async fn start(
        config: &Config,
        store: Arc<dyn Store>,
    ) -> Result<(Self, FeedFollower), Box<dyn Error>> {
        let sites = Sites::new(config.base_url.clone(), &config.root_aliases);
        let directory = Arc::new(Directory::new(Arc::clone(&store), sites));
        let tenants = Arc::new(Tenants::new(config, Arc::clone(&store), Arc::clone(&directory)));
        let links = Arc::new(Links::new(config, Arc::clone(&store), Arc::clone(&tenants))?);
        let follower =
            FeedFollower::start(Arc::clone(&store), Arc::clone(links.cache()), Arc::clone(&directory))
                .await
                .map_err(|cause| format!("cannot read from the store: {cause}"))?;
        Ok((Self { store, directory, tenants, links }, follower))
    }
}
