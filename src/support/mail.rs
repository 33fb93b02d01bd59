//! Sends plain-text mail through `SMTP_URL`.

use std::time::Duration;

use lettre::{
    AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor,
    message::{Mailbox, header::ContentType},
};

use crate::model::{Email, Origin};

const TIME_LIMIT: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Mailer {
    pub transport: Transport,
    pub from: Mailbox,
    /// `BASE_URL`. A request's `Host` is anyone's choice, so no address in a mail comes from it.
    pub root: Origin,
}

#[derive(Clone)]
pub struct Transport(AsyncSmtpTransport<Tokio1Executor>);

impl Transport {
    pub fn parse(url: &str) -> Result<Self, &'static str> {
        let builder = AsyncSmtpTransport::<Tokio1Executor>::from_url(url).map_err(
            |_| "must be an address such as smtps://user:password@host or smtp://user:password@host?tls=required",
        )?;
        Ok(Self(builder.build()))
    }
}

impl Mailer {
    /// False if the server did not take it. The cause is logged.
    pub async fn send(&self, to: &Email, subject: &str, text: String) -> bool {
        let sent = tokio::time::timeout(TIME_LIMIT, self.try_send(to, subject, text)).await;
        let outcome = sent.unwrap_or_else(|_| Err("the mail server did not answer in time".into()));
        // A warning, since the cause may quote the address, which must not reach Sentry.
        outcome.inspect_err(|cause| log::warn!(cause:%; "a mail could not be sent through SMTP_URL")).is_ok()
    }

    async fn try_send(
        &self,
        to: &Email,
        subject: &str,
        text: String,
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let message = Message::builder()
            .message_id(Some(format!("<{:032x}@{}>", rand::random::<u128>(), self.root.host())))
            .from(self.from.clone())
            .to(Mailbox::new(None, to.as_str().parse()?))
            .subject(subject)
            .header(ContentType::TEXT_PLAIN)
            .body(text)?;
        self.transport.0.send(message).await?;
        Ok(())
    }
}
