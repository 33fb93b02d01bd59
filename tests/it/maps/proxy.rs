//! Each test plays both the visitor and the origin on bare sockets, so it sees every byte and sets their order.

use std::{future::pending, sync::Arc, time::Duration};

use nix::sys::signal::Signal;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    time::{self, timeout},
};
use waypost::{
    config::Config,
    model::{Email, Host, Name, Origin},
    service::Service,
    support::clock::Clock,
    web::{self, State},
};

use super::{SHOP, Shop, header};
use crate::support::{
    PATIENCE,
    backend::Backend,
    child::free_port,
    eventually,
    fake_store::FakeStore,
    mock_http::MockHttp,
    server::{Server, read_head},
};

const DOMAIN: &str = "/domains/shop.example";

/// One end of a connection.
struct Peer(TcpStream);

impl Peer {
    async fn send(&mut self, bytes: impl AsRef<[u8]>) {
        timeout(PATIENCE, self.0.write_all(bytes.as_ref())).await.unwrap().unwrap();
    }

    /// A visitor's request line, and any further lines.
    async fn ask(&mut self, request: &str, lines: &[&str]) {
        let lines: String = lines.iter().map(|line| format!("{line}\r\n")).collect();
        self.send(format!("{request} HTTP/1.1\r\nHost: {SHOP}\r\n{lines}\r\n")).await;
    }

    async fn answer(&mut self, status: &str, lines: &[&str]) {
        self.send(format!("HTTP/1.1 {status}\r\n{}\r\n\r\n", lines.join("\r\n"))).await;
    }

    async fn head(&mut self) -> String {
        read_head(&mut self.0).await
    }

    async fn expect(&mut self, bytes: impl AsRef<[u8]>) {
        let mut seen = vec![0; bytes.as_ref().len()];
        timeout(PATIENCE, self.0.read_exact(&mut seen)).await.unwrap().unwrap();
        assert!(seen == bytes.as_ref(), "{}", seen[..seen.len().min(200)].escape_ascii());
    }

    /// What comes until the other end closes or resets the connection.
    async fn rest(mut self) -> String {
        let mut rest = Vec::new();
        _ = timeout(PATIENCE, self.0.read_to_end(&mut rest)).await.expect("the connection stays open");
        String::from_utf8_lossy(&rest).into_owned()
    }
}

/// The shop in front of an origin, with the entity `hat` at `/blue-hat/`.
struct Site<'a> {
    shop: Shop<'a>,
    origin: TcpListener,
    address: String,
}

impl<'a> Site<'a> {
    async fn on(server: &'a Server) -> Self {
        // Once a test has closed this port, no other test's server is given it.
        let origin = TcpListener::bind(("127.0.0.1", free_port())).await.unwrap();
        let acme = server.tenant("acme").await;
        let address = origin.local_addr().unwrap().to_string();
        server.admin(&["add-domain", "acme", SHOP, "--origin", &format!("http://{address}")]);
        // The server follows changes in order, so with a later host it has the origin too.
        acme.add_domain("later.example").await;
        let shop = Shop(acme);
        shop.entity("hat", "/blue-hat/").await;
        Self { shop, origin, address }
    }

    /// The visitor, the origin's new connection, and the head that arrived there.
    async fn open(&self, request: &str, lines: &[&str]) -> (Peer, Peer, String) {
        let mut visitor = Peer(self.shop.0.server.connect().await);
        visitor.ask(request, lines).await;
        let mut origin = Peer(timeout(PATIENCE, self.origin.accept()).await.unwrap().unwrap().0);
        let head = origin.head().await;
        (visitor, origin, head)
    }

    /// The heads that the origin and the visitor get, for an answer with no body.
    async fn exchange(&self, request: &str, status: &str, lines: &[&str]) -> (String, String) {
        let (mut visitor, mut origin, asked) = self.open(request, &[]).await;
        origin.answer(status, &[lines, &["Content-Length: 0", "Connection: close"]].concat()).await;
        (asked, visitor.head().await)
    }
}

#[tokio::test]
async fn only_an_entity_changes_the_path_and_no_path_changes_the_server() {
    let server = Server::start(&[]);
    let site = Site::on(&server).await;
    for (sent, arrived) in [
        ("GET /BLUE-hat?b=%41+&a&b", "GET /show/hat?b=%41+&a&b"),
        ("DELETE /blue-hat/", "DELETE /show/hat"),
        ("PROPFIND /a/../b/%2e%2E//c%2fd?", "PROPFIND /a/../b/%2e%2E//c%2fd?"),
        ("GET //other.example/a", "GET //other.example/a"),
        ("GET /@other.example", "GET /@other.example"),
        ("GET http://other.example/a", "GET /a"),
        ("GET /", "GET /"),
        ("GET /app/login", "GET /app/login"),
        ("GET /robots.txt", "GET /robots.txt"),
    ] {
        let (asked, answered) = site.exchange(sent, "418 Teapot", &[]).await;
        assert!(asked.starts_with(&format!("{arrived} HTTP/1.1\r\n")), "{sent}: {asked}");
        assert_eq!((header(&asked, "host"), &answered[9..12]), (vec![&*site.address], "418"), "{sent}");
    }

    site.exchange("GET /lost?a=1", "404 Not Found", &[]).await;
    eventually(async || site.shop.misses().await, ["/lost 1"]).await;
    site.shop.0.patch(DOMAIN, json!({"preserve_host": true})).await.expect(200);
    assert_eq!(header(&site.exchange("GET /", "200 OK", &[]).await.0, "host"), [SHOP]);
}

#[tokio::test]
async fn headers_pass_unless_they_are_about_one_hop_or_claim_to_be_a_proxys() {
    let server = Server::start(&[]);
    let site = Site::on(&server).await;
    let hop_by_hop =
        ["Connection: X-Hop", "X-Hop: 1", "Keep-Alive: timeout=9", "Upgrade: h2c", "Trailer: X-Sum"];
    let claims = [
        "X-Forwarded-Port: 1",
        "X_Forwarded_For: 1",
        "Forwarded: for=1",
        "X-Real-IP: 1",
        "X-Rewrite-URL: /",
        "Proxy: 1",
    ];
    let dropped = [&hop_by_hop[..], &claims, &["TE: trailers", "Proxy-Authorization: Basic YQ=="]].concat();
    let replaced =
        ["X-Forwarded-For: 203.0.113.9", "X-Forwarded-Host: other.example", "X-Original-URL: /admin"];
    let kept = ["Cookie: a=1; b=2", "Authorization: Bearer x", "Accept-Encoding: gzip"];
    let expect = |head: &str, present: &[&str], absent: &[&str]| {
        for (name, value) in present.iter().map(|line| line.split_once(": ").unwrap()) {
            assert_eq!(header(head, name), [value], "{head}");
        }
        for (name, _) in absent.iter().map(|line| line.split_once(": ").unwrap()) {
            assert!(header(head, name).is_empty(), "{name} in {head}");
        }
    };

    let (mut visitor, mut origin, asked) =
        site.open("GET /Blue-Hat?a=1", &[&dropped[..], &replaced, &kept].concat()).await;
    let ours = [
        "X-Forwarded-For: 127.0.0.1",
        "X-Forwarded-Host: shop.example",
        "X-Forwarded-Proto: https",
        "X-Original-URL: /Blue-Hat?a=1",
    ];
    expect(&asked, &[&kept[..], &ours].concat(), &dropped);

    let gzip = b"\x1f\x8b\x08\0\0\0\0\0\0\x03\xcb\xc8\x04\0\xac\x2a\x93\xd8\x02\0\0\0";
    let kept = ["Content-Encoding: gzip", "Content-Length: 22", "Cache-Control: max-age=9"];
    let cookies = ["Set-Cookie: a=1; Expires=Fri, 01 Jan 2100 00:00:00 GMT", "Set-Cookie: b=2"];
    origin.answer("200 OK", &[&hop_by_hop[..], &kept, &cookies].concat()).await;
    origin.send(gzip).await;
    let answered = visitor.head().await;
    expect(&answered, &kept, &[&hop_by_hop[..], &["Content-Security-Policy: ", "Content-Type: "]].concat());
    assert_eq!(header(&answered, "set-cookie"), cookies.map(|line| &line["Set-Cookie: ".len()..]));
    visitor.expect(gzip).await;

    // An origin that leads back to the proxy would send this.
    visitor.ask("GET /", &[&format!("CDN-Loop: {}", header(&asked, "cdn-loop")[0])]).await;
    assert!(visitor.head().await.starts_with("HTTP/1.1 502"));
}

#[tokio::test]
async fn a_location_on_the_origins_own_host_becomes_the_public_one() {
    let server = Server::start(&[]);
    let site = Site::on(&server).await;
    for (sent, public) in [
        ("http://{origin}/cart?a=%41#b", Some("https://shop.example/cart?a=%41#b")),
        ("https://{origin}?a", Some("https://shop.example?a")),
        ("//{origin}/cart", Some("https://shop.example/cart")),
        ("/cart?next=http://{origin}/", None),
        ("https://pay.example/?back=http://{origin}/", None),
        ("http://{origin}@pay.example/", None),
        ("http://127.0.0.1:1/", None),
    ] {
        let sent = sent.replace("{origin}", &site.address);
        let (_, answered) = site.exchange("GET /", "302 Found", &[&format!("Location: {sent}")]).await;
        assert_eq!(header(&answered, "location"), [public.unwrap_or(&sent)]);
    }
}

/// Each piece is awaited at the far end before the next is sent, so a proxy that collects a body fails.
#[tokio::test]
async fn bodies_are_streamed_both_ways_over_one_reused_connection() {
    let server = Server::start(&[]);
    let site = Site::on(&server).await;
    let piece: Vec<_> = (0..1 << 20).map(|n| (n % 251) as u8).collect();
    // More than any body that Waypost reads for itself.
    let pieces = 40;
    let length = format!("Content-Length: {}", 40 << 20);
    let pass = async |from: &mut Peer, to: &mut Peer| {
        for _ in 0..pieces {
            tokio::join!(from.send(&piece), to.expect(&piece));
        }
    };
    let (mut visitor, mut origin, asked) = site.open("PUT /blue-hat/", &[&length]).await;
    assert_eq!(header(&asked, "content-length"), ["41943040"]);
    pass(&mut visitor, &mut origin).await;
    origin.answer("200 OK", &[&length]).await;
    assert_eq!(header(&visitor.head().await, "content-length"), ["41943040"]);
    pass(&mut origin, &mut visitor).await;

    let chunked = ["Transfer-Encoding: chunked"];
    let chunks = ["3\r\none\r\n", "3\r\ntwo\r\n", "0\r\n\r\n"];
    let pass = async |from: &mut Peer, to: &mut Peer| {
        assert_eq!(header(&to.head().await, "transfer-encoding"), ["chunked"]);
        for chunk in chunks {
            from.send(chunk).await;
            to.expect(chunk).await;
        }
    };
    visitor.ask("POST /events", &chunked).await;
    pass(&mut visitor, &mut origin).await;
    origin.answer("200 OK", &chunked).await;
    pass(&mut origin, &mut visitor).await;

    // None of these has a body. One sent by mistake would spoil the next answer.
    for (request, status, line) in [
        ("HEAD /", "200 OK", "content-length: 5"),
        ("HEAD /", "200 OK", "x-length: unknown"),
        ("GET /", "304 Not Modified", "etag: \"1\""),
        ("GET /", "204 No Content", "etag: \"2\""),
        ("GET /", "200 OK", "content-length: 0"),
    ] {
        visitor.ask(request, &[]).await;
        assert!(origin.head().await.starts_with(request));
        origin.answer(status, &[line]).await;
        let head = visitor.head().await;
        assert!(head.starts_with(&format!("HTTP/1.1 {status}")) && head.contains(line), "{head}");
    }
}

#[tokio::test]
async fn a_websocket_is_tunnelled_until_either_side_leaves() {
    let server = Server::start(&[]);
    let site = Site::on(&server).await;
    let upgrade = ["Connection: Upgrade", "Upgrade: websocket"];
    for visitor_leaves in [true, false] {
        let (mut visitor, mut origin, asked) =
            site.open("GET /blue-hat/", &[upgrade[0], upgrade[1], "Sec-WebSocket-Key: key"]).await;
        origin
            .answer("101 Switching Protocols", &[upgrade[0], upgrade[1], "Sec-WebSocket-Accept: proof"])
            .await;
        let answered = visitor.head().await;
        assert!(asked.starts_with("GET /show/hat ") && answered.starts_with("HTTP/1.1 101"), "{answered}");
        for (head, name, value) in
            [(&asked, "sec-websocket-key", "key"), (&answered, "sec-websocket-accept", "proof")]
        {
            let seen =
                ["connection", "upgrade", name, "transfer-encoding"].map(|name| header(head, name).concat());
            assert_eq!(seen, ["upgrade", "websocket", value, ""]);
        }
        for frame in [&b"\x81\x02hi"[..], b"\x82\x03\0\r\n"] {
            origin.send(frame).await;
            visitor.expect(frame).await;
            visitor.send(frame).await;
            origin.expect(frame).await;
        }
        let (leaver, other) = if visitor_leaves { (visitor, origin) } else { (origin, visitor) };
        drop(leaver);
        assert_eq!(other.rest().await, "");
    }
}

#[tokio::test]
async fn a_body_that_is_cut_off_never_looks_whole_and_frees_the_other_side() {
    let server = Server::start(&[]);
    let site = Site::on(&server).await;
    let chunked = ["Transfer-Encoding: chunked"];
    let chunk = "4\r\nhalf\r\n";

    let (mut visitor, mut origin, _) = site.open("POST /upload", &chunked).await;
    visitor.send(chunk).await;
    origin.expect(chunk).await;
    drop(visitor);
    assert_eq!(origin.rest().await, "");

    for visitor_leaves in [false, true] {
        let (mut visitor, mut origin, _) = site.open("GET /download", &[]).await;
        origin.answer("200 OK", &chunked).await;
        origin.send(chunk).await;
        visitor.head().await;
        visitor.expect(chunk).await;
        if visitor_leaves {
            drop(visitor);
            eventually(async || origin.0.write_all(chunk.as_bytes()).await.is_err(), true).await;
        } else {
            drop(origin);
            assert_eq!(visitor.rest().await, "");
        }
    }
}

#[tokio::test]
async fn an_origin_that_fails_is_502_and_redirects_go_on() {
    let server = Server::start(&[]);
    let site = Site::on(&server).await;
    for answer in ["", "SSH-2.0\r\n\r\n", "HTTP/1.1 200 OK\r\nContent-"] {
        let (mut visitor, mut origin, _) = site.open("GET /", &[]).await;
        origin.send(answer).await;
        drop(origin);
        assert!(visitor.head().await.starts_with("HTTP/1.1 502"), "{answer}");
    }
    let Site { shop, origin, .. } = site;
    drop(origin);
    shop.entity("hat", "/navy-hat").await;
    assert_eq!([shop.visit("/navy-hat").await, shop.visit("/blue-hat").await], ["502", "301 /navy-hat"]);
    assert_eq!(server.child.output().matches("an origin did not answer").count(), 1);
}

/// The server runs in this process, so that the test can move its one worker's clock.
#[actix_web::test]
async fn a_slow_origin_is_waited_for_and_a_silent_one_is_504() {
    let settings =
        [("BIND", "127.0.0.1"), ("PORT", "0"), ("WORKERS", "1"), ("BASE_URL", "https://sho.example")];
    let config = Config::read(&settings.into_iter().collect()).unwrap();
    let store = FakeStore::with([]);
    let (service, _) = Service::start(&config, store.clone(), None, Clock::system()).await.unwrap();
    let name = Name::parse("acme").unwrap();
    let owner = Email::parse("owner@example.com").unwrap();
    let acme = service.tenants.create_workspace(name, owner, None).await.unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = Origin::parse(&format!("http://{}", listener.local_addr().unwrap())).unwrap();
    service
        .tenants
        .add_domain(&acme, &Host::parse(SHOP).unwrap(), Some(origin), &config.root(0))
        .await
        .unwrap();
    let state = State::new(&config, service, Arc::default(), Arc::default(), None);
    let (server, address) = web::listen(&config, state, pending(), Duration::ZERO).unwrap();
    let handle = server.handle();
    actix_web::rt::spawn(server);

    let open = async |request| {
        let mut visitor = Peer(TcpStream::connect(address).await.unwrap());
        visitor.ask(request, &[]).await;
        let mut origin = Peer(timeout(PATIENCE, listener.accept()).await.unwrap().unwrap().0);
        origin.head().await;
        (visitor, origin)
    };
    let (mut patient, mut slow) = open("GET /slow").await;
    let (mut stranded, silent) = open("GET /silent").await;
    let worker = store.contents().last_reader.clone().unwrap();
    let skip = async |seconds| {
        let jump = async move {
            time::pause();
            time::advance(Duration::from_secs(seconds)).await;
            time::resume();
        };
        worker.spawn(jump).await.unwrap();
    };

    skip(10).await;
    slow.answer("200 OK", &["Content-Length: 0"]).await;
    assert_eq!(&patient.head().await[9..12], "200");
    // Heroku's router would give up now.
    skip(20).await;
    assert_eq!(&stranded.head().await[9..12], "504");
    assert_eq!(silent.rest().await, "");
    handle.stop(false).await;
}

#[tokio::test]
async fn an_early_answer_reaches_a_visitor_who_is_still_sending() {
    let server = Server::start(&[]);
    let site = Site::on(&server).await;
    let upload = vec![0; 30 << 20];
    for body in ["", "too large"].repeat(10) {
        let (mut visitor, mut origin, _) = site.open("POST /", &["Content-Length: 31457280"]).await;
        let refuse = async move {
            origin.expect([0; 1 << 16]).await;
            let length = body.len();
            origin
                .send(format!(
                    "HTTP/1.1 413 No\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
                ))
                .await;
        };
        tokio::join!(visitor.send(&upload), refuse);
        assert_eq!(&visitor.head().await[9..12], "413");
        visitor.expect(body).await;
    }
}

#[tokio::test]
async fn a_stream_ends_by_closing_where_it_cannot_have_chunks() {
    let server = Server::start(&[]);
    let site = Site::on(&server).await;
    for start in ["1.0\r\nConnection: keep-alive", "1.1\r\nConnection: upgrade\r\nUpgrade: websocket"] {
        let mut visitor = Peer(server.connect().await);
        visitor.send(format!("GET / HTTP/{start}\r\nHost: {SHOP}\r\n\r\n")).await;
        let mut origin = Peer(timeout(PATIENCE, site.origin.accept()).await.unwrap().unwrap().0);
        origin.head().await;
        origin.answer("200 OK", &["Transfer-Encoding: chunked", "Connection: close"]).await;
        origin.send("2\r\nhi\r\n0\r\n\r\n").await;
        assert!(header(&visitor.head().await, "transfer-encoding").is_empty());
        assert_eq!(visitor.rest().await, "hi");
    }
}

#[tokio::test]
async fn an_answer_may_set_many_cookies() {
    let server = Server::start(&[]);
    let (_, answered) = Site::on(&server).await.exchange("GET /", "200 OK", &["Set-Cookie: a=1"; 120]).await;
    assert_eq!(header(&answered, "set-cookie").len(), 120);
}

#[tokio::test]
async fn a_tenants_origin_is_private_only_where_the_operator_allows_it() {
    let backend = Backend::sqlite();
    let forbidden = MockHttp::start();
    let allowed = MockHttp::answering("127.0.0.2", "200 OK");
    let server = Server::on_with(&backend, &[("OUTBOUND_ALLOW", "127.0.0.2")]);
    let shop = Shop::on(&server).await;
    for host in ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"] {
        let origin = format!("http://{host}:{}", forbidden.address.port());
        let refusal = shop.0.patch(DOMAIN, json!({"origin": origin})).await.expect(422).field("detail");
        assert!(refusal.contains("private address"), "{host}: {refusal}");
    }
    shop.0.patch(DOMAIN, json!({"origin": allowed.url()})).await.expect(200);
    eventually(async || shop.visit("/").await, "200").await;

    // The address is checked at each connection too.
    let strict = Server::on(&backend);
    let reached = allowed.bodies().len();
    assert!(strict.raw(b"GET / HTTP/1.1\r\nHost: shop.example\r\n\r\n").await.starts_with("HTTP/1.1 502"));
    assert_eq!((allowed.bodies().len(), forbidden.bodies().len()), (reached, 0));
}

#[tokio::test]
async fn the_site_outlives_the_store() {
    let mut backend = Backend::redis();
    let server = Server::on(&backend);
    let mut site = Site::on(&server).await;
    site.shop.redirect("/old/page", "/new").await;
    assert_eq!(site.shop.visit("/old/page").await, "301 /new");
    let cold = Server::on(&backend);
    let Backend::Redis(nodes) = &mut backend else { unreachable!() };
    nodes[0].child.stop(Signal::SIGTERM);

    assert_eq!(site.shop.visit("/old/page").await, "301 /new");
    assert!(site.exchange("GET /blue-hat/", "200 OK", &[]).await.0.starts_with("GET /show/hat "));

    site.shop.0.server = &cold;
    for (status, passed_on) in [("200 OK", "200"), ("404 Not Found", "503")] {
        let (asked, answered) = site.exchange("GET /blue-hat/", status, &[]).await;
        assert!(asked.starts_with("GET /blue-hat/ "), "{asked}");
        assert_eq!(&answered[9..12], passed_on);
    }
    nodes[0].restart();
    eventually(async || site.shop.0.get(DOMAIN).await.status, 200).await;
    assert!(site.exchange("GET /blue-hat/", "200 OK", &[]).await.0.starts_with("GET /show/hat "));
}
