//! The lines that a plugin and dsh exchange, and their JSON bodies.

use std::fmt;

use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Result};

/// A frame of over 32 MiB is a crash, so this leaves room for the other fields.
const MAX_BODY: usize = (32 << 20) - 1024;

/// One message, which travels as the line `kind id ref name body`.
pub(crate) struct Frame<'a> {
    pub kind: &'a str,
    pub id: u64,
    /// In a call to the plugin, the index of the registration. In a call to dsh, the id of the call being served.
    pub reference: u64,
    pub name: &'a str,
    pub body: &'a str,
}

impl<'a> Frame<'a> {
    /// Returns a frame about a call that is open.
    pub fn new(kind: &'a str, id: u64, body: &'a str) -> Self {
        Self { kind, id, reference: 0, name: "-", body }
    }

    pub fn parse(line: &'a str) -> Option<Self> {
        let mut fields = line.splitn(5, ' ');
        Some(Self {
            kind: fields.next()?,
            id: fields.next()?.parse().ok()?,
            reference: fields.next()?.parse().ok()?,
            name: fields.next()?,
            body: fields.next()?,
        })
    }

    /// Reads an `ok` or an `error`.
    pub fn answer(&self) -> Result<String> {
        if self.kind == "ok" { Ok(self.body.into()) } else { Err(decode(self.body)?) }
    }
}

impl fmt::Display for Frame<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{} {} {} {} {}", self.kind, self.id, self.reference, self.name, self.body)
    }
}

/// Returns the line that ends a call.
pub(crate) fn answer_line(id: u64, answer: Result<String>) -> String {
    match answer {
        Ok(reply) => Frame::new("ok", id, &reply).to_string(),
        Err(error) => match encode(&error) {
            Ok(body) => Frame::new("error", id, &body).to_string(),
            Err(too_large) => answer_line(id, Err(too_large)),
        },
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Result<String> {
    let body = serde_json::to_string(value)?;
    if body.len() > MAX_BODY {
        return Err(Error::new("PLUGIN_OVER_LIMIT", format!("a message of {} bytes is over 32 MiB", body.len())));
    }
    // Only a RawValue can hold a line break, and there it is mere white space.
    Ok(if body.contains('\n') { body.replace('\n', " ") } else { body })
}

pub(crate) fn decode<T: DeserializeOwned>(body: &str) -> Result<T> {
    serde_json::from_str(body).map_err(|error| Error::new("PLUGIN_BAD_MESSAGE", error))
}
