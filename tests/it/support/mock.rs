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

    /// Gives each request the bytes that `answer` makes of its text, as a server that is not OpenSearch would.
    pub fn by(answer: impl Fn(&str) -> String + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (sender, arrivals) = channel();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().map_while(Result::ok) {
                let request = read_request(&stream);
                let bytes = answer(&request);
                let _ = sender.send((request, stream.try_clone().unwrap()));
                let _ = stream.write_all(bytes.as_bytes());
            }
        });
        Self { url, arrivals }
    }

    /// Returns the first line of each request that has arrived since the last call.
    pub fn take_lines(&self) -> Vec<String> {
        // A connection that was opened and never used brings no request.
        let first_line = |(request, _): (String, _)| Some(request.split_once(" HTTP/")?.0.to_owned());
        self.arrivals.try_iter().filter_map(first_line).collect()
    }

    fn start(answer: Option<String>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (sender, arrivals) = channel();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().map_while(Result::ok) {
                let request = read_request(&stream);
                if let Some(introduction) = introduction(&request) {
                    let _ = stream.write_all(introduction.as_bytes());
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

/// Answers like an OpenSearch without Security when masthand asks what it is talking to, so that the
/// fault hits the call under test.
fn introduction(request: &str) -> Option<String> {
    if request.contains("/_plugins/_security/authinfo ") {
        return Some(Mock::http(400, r#"{"error":"no handler found for uri"}"#));
    }
    let is_for_root = request.contains("/ HTTP/1.1\r\n")
        && request.contains("accept: application/json\r\n")
        && request.contains("user-agent: masthand/");
    is_for_root.then(|| Mock::http(200, r#"{"version":{"distribution":"opensearch"}}"#))
}

fn read_request(stream: &TcpStream) -> String {
    let mut reader = BufReader::new(stream);
    let mut request = String::new();
    while !request.ends_with("\r\n\r\n") && reader.read_line(&mut request).unwrap_or(0) > 0 {}
    let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let _ = reader.take(length.unwrap_or(0)).read_to_string(&mut request);
    request
}
