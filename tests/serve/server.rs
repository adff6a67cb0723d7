//! A running `gr serve`, and a client for it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use reqwest::header::HeaderMap;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::runtime::Runtime;

use crate::cli::Project;

pub const TOKEN: &str = "only-for-these-tests";

/// A process that ends with the test.
pub struct Running(pub Child);

pub struct Server {
    pub process: Running,
    pub address: String,
    log: NamedTempFile,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Drop for Running {
    fn drop(&mut self) {
        drop((self.0.kill(), self.0.wait()));
    }
}

impl Server {
    pub fn start(project: &Project) -> Self {
        Self::with(project, |command| command)
    }

    pub fn with(project: &Project, change: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        let (log, mut command) = (NamedTempFile::new().unwrap(), project.command(&["serve", "--port", "0"]));
        change(&mut command).stdout(Stdio::piped()).stderr(File::create(&log).unwrap());
        let (mut process, mut line) = (Running(command.spawn().unwrap()), String::new());
        BufReader::new(process.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let server = Self { process, address: line.rsplit("http://").next().unwrap().trim().into(), log };
        assert!(server.address.starts_with("127.0.0.1:"), "{line}{}", server.log());
        server
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        request(Method::GET, &self.url(path))
    }

    pub fn post(&self) -> RequestBuilder {
        request(Method::POST, &self.url("/search"))
    }

    pub fn search(&self, body: &Value) -> Reply {
        send(self.post().json(body))
    }

    pub fn best(&self, query: &str) -> Value {
        self.search(&json!({"query": query})).json()["hits"][0]["doc_id"].take()
    }

    /// Each search from a client of its own, all at once.
    pub fn search_together(&self, bodies: &[Value]) -> Vec<Reply> {
        let sent = Vec::from_iter(bodies.iter().map(|body| RUNTIME.spawn(exchange(self.post().json(body)))));
        sent.into_iter().map(|reply| RUNTIME.block_on(reply).unwrap()).collect()
    }

    /// A search whose body is still to come, and the first line of the reply.
    pub fn announce(&self, length: usize) -> (BufReader<TcpStream>, String) {
        let (mut stream, mut line) = (BufReader::new(TcpStream::connect(&self.address).unwrap()), String::new());
        let head = "POST /search HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\nexpect: 100-continue";
        write!(stream.get_mut(), "{head}\r\ncontent-length: {length}\r\n\r\n").unwrap();
        stream.read_line(&mut line).unwrap();
        (stream, line)
    }

    #[track_caller]
    pub fn metric(&self, name: &str) -> f64 {
        let metrics = send(self.get("/metrics")).text;
        metrics.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok()).expect(&metrics)
    }
}

impl Reply {
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub fn refuses(&self, status: u16, words: &str) {
        assert!(self.status == status && self.text.contains(words), "{}: {}", self.status, self.text);
        let body: Value = serde_json::from_str(&self.text).unwrap();
        assert!(["error", "cause", "hint"].iter().all(|part| body[part].is_string()), "{body}");
    }
}

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub fn request(method: Method, url: &str) -> RequestBuilder {
    static CLIENT: LazyLock<Client> =
        LazyLock::new(|| Client::builder().no_proxy().pool_max_idle_per_host(0).build().unwrap());
    CLIENT.request(method, url)
}

pub fn send(request: RequestBuilder) -> Reply {
    RUNTIME.block_on(exchange(request))
}

async fn exchange(request: RequestBuilder) -> Reply {
    let response = request.send().await.unwrap();
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    Reply { status, headers, text: response.text().await.unwrap() }
}
