//! A scripted chat server on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use gr::writer::WriterSettings;
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Request {
    /// The request line and the headers.
    pub head: String,
    pub body: Value,
    pub arrived: Instant,
}

impl Request {
    pub fn text(&self) -> &str {
        self.body["messages"][0]["content"].as_str().unwrap()
    }
}

pub enum Response {
    Raw(String),
    /// Says nothing until the client gives up.
    Hang,
}

/// `status` may be followed by header lines.
pub fn http(status: &str, body: &str) -> Response {
    Response::Raw(format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len()))
}

pub fn failure(status: &str, message: &str) -> Response {
    http(status, &json!({"error": {"message": message}}).to_string())
}

pub fn completion(text: &str, finish_reason: &str) -> Response {
    http("200 OK", &json!({"choices": [{"message": {"content": text}, "finish_reason": finish_reason}]}).to_string())
}

pub fn echo(request: &Request) -> Response {
    completion(&request.text().to_uppercase(), "stop")
}

pub struct Mock {
    pub settings: WriterSettings,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Mock {
    /// `script` gets each request for a completion, with the number of those before it.
    pub fn start(script: impl Fn(usize, &Request) -> Response + Send + Sync + 'static) -> Self {
        Self::with_models(&["tiny"], script)
    }

    pub fn with_models(models: &[&str], script: impl Fn(usize, &Request) -> Response + Send + Sync + 'static) -> Self {
        let listing = json!({"data": models.iter().map(|id| json!({"id": id})).collect::<Vec<_>>()}).to_string();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let settings = super::named(&format!("http://{}/v1", listener.local_addr().unwrap()));
        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = requests.clone();
        let respond = move |request: Request| {
            if request.head.starts_with("GET /v1/models ") {
                return http("200 OK", &listing);
            }
            if !request.head.starts_with("POST /v1/chat/completions ") {
                return failure("404 Not Found", "no such path");
            }
            if request.head.contains("Bearer sk-wrong") {
                return failure("401 Unauthorized", &request.head);
            }
            if request.body["messages"].is_null() {
                return failure("400 Bad Request", "messages is required");
            }
            let mut log = log.lock().unwrap();
            let number = log.len();
            log.push(request.clone());
            drop(log);
            script(number, &request)
        };
        std::thread::spawn(move || {
            std::thread::scope(|scope| {
                for stream in listener.incoming().flatten() {
                    scope.spawn(|| serve(stream, &respond));
                }
            });
        });
        Self { settings, requests }
    }

    /// The requests for completions so far.
    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

/// An error means that the client has left.
fn serve(mut stream: TcpStream, respond: &impl Fn(Request) -> Response) -> anyhow::Result<()> {
    let (mut reader, mut head) = (BufReader::new(stream.try_clone()?), String::new());
    while !head.ends_with("\r\n\r\n") {
        anyhow::ensure!(reader.read_line(&mut head)? > 0, "the request is unfinished");
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.map_or(Ok(0), str::parse)?];
    reader.read_exact(&mut body)?;
    match respond(Request { head, body: serde_json::from_slice(&body).unwrap_or_default(), arrived: Instant::now() }) {
        Response::Raw(text) => stream.write_all(text.as_bytes())?,
        Response::Hang => drop(reader.read_to_end(&mut body)?),
    }
    Ok(())
}
