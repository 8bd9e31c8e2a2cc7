//! The little of HTTP that two read-only pages need. No response repeats anything from its request.

use httparse::{EMPTY_HEADER, Error, Request, Status};
use prometheus_client::encoding::prometheus_text::CONTENT_TYPE;

pub(super) const MAX_REQUEST_BYTES: usize = 8 * 1024;
const MAX_HEADERS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Method {
    Get,
    Head,
}

pub(super) enum Page {
    Metrics,
    Health,
}

/// None while the request is incomplete. The error is its refusal.
pub(super) fn parse(bytes: &[u8]) -> Option<(Method, Result<Page, Response>)> {
    let mut headers = [EMPTY_HEADER; MAX_HEADERS];
    let mut request = Request::new(&mut headers);
    let page = match request.parse(bytes) {
        Ok(Status::Complete(_)) => find_page(&request),
        Ok(Status::Partial) if bytes.len() < MAX_REQUEST_BYTES => return None,
        Ok(Status::Partial) | Err(Error::TooManyHeaders) => {
            Err(Response::plain("431 Request Header Fields Too Large", "the request is too large"))
        }
        Err(_) => Err(Response::plain("400 Bad Request", "this port speaks HTTP/1")),
    };
    Some((if request.method == Some("HEAD") { Method::Head } else { Method::Get }, page))
}

fn find_page(request: &Request) -> Result<Page, Response> {
    if !matches!(request.method, Some("GET" | "HEAD")) {
        return Err(Response::plain("405 Method Not Allowed", "use GET or HEAD"));
    }
    match request.path.and_then(|target| target.split('?').next()) {
        Some("/metrics") => Ok(Page::Metrics),
        Some("/health") => Ok(Page::Health),
        _ => Err(Response::plain("404 Not Found", "the pages are /metrics and /health")),
    }
}

pub(super) struct Response {
    status: &'static str,
    content_type: &'static str,
    body: String,
}

impl Response {
    pub fn plain(status: &'static str, line: &str) -> Response {
        Response { status, content_type: "text/plain; charset=utf-8", body: format!("{line}\n") }
    }

    pub fn unavailable(line: &str) -> Response {
        Response::plain("503 Service Unavailable", line)
    }

    pub fn metrics(body: String) -> Response {
        Response { status: "200 OK", content_type: CONTENT_TYPE, body }
    }

    pub fn to_bytes(&self, method: Method) -> Vec<u8> {
        let Response { status, content_type, body } = self;
        format!(
            "HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\nContent-Length: {}\r\nAllow: GET, HEAD\r\n\
             Cache-Control: no-store\r\nConnection: close\r\n\r\n{}",
            body.len(),
            if method == Method::Head { "" } else { body }
        )
        .into_bytes()
    }
}
