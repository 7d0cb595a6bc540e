//! Who may see the page and use its controls.

use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use std::net::{IpAddr, SocketAddr};

pub struct Access {
    address: SocketAddr,
    token: Option<String>,
}

impl Access {
    pub fn new(address: SocketAddr, token: Option<String>) -> Self {
        let random = || (!address.ip().is_loopback()).then(|| format!("{:032x}", rand::random::<u128>()));
        Self { address, token: token.or_else(random) }
    }

    pub fn url(&self) -> String {
        let host = match self.address.ip().is_unspecified() {
            true => format!("localhost:{}", self.address.port()),
            false => self.address.to_string(),
        };
        let query = self.token.as_ref().map(|token| format!("?token={token}"));
        format!("http://{host}/{}", query.unwrap_or_default())
    }

    pub fn check(&self, headers: &HeaderMap, token: Option<&str>) -> Result<(), (StatusCode, &'static str)> {
        let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
        // A web site can point a name of its own at loopback. It cannot learn the token.
        if self.address.ip().is_loopback() && !names_loopback(host) {
            return Err((StatusCode::FORBIDDEN, "Open the dashboard as localhost or 127.0.0.1."));
        }
        if headers.get(ORIGIN).is_some_and(|origin| *origin != format!("http://{host}")) {
            return Err((StatusCode::FORBIDDEN, "Other sites may not use the dashboard."));
        }
        if self.token.as_ref().is_some_and(|ours| !is_same(ours, token.unwrap_or_default())) {
            return Err((
                StatusCode::UNAUTHORIZED,
                "Open the address that spikeloop printed, with its token.",
            ));
        }
        Ok(())
    }
}

/// On any port, since a tunnel may bring it to another.
fn names_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}

/// Takes as long wherever the first difference lies.
fn is_same(ours: &str, theirs: &str) -> bool {
    ours.len() == theirs.len() && ours.bytes().zip(theirs.bytes()).fold(0, |sum, (a, b)| sum | (a ^ b)) == 0
}
