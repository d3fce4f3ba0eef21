//! Writes dsh plugins in Rust. A plugin is a `cdylib` for `wasm32-unknown-unknown` that gives a [`Plugin`] to
//! [`export!`].
//!
//! Each call from dsh runs a handler, which may await host calls through its [`Context`] for as long as it likes.
//! Handlers take turns on one thread, so they share data with `Rc` and `RefCell`. When dsh cancels a call, its
//! handler is dropped. Dropping a host call cancels that in turn.

#[rustfmt::skip]
pub mod api;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;

mod context;
mod error;
#[cfg(target_arch = "wasm32")]
mod exports;
mod frame;
mod guest;
mod http;
mod link;
mod plugin;
mod state;
mod stream;
mod system;
mod unattended;

pub use context::Context;
pub use error::{Error, Result};
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub use exports::{describe, dispatch};
pub use futures;
pub use guest::Guest;
pub use http::Response;
pub use plugin::{Plugin, Registry};
pub use stream::{Items, Sender};
pub use system::{log, now};
pub use unattended::Events;

/// Makes a [`Plugin`] the one that this module exports.
#[macro_export]
macro_rules! export {
    ($plugin:expr) => {
        #[cfg(target_arch = "wasm32")]
        #[unsafe(no_mangle)]
        extern "C" fn dsh_describe() -> i32 {
            $crate::describe($plugin)
        }

        #[cfg(target_arch = "wasm32")]
        #[unsafe(no_mangle)]
        extern "C" fn dsh_dispatch() -> i32 {
            $crate::dispatch()
        }

        // This keeps the plugin from counting as dead code in a native build.
        #[cfg(not(target_arch = "wasm32"))]
        const _: fn() -> $crate::Plugin = || $plugin;
    };
}
