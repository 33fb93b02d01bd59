//! Bodies and WebSockets, which the proxy streams in both directions.

use tokio::io::AsyncWriteExt;

use super::{Peer, ProxiedRequest, ProxiedSite};
use crate::{
    maps::{SHOP, header},
    support::{eventually, server::Server},
};

/// Each piece must arrive before the next is sent, so a proxy that buffers the whole body fails this test.
#[tokio::test]
async fn bodies_are_streamed_both_ways_over_one_reused_connection() {
    let server = Server::start(&[]);
    let site = ProxiedSite::on(&server).await;
    let piece: Vec<_> = (0..1 << 20).map(|n| (n % 251) as u8).collect();
    // 40 MiB is more than the limit on any body that Waypost itself parses.
    let pieces = 40;
    let length = format!("Content-Length: {}", 40 << 20);
    let transfer = async |from: &mut Peer, to: &mut Peer| {
        for _ in 0..pieces {
            tokio::join!(from.send(&piece), to.expect(&piece));
        }
    };
    let ProxiedRequest { mut visitor, mut origin, request_head } =
        site.start_request("PUT /blue-hat/", &[&length]).await;
    assert_eq!(header(&request_head, "content-length"), ["41943040"]);
    transfer(&mut visitor, &mut origin).await;
    origin.send_response("200 OK", &[&length]).await;
    assert_eq!(header(&visitor.read_head().await, "content-length"), ["41943040"]);
    transfer(&mut origin, &mut visitor).await;

    let chunked = ["Transfer-Encoding: chunked"];
    let chunks = ["3\r\none\r\n", "3\r\ntwo\r\n", "0\r\n\r\n"];
    let transfer = async |from: &mut Peer, to: &mut Peer| {
        assert_eq!(header(&to.read_head().await, "transfer-encoding"), ["chunked"]);
        for chunk in chunks {
            from.send(chunk).await;
            to.expect(chunk).await;
        }
    };
    visitor.send_request("POST /events", &chunked).await;
    transfer(&mut visitor, &mut origin).await;
    origin.send_response("200 OK", &chunked).await;
    transfer(&mut origin, &mut visitor).await;

    // None of these responses has a body. If the proxy sent one, it would corrupt the next response.
    for (request, status, line) in [
        ("HEAD /", "200 OK", "content-length: 5"),
        ("HEAD /", "200 OK", "x-length: unknown"),
        ("GET /", "304 Not Modified", "etag: \"1\""),
        ("GET /", "204 No Content", "etag: \"2\""),
        ("GET /", "200 OK", "content-length: 0"),
    ] {
        visitor.send_request(request, &[]).await;
        assert!(origin.read_head().await.starts_with(request));
        origin.send_response(status, &[line]).await;
        let head = visitor.read_head().await;
        assert!(head.starts_with(&format!("HTTP/1.1 {status}")) && head.contains(line), "{head}");
    }
}

#[tokio::test]
async fn a_websocket_is_tunnelled_until_either_side_disconnects() {
    let server = Server::start(&[]);
    let site = ProxiedSite::on(&server).await;
    let upgrade = ["Connection: Upgrade", "Upgrade: websocket"];
    for visitor_leaves in [true, false] {
        let ProxiedRequest { mut visitor, mut origin, request_head } =
            site.start_request("GET /blue-hat/", &[upgrade[0], upgrade[1], "Sec-WebSocket-Key: key"]).await;
        origin
            .send_response(
                "101 Switching Protocols",
                &[upgrade[0], upgrade[1], "Sec-WebSocket-Accept: proof"],
            )
            .await;
        let response_head = visitor.read_head().await;
        assert!(
            request_head.starts_with("GET /show/hat ") && response_head.starts_with("HTTP/1.1 101"),
            "{response_head}"
        );
        for (head, name, value) in
            [(&request_head, "sec-websocket-key", "key"), (&response_head, "sec-websocket-accept", "proof")]
        {
            let received =
                ["connection", "upgrade", name, "transfer-encoding"].map(|name| header(head, name).concat());
            assert_eq!(received, ["upgrade", "websocket", value, ""]);
        }
        for frame in [&b"\x81\x02hi"[..], b"\x82\x03\0\r\n"] {
            origin.send(frame).await;
            visitor.expect(frame).await;
            visitor.send(frame).await;
            origin.expect(frame).await;
        }
        let (closing_side, other) = if visitor_leaves { (visitor, origin) } else { (origin, visitor) };
        drop(closing_side);
        assert_eq!(other.read_to_end().await, "");
    }
}

#[tokio::test]
async fn a_truncated_body_never_looks_complete_and_closes_the_other_side() {
    let server = Server::start(&[]);
    let site = ProxiedSite::on(&server).await;
    let chunked = ["Transfer-Encoding: chunked"];
    let chunk = "4\r\nhalf\r\n";

    let ProxiedRequest { mut visitor, mut origin, .. } = site.start_request("POST /upload", &chunked).await;
    visitor.send(chunk).await;
    origin.expect(chunk).await;
    drop(visitor);
    assert_eq!(origin.read_to_end().await, "");

    for visitor_leaves in [false, true] {
        let ProxiedRequest { mut visitor, mut origin, .. } = site.start_request("GET /download", &[]).await;
        origin.send_response("200 OK", &chunked).await;
        origin.send(chunk).await;
        visitor.read_head().await;
        visitor.expect(chunk).await;
        if visitor_leaves {
            drop(visitor);
            eventually(async || origin.0.write_all(chunk.as_bytes()).await.is_err(), true).await;
        } else {
            drop(origin);
            assert_eq!(visitor.read_to_end().await, "");
        }
    }
}

#[tokio::test]
async fn an_early_response_reaches_a_visitor_who_is_still_uploading() {
    let server = Server::start(&[]);
    let site = ProxiedSite::on(&server).await;
    let upload = vec![0; 30 << 20];
    for body in ["", "too large"].repeat(10) {
        let ProxiedRequest { mut visitor, mut origin, .. } =
            site.start_request("POST /", &["Content-Length: 31457280"]).await;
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
        assert_eq!(&visitor.read_head().await[9..12], "413");
        visitor.expect(body).await;
    }
}

#[tokio::test]
async fn a_body_that_cannot_be_chunked_ends_by_closing_the_connection() {
    let server = Server::start(&[]);
    let site = ProxiedSite::on(&server).await;
    for start in ["1.0\r\nConnection: keep-alive", "1.1\r\nConnection: upgrade\r\nUpgrade: websocket"] {
        let mut visitor = Peer(server.connect().await);
        visitor.send(format!("GET / HTTP/{start}\r\nHost: {SHOP}\r\n\r\n")).await;
        let mut origin = Peer::accept(&site.origin).await;
        origin.read_head().await;
        origin.send_response("200 OK", &["Transfer-Encoding: chunked", "Connection: close"]).await;
        origin.send("2\r\nhi\r\n0\r\n\r\n").await;
        assert!(header(&visitor.read_head().await, "transfer-encoding").is_empty());
        assert_eq!(visitor.read_to_end().await, "hi");
    }
}
