use super::{Tenants, tables::BLOCKS};
use crate::{
    error::Error,
    model::{Block, Host},
};

impl Tenants {
    /// Blocks a host and its subdomains. New links to them are refused, and existing links stop working.
    pub async fn block(&self, host: &Host) -> Result<(), Error> {
        let block = Block { host: host.clone(), created_at: self.clock.now() };
        self.tables.blocks().insert(host.as_str(), block).await?;
        self.refresh_directory(BLOCKS, host.as_str()).await;
        Ok(())
    }

    pub async fn unblock(&self, host: &Host) -> Result<(), Error> {
        let remove = |block: Option<Block>| match block {
            Some(_) => Ok(None),
            None => Err(Error::NoSuch("block")),
        };
        self.tables.blocks().update(host.as_str(), remove).await?;
        self.refresh_directory(BLOCKS, host.as_str()).await;
        Ok(())
    }

    pub async fn blocks(&self) -> Result<Vec<Block>, Error> {
        Ok(self.tables.blocks().values("").await?)
    }
}
