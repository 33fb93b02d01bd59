use super::{Tenants, tables::BLOCKS};
use crate::{
    error::Error,
    model::{Block, Host},
};

impl Tenants {
    /// Refuses new links to the host and its subdomains, and stops those that exist.
    pub async fn block(&self, host: &Host) -> Result<(), Error> {
        self.tables
            .blocks()
            .insert(host.as_str(), Block { host: host.clone(), created_at: self.clock.now() })
            .await?;
        self.show(BLOCKS, host.as_str()).await;
        Ok(())
    }

    pub async fn unblock(&self, host: &Host) -> Result<(), Error> {
        self.tables
            .blocks()
            .update(host.as_str(), |block| block.map(|_| None).ok_or(Error::NoSuch("block")))
            .await?;
        self.show(BLOCKS, host.as_str()).await;
        Ok(())
    }

    pub async fn blocks(&self) -> Result<Vec<Block>, Error> {
        Ok(self.tables.blocks().values("").await?)
    }
}
