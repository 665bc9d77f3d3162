//! Replies: their bodies, their compression, and the headers that all of them carry.

use std::io::{self, Write};

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::{Response, StatusCode};

pub type Reply = Response<UnsyncBoxBody<Bytes, io::Error>>;

pub const HTML: &str = "text/html; charset=utf-8";
pub const JSON: &str = "application/json";
pub const TEXT: &str = "text/plain; charset=utf-8";

/// No script runs, and nothing is loaded but the agent's own style sheet and icon.
const POLICY: &str =
    "default-src 'none'; style-src 'self'; img-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'self'";

/// An error reply: its status, and a sentence that anyone may be shown.
#[derive(Debug)]
pub struct Refusal {
    pub status: StatusCode,
    pub text: String,
}

impl Refusal {
    pub fn new(status: StatusCode, text: impl Into<String>) -> Self {
        Refusal { status, text: text.into() }
    }

    pub fn not_found(text: impl Into<String>) -> Self {
        Refusal::new(StatusCode::NOT_FOUND, text)
    }
}

/// An internal error's text goes to the log only, since the client may have no login.
impl<E: std::error::Error> From<E> for Refusal {
    fn from(error: E) -> Self {
        tracing::error!("cannot answer a request: {error}");
        Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "The agent could not do this. Its log says why.")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coding {
    Identity,
    Gzip,
}

impl Coding {
    /// What `Accept-Encoding` prefers, by RFC 9110, section 12.5.3.
    pub fn wanted(headers: &HeaderMap) -> Self {
        let lists = headers.get_all(header::ACCEPT_ENCODING);
        let weight = |names: &[&str]| {
            lists.iter().filter_map(|list| list.to_str().ok()).flat_map(|list| list.split(',')).find_map(|item| {
                let (name, weight) = item.split_once(';').unwrap_or((item, "q=1"));
                let weight = weight.split_once('=').and_then(|(_, weight)| weight.trim().parse::<f32>().ok());
                names.iter().any(|wanted| name.trim().eq_ignore_ascii_case(wanted)).then_some(weight.unwrap_or(0.0))
            })
        };
        let weight = |names| weight(names).or(weight(&["*"])).unwrap_or(0.0);
        let gzip = weight(&["gzip", "x-gzip"]);
        if gzip > 0.0 && gzip >= weight(&["identity"]) { Coding::Gzip } else { Coding::Identity }
    }

    pub fn reply(self, content_type: &'static str, body: String) -> Result<Reply, Refusal> {
        let reply = match self {
            Coding::Identity => whole(content_type, body),
            Coding::Gzip => {
                let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
                zipped.write_all(body.as_bytes())?;
                with(whole(content_type, zipped.finish()?), header::CONTENT_ENCODING, "gzip")
            }
        };
        Ok(with(reply, header::VARY, "Accept-Encoding"))
    }
}

pub fn whole(content_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let body = Full::new(body.into()).map_err(|never| match never {}).boxed_unsync();
    with(Response::new(body), header::CONTENT_TYPE, content_type)
}

pub fn with(mut reply: Reply, name: HeaderName, value: &'static str) -> Reply {
    reply.headers_mut().insert(name, HeaderValue::from_static(value));
    reply
}

/// Adds what every reply has. A configured policy applies beside the built-in one, so it can only tighten it.
pub fn finish(reply: Reply, configured: &HeaderMap) -> Reply {
    let mut reply = with(reply, header::REFERRER_POLICY, "no-referrer");
    let headers = reply.headers_mut();
    headers.extend(configured.clone());
    headers.append(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    with(reply, header::X_CONTENT_TYPE_OPTIONS, "nosniff")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gzip_is_sent_only_where_it_is_acceptable_and_not_second_best() {
        let wanted =
            |list| Coding::wanted(&HeaderMap::from_iter([(header::ACCEPT_ENCODING, HeaderValue::from_static(list))]));
        for list in ["gzip", "GZIP", "br, gzip ; q=0.5", "*", "x-gzip", "identity;q=0.1, *;q=0.2", "identity, gzip"] {
            assert_eq!(wanted(list), Coding::Gzip, "{list}");
        }
        for list in ["", "br", "gzip;q=0", "gzip; Q=0.000, *", "*;q=0", "notgzip", "gzip;q=0.5, identity", "gzip;q=x"] {
            assert_eq!(wanted(list), Coding::Identity, "{list}");
        }
    }
}
