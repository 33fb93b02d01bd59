use super::{LinkRef, Store, StoreResult};
use crate::{
    model::{Link, LinkKey},
    support::bulk,
};

impl dyn Store + '_ {
    /// Pairs each item with the link that it refers to. A later link with the same code does not count.
    pub async fn with_links<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        link_ref: impl Fn(&T) -> Option<&LinkRef>,
    ) -> StoreResult<Vec<(T, Option<Link>)>> {
        let read_links = |keys: Vec<LinkKey>| async move { self.links(&keys).await };
        let mut pairs = bulk::with_found(items, |item| Some(link_ref(item)?.key.clone()), read_links).await?;
        for (item, link) in &mut pairs {
            link.take_if(|stored| link_ref(item).is_none_or(|wanted| wanted.id != stored.id));
        }
        Ok(pairs)
    }
}
