//! What the program's HTTP clients have in common.

use reqwest::{ClientBuilder, Url};

pub const USER_AGENT: &str = concat!("loadwatch/", env!("CARGO_PKG_VERSION"));

/// The start of a client for one server. A server on this host is never reached through a proxy.
pub fn client_for(url: &Url) -> ClientBuilder {
    let client = reqwest::Client::builder().user_agent(USER_AGENT);
    let client = if is_loopback(url) { client.no_proxy() } else { client };
    // Without this, a plain connection would fail on a host that has no certificates at all.
    if url.scheme() == "https" { client } else { client.tls_certs_only([]) }
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
}

/// The innermost error, which is the one that names the cause: "Connection refused".
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
