//! Sends plain-text mail through `SMTP_URL`.

use std::time::Duration;

use lettre::{
    AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor,
    message::{Mailbox, header::ContentType},
};

use crate::model::{Email, Origin};

const SEND_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Mailer {
    pub transport: Transport,
    pub from: Mailbox,
    /// The value of `BASE_URL`. Links in a mail never use the request's `Host` header, because any client can
    /// set that header.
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
    /// Returns whether the mail server accepted the mail. A failure is logged.
    pub async fn send(&self, to: &Email, subject: &str, text: String) -> bool {
        let sent = tokio::time::timeout(SEND_TIMEOUT, self.try_send(to, subject, text)).await;
        let outcome = sent.unwrap_or_else(|_| Err("the mail server did not answer in time".into()));
        if let Err(cause) = &outcome {
            // This is a warning, because errors go to Sentry and the cause may contain the e-mail address.
            log::warn!(cause:%; "a mail could not be sent through SMTP_URL");
        }
        outcome.is_ok()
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
