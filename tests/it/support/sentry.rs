use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::Arc,
    thread,
};

use parking_lot::Mutex;

/// Takes Sentry's envelopes on loopback and keeps them as text.
pub struct MockSentry {
    pub dsn: String,
    envelopes: Arc<Mutex<Vec<String>>>,
}

impl MockSentry {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let dsn = format!("http://public@{}/1", listener.local_addr().unwrap());
        let envelopes = Arc::<Mutex<Vec<String>>>::default();
        let received = Arc::clone(&envelopes);
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                received.lock().push(read_body(&stream));
                _ = stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
            }
        });
        Self { dsn, envelopes }
    }

    pub fn envelopes(&self) -> Vec<String> {
        self.envelopes.lock().clone()
    }

    pub fn count(&self, text: &str) -> usize {
        self.envelopes().iter().filter(|envelope| envelope.contains(text)).count()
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
