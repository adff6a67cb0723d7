//! A scripted server on loopback, for requests with no body.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

/// Its host, and the head of each request. `script` gives a status, with any headers, and a body.
pub fn serve(script: impl Fn(&str, &str) -> (String, Vec<u8>) + Send + 'static) -> (String, Receiver<String>) {
    let (listener, (sender, heads)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let host = listener.local_addr().unwrap().to_string();
    let own = host.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let head = Vec::from_iter(lines).join("\n");
            let (status, body) = script(&own, &head);
            let opening = format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len());
            drop((sender.send(head), stream.write_all(&[opening.as_bytes(), &body].concat())));
        }
    });
    (host, heads)
}

pub fn ok(body: impl Into<Vec<u8>>) -> (String, Vec<u8>) {
    ("200 OK".into(), body.into())
}

pub fn heard(heads: &Receiver<String>) -> String {
    Vec::from_iter(heads.try_iter()).join("\n")
}
