use std::collections::BTreeMap;

use crate::{
    Context, Error, Items, Result,
    api::{HTTPRequest, methods::HttpStream},
};

/// An HTTP response whose body is read as it arrives. Dropping it drops the connection.
pub struct Response {
    pub status: i64,
    /// The headers, by lower-case name.
    pub headers: BTreeMap<String, String>,
    pieces: Items<HttpStream>,
    buffer: Vec<u8>,
    /// Where the part of the buffer that has not been read starts.
    unread: usize,
}

impl Context {
    /// Makes a request, and returns once the headers of a response of any status have come.
    /// The server is read no faster than the response is.
    pub async fn open(&self, request: HTTPRequest) -> Result<Response> {
        let mut pieces = self.stream(HttpStream, request)?;
        let head = pieces.next().await?.ok_or_else(|| Error::msg("the response has no headers"))?;
        let (status, headers) = (head.status.unwrap_or_default(), head.headers.unwrap_or_default());
        Ok(Response { status, headers, pieces, buffer: Vec::new(), unread: 0 })
    }
}

impl Response {
    /// Waits for more of the body, and returns `None` at its end.
    pub async fn chunk(&mut self) -> Result<Option<Vec<u8>>> {
        if self.unread == self.buffer.len() && !self.fill().await? {
            return Ok(None);
        }
        Ok(Some(self.take(self.buffer.len() - self.unread).to_vec()))
    }

    /// Waits for the next line of the body, and returns it without its LF or CRLF, or `None` at the end.
    pub async fn line(&mut self) -> Result<Option<String>> {
        let mut searched = 0;
        let length = loop {
            let rest = &self.buffer[self.unread..];
            if let Some(at) = rest[searched..].iter().position(|&byte| byte == b'\n') {
                break searched + at + 1;
            }
            searched = rest.len();
            if !self.fill().await? {
                break searched;
            }
        };
        Ok(String::from_utf8_lossy(self.take(length)).lines().next().map(String::from))
    }

    fn take(&mut self, length: usize) -> &[u8] {
        self.unread += length;
        &self.buffer[self.unread - length..self.unread]
    }

    /// Adds the next piece to the buffer, unless the body has ended.
    async fn fill(&mut self) -> Result<bool> {
        let Some(piece) = self.pieces.next().await? else { return Ok(false) };
        self.buffer.drain(..std::mem::take(&mut self.unread));
        self.buffer.extend(piece.data.unwrap_or_default().0);
        Ok(true)
    }
}
