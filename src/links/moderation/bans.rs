//! Banning a link. A ban is a flag on the link, which stops its visits, and an entry in the list of bans.

use super::{
    Moderation,
    ban_list::{self, Ban},
    reports::Report,
    short_url::PastedShortUrl,
};
use crate::{
    error::Error,
    links::write::LinkChange,
    model::{Actor, Link, Origin},
};

impl Moderation {
    pub async fn ban(&self, short_url: &str, root: &Origin) -> Result<Link, Error> {
        let link = self.set_banned(short_url, true, root).await?;
        let ban = Ban {
            short_url: short_url.trim().to_owned(),
            code: link.key.code.clone(),
            created_at: self.clock.now(),
        };
        ban_list::set(&*self.store, &link, Some(ban)).await?;
        self.dismiss_reports(&Report::id(&link)).await?;
        Ok(link)
    }

    /// `None` if the link was deleted with its domain, so that only its code was still banned.
    pub async fn unban(&self, short_url: &str, root: &Origin) -> Result<Option<Link>, Error> {
        let PastedShortUrl { host, codes } = PastedShortUrl::parse(short_url)?;
        match (self.set_banned(short_url, false, root).await, host) {
            (Ok(link), _) => {
                ban_list::set(&*self.store, &link, None).await?;
                Ok(Some(link))
            }
            (Err(error @ (Error::NoSuchLink | Error::Invalid { .. })), Some(host)) => {
                let bans = ban_list::table(&*self.store);
                let key = ban_list::key(host, &codes[0]);
                bans.get(&key).await?.ok_or(error)?;
                bans.remove(&key).await?;
                Ok(None)
            }
            (Err(error), _) => Err(error),
        }
    }

    pub async fn bans(&self) -> Result<Vec<Ban>, Error> {
        Ok(ban_list::table(&*self.store).values("").await?.concat())
    }

    async fn set_banned(&self, short_url: &str, banned: bool, root: &Origin) -> Result<Link, Error> {
        loop {
            let old = self.find_by_short_url(short_url, root).await?;
            let mut new = old.clone();
            new.details.options.banned = banned;
            if let Some(link) =
                self.writer.write_one(&Actor::Operator, LinkChange::Update { old, new }).await?
            {
                return Ok(link);
            }
        }
    }
}
