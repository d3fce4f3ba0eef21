use std::fmt;

use serde::{Deserialize, Serialize};

/// What handlers and host calls return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, as it crosses between dsh and a plugin. `?` makes one of any standard error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Error {
    /// For programs, such as `PLUGIN_DENIED`.
    pub code: String,
    /// For people and models.
    pub message: String,
}

impl Error {
    /// Returns an error with a code, which may be the plugin's own.
    pub fn new(code: &str, message: impl fmt::Display) -> Self {
        Self { code: code.into(), message: message.to_string() }
    }

    /// Returns an error that has no code.
    pub fn msg(message: impl fmt::Display) -> Self {
        Self::new("UNKNOWN", message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

// This is why Error is not itself a standard error: the conversion would then be defined twice.
impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::msg(error)
    }
}
