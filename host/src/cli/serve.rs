//! `gr serve`

use std::io::Write;
use std::net::{AddrParseError, IpAddr, Ipv4Addr, SocketAddr};
use std::num::NonZeroU16;

use anyhow::Result;
use clap::Args;

use super::Saved;
use crate::nn::Backend;
use crate::serve::{Access, Server};

#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    saved: Saved,
    /// The port to listen on; 0 takes any free one
    #[arg(long, value_name = "N", default_value_t = 8470)]
    port: u16,
    /// The IP address to listen on. Any but loopback needs a token in GR_TOKEN
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1", value_parser = address)]
    host: IpAddr,
    /// How many queries may wait before more are refused
    #[arg(long, value_name = "N", default_value = "256")]
    queue: NonZeroU16,
}

impl Serve {
    pub fn execute(self, out: &mut dyn Write) -> Result<()> {
        let server = Server {
            access: Access::from_environment(self.host)?,
            folder: &self.saved.retriever,
            backend: Backend::named(&self.saved.device)?,
            address: SocketAddr::new(self.host, self.port),
            queue: self.queue,
        };
        server.run(|address| {
            writeln!(out, "Serving the search page and the API at http://{address}")?;
            Ok(out.flush()?)
        })
    }
}

fn address(host: &str) -> Result<IpAddr, AddrParseError> {
    if host == "localhost" { Ok(Ipv4Addr::LOCALHOST.into()) } else { host.parse() }
}
