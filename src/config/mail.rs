use lettre::message::Mailbox;

use super::{ConfigError, Env};
use crate::{
    model::Origin,
    support::mail::{Mailer, Transport},
};

pub(super) fn read(env: &Env, base_url: Option<&Origin>) -> Result<Option<Mailer>, ConfigError> {
    let from = env.parse("MAIL_FROM", mailbox)?;
    let Some(transport) = env.parse("SMTP_URL", Transport::parse)? else {
        return Ok(None);
    };
    let root =
        base_url.ok_or_else(|| ConfigError::new("SMTP_URL", "needs BASE_URL, for the links in a mail"))?;
    let from = from.map_or_else(|| mailbox(&format!("Waypost <waypost@{}>", root.host())), Ok);
    let from = from.map_err(|problem| ConfigError::new("MAIL_FROM", problem))?;
    Ok(Some(Mailer { transport, from, root: root.clone() }))
}

fn mailbox(text: &str) -> Result<Mailbox, &'static str> {
    text.parse().map_err(|_| "must be an address such as Links <links@sho.example>")
}
