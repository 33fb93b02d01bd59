use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::Arc,
    thread,
};

use parking_lot::Mutex;

/// An HTTP server that gives every request the same response, and keeps the request bodies. It stands in for
/// Sentry and for destinations.
pub struct MockHttp {
    pub address: SocketAddr,
    bodies: Arc<Mutex<Vec<String>>>,
}

impl MockHttp {
    pub fn start() -> Self {
        Self::responding_with("127.0.0.1", "200 OK")
    }

    /// `loopback` is the IP address to listen on. `head` is the status, optionally followed by header lines.
    pub fn responding_with(loopback: &str, head: &str) -> Self {
        let listener = TcpListener::bind((loopback, 0)).unwrap();
        let mock = Self { address: listener.local_addr().unwrap(), bodies: Arc::default() };
        let bodies = Arc::clone(&mock.bodies);
        let response = format!("HTTP/1.1 {head}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                bodies.lock().push(read_body(&stream));
                _ = stream.write_all(response.as_bytes());
            }
        });
        mock
    }

    pub fn url(&self) -> String {
        format!("http://{}/", self.address)
    }

    /// The value of `SENTRY_DSN` that sends reports to this mock.
    pub fn dsn(&self) -> String {
        format!("http://public@{}/1", self.address)
    }

    pub fn bodies(&self) -> Vec<String> {
        self.bodies.lock().clone()
    }

    /// The number of request bodies that contain `text`.
    pub fn count(&self, text: &str) -> usize {
        self.bodies().iter().filter(|body| body.contains(text)).count()
    }
}

fn read_body(stream: &TcpStream) -> String {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length =
        head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = String::new();
    reader.take(length.unwrap_or(0)).read_to_string(&mut body).unwrap();
    body
}
