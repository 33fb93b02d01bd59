//! Bodies on their way through the proxy. Each side is read only as fast as the other takes it.

use std::{
    cell::Cell,
    io,
    pin::{Pin, pin},
    rc::Rc,
    task::{Context, Poll, ready},
    time::Duration,
};

use actix_web::{
    HttpRequest,
    body::{BodySize, MessageBody},
    http::header::{CONTENT_LENGTH, TRANSFER_ENCODING},
    web::Payload,
};
use bytes::{Bytes, BytesMut};
use futures_util::{FutureExt, Stream, StreamExt, future::LocalBoxFuture, stream};
use hyper::{
    body::{Body, Frame, Incoming},
    upgrade::Upgraded,
};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    sync::mpsc,
    time::{Instant, Sleep, sleep, timeout, timeout_at},
};

/// Under the 30 seconds after which Heroku's router gives up on us.
const SILENCE: Duration = Duration::from_secs(25);
/// Within a body. An event stream may pause for long, but a dead peer must not hold a connection for ever.
const LONG_SILENCE: Duration = Duration::from_secs(300);
/// For the rest of an upload that has its answer. A close with bytes unread is a reset, which may lose that.
const LINGER: Duration = Duration::from_secs(5);
const TUNNEL_BUFFER: usize = 16 << 10;

/// When the upload last moved. An origin is not silent while it is taking one.
#[derive(Clone)]
pub(super) struct Activity(Rc<Cell<Instant>>);

impl Activity {
    pub fn new() -> Self {
        Self(Rc::new(Cell::new(Instant::now())))
    }

    pub async fn until_silent<T>(&self, answer: impl Future<Output = T>) -> Option<T> {
        let mut answer = pin!(answer);
        loop {
            match timeout_at(self.0.get() + SILENCE, &mut answer).await {
                Err(_) if self.0.get().elapsed() < SILENCE => {}
                outcome => return outcome.ok(),
            }
        }
    }
}

/// A request's body. actix's own cannot leave its thread, so it comes through a channel.
#[derive(Default)]
pub(super) struct Upload(Option<mpsc::Receiver<io::Result<Bytes>>>);

/// Waits a while for the visitor to finish an upload.
pub(super) type Linger = LocalBoxFuture<'static, ()>;

impl Upload {
    pub fn of(request: &HttpRequest, mut payload: Payload, activity: &Activity) -> (Self, Option<Linger>) {
        let headers = request.headers();
        if !headers.contains_key(TRANSFER_ENCODING)
            && headers.get(CONTENT_LENGTH).is_none_or(|length| length == "0")
        {
            return (Self(None), None);
        }
        let (sender, receiver) = mpsc::channel(2);
        let activity = activity.clone();
        let reader = actix_web::rt::spawn(async move {
            while let Some(chunk) = timeout(LONG_SILENCE, payload.next()).await.transpose() {
                // The origin must see a body that was cut off fail, and not end.
                let chunk = chunk
                    .ok()
                    .and_then(Result::ok)
                    .ok_or_else(|| io::Error::from(io::ErrorKind::UnexpectedEof));
                let is_cut_off = chunk.is_err();
                if sender.send(chunk).await.is_err() || is_cut_off {
                    break;
                }
                activity.0.set(Instant::now());
            }
            drop(sender);
            _ = timeout(LINGER, async { while let Some(Ok(_)) = payload.next().await {} }).await;
        });
        (Self(Some(receiver)), Some(async { _ = timeout(LINGER, reader).await }.boxed_local()))
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        self.0.as_mut().map_or(Poll::Ready(None), |chunks| chunks.poll_recv(context).map_ok(Frame::data))
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_none()
    }
}

/// An answer's body. Dropping it, as actix does when the visitor has left, ends the origin's connection.
pub(super) struct Download {
    body: Incoming,
    size: BodySize,
    silence: Option<Pin<Box<Sleep>>>,
    /// Holds back the body's end, at which actix would stop reading.
    linger: Option<Linger>,
}

impl Download {
    pub async fn new(answer: hyper::Response<Incoming>, mut linger: Option<Linger>) -> Self {
        // From the header, since the answer to `HEAD` has a length and no body.
        let length = answer
            .headers()
            .get(hyper::header::CONTENT_LENGTH)
            .and_then(|length| length.to_str().ok()?.parse().ok());
        let size = match length.filter(|_| !answer.headers().contains_key(hyper::header::TRANSFER_ENCODING)) {
            _ if matches!(answer.status().as_u16(), 204 | 304) => BodySize::None,
            length => length.map_or(BodySize::Stream, BodySize::Sized),
        };
        // actix never polls an empty body.
        if let Some(linger) = linger.take_if(|_| size.is_eof()) {
            linger.await;
        }
        Self { body: answer.into_body(), size, silence: None, linger }
    }
}

impl MessageBody for Download {
    type Error = io::Error;

    fn size(&self) -> BodySize {
        self.size
    }

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<io::Result<Bytes>>> {
        while let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(context) {
            self.silence = None;
            match frame.map(|frame| frame.map(Frame::into_data)) {
                Some(Ok(Ok(chunk))) if !chunk.is_empty() => return Poll::Ready(Some(Ok(chunk))),
                // Trailers, which actix cannot send.
                Some(Ok(_)) => {}
                Some(Err(error)) => return Poll::Ready(Some(Err(io::Error::other(error)))),
                None => {
                    return self
                        .linger
                        .as_mut()
                        .map_or(Poll::Ready(()), |linger| linger.poll_unpin(context))
                        .map(|()| None);
                }
            }
        }
        ready!(self.silence.get_or_insert_with(|| Box::pin(sleep(LONG_SILENCE))).as_mut().poll(context));
        Poll::Ready(Some(Err(io::ErrorKind::TimedOut.into())))
    }
}

/// Copies the visitor's bytes to the origin, and returns the origin's.
pub(super) fn tunnel(mut payload: Payload, socket: Upgraded) -> impl Stream<Item = io::Result<Bytes>> {
    let (reader, mut writer) = tokio::io::split(TokioIo::new(socket));
    actix_web::rt::spawn(async move {
        while let Some(Ok(chunk)) = payload.next().await {
            if writer.write_all(&chunk).await.is_err() || writer.flush().await.is_err() {
                break;
            }
        }
        _ = writer.shutdown().await;
    });
    stream::try_unfold(reader, async |mut reader| {
        let mut chunk = BytesMut::with_capacity(TUNNEL_BUFFER);
        Ok((reader.read_buf(&mut chunk).await? > 0).then(|| (chunk.freeze(), reader)))
    })
}
