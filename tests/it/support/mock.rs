//! A cluster that misbehaves below the level of HTTP.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Mock {
    pub url: String,
    arrivals: Receiver<(String, TcpStream)>,
}

impl Mock {
    /// Accepts requests and leaves answering them to the test.
    pub fn silent() -> Self {
        Self::start(None)
    }

    /// Sends these bytes to every request, then hangs up.
    pub fn answering(bytes: &str) -> Self {
        Self::start(Some(bytes.to_owned()))
    }

    pub fn replying(status: u16, body: &str) -> Self {
        Self::answering(&Self::http(status, body))
    }

    pub fn http(status: u16, body: &str) -> String {
        format!("HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
    }

    fn start(answer: Option<String>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (sender, arrivals) = channel();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().map_while(Result::ok) {
                let request = read_request(&stream);
                // Like a cluster without Security, so that the fault hits the call under test.
                if request.contains("/_plugins/_security/authinfo ") {
                    let _ = stream
                        .write_all(Self::http(400, r#"{"error":"no handler found for uri"}"#).as_bytes());
                    continue;
                }
                stream.set_read_timeout(Some(PATIENCE)).unwrap();
                if let Some(answer) = &answer {
                    let _ = stream.write_all(answer.as_bytes());
                    let _ = stream.shutdown(std::net::Shutdown::Both);
                }
                let _ = sender.send((request, stream));
            }
        });
        Self { url, arrivals }
    }

    pub fn is_idle(&self) -> bool {
        self.arrivals.try_recv().is_err()
    }

    /// Waits for the next request, and gives its text and its connection.
    pub fn next(&self) -> (String, TcpStream) {
        self.arrivals.recv_timeout(PATIENCE).expect("a request")
    }
}

fn read_request(stream: &TcpStream) -> String {
    let mut reader = BufReader::new(stream);
    let mut request = String::new();
    while !request.ends_with("\r\n\r\n") && reader.read_line(&mut request).unwrap_or(0) > 0 {}
    let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let _ = reader.take(length.unwrap_or(0)).read_to_string(&mut request);
    request
}
