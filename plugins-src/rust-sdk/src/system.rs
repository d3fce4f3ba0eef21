//! The clock and the log, which the standard library cannot reach on `wasm32-unknown-unknown`.

use std::{fmt::Display, time::Duration};

#[cfg(target_arch = "wasm32")]
#[link(wasm_import_module = "wasi_snapshot_preview1")]
unsafe extern "C" {
    fn fd_write(fd: u32, parts: *const [usize; 2], count: usize, written: *mut usize) -> i32;
    fn clock_time_get(clock: u32, precision: u64, nanoseconds: *mut u64) -> i32;
}

/// Writes a line to the log of dsh. `println!` goes nowhere in a plugin.
pub fn log(message: impl Display) {
    #[cfg(target_arch = "wasm32")]
    {
        const STDERR: u32 = 2;
        let line = format!("{message}\n");
        // SAFETY: The one part is the address and length of a string that outlives the call.
        unsafe { fd_write(STDERR, &[line.as_ptr() as usize, line.len()], 1, &mut 0) };
    }
    #[cfg(not(target_arch = "wasm32"))]
    eprintln!("{message}");
}

/// Returns the time since the Unix epoch. `SystemTime::now` panics in a plugin.
pub fn now() -> Duration {
    #[cfg(target_arch = "wasm32")]
    {
        const REALTIME: u32 = 0;
        let mut nanoseconds = 0;
        // SAFETY: The host writes one u64 there.
        unsafe { clock_time_get(REALTIME, 1, &mut nanoseconds) };
        Duration::from_nanos(nanoseconds)
    }
    #[cfg(not(target_arch = "wasm32"))]
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default()
}
