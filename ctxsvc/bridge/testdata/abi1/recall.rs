//! The source of recall.wasm, a guest for ABI 1 with no library under it. The
//! module is never rebuilt: every later dsh must run it as it is. It was made with
//!
//!     rustc --edition 2021 --target wasm32-unknown-unknown --crate-type cdylib \
//!         -C opt-level=s -C panic=abort -C strip=symbols recall.rs
#![no_std]

#[link(wasm_import_module = "extism:host/env")]
extern "C" {
    fn input_length() -> u64;
    fn input_load_u8(at: u64) -> u32;
    fn alloc(length: u64) -> u64;
    fn store_u8(at: u64, byte: u32);
    fn output_set(at: u64, length: u64);
}

const MANIFEST: &[u8] = br#"{"abi":1,"name":"recall","inject":["tools"],"registrations":[{"method":"tools.register",
"payload":{"name":"recall","description":"Show the note that is kept.","parameters":{"type":"object"}}}]}"#;

struct Output {
    start: u64,
    length: u64,
}

impl Output {
    fn new(room: u64) -> Self {
        Output { start: unsafe { alloc(room) }, length: 0 }
    }

    fn write(&mut self, parts: &[&[u8]]) {
        for &byte in parts.iter().copied().flatten() {
            unsafe { store_u8(self.start + self.length, byte as u32) };
            self.length += 1;
        }
    }

    fn finish(self) -> i32 {
        unsafe { output_set(self.start, self.length) };
        0
    }
}

#[no_mangle]
pub extern "C" fn dsh_describe() -> i32 {
    let mut output = Output::new(MANIFEST.len() as u64);
    output.write(&[MANIFEST]);
    output.finish()
}

/// Each call to the tool becomes a host call with the same id, whose answer then answers it.
#[no_mangle]
pub extern "C" fn dsh_dispatch() -> i32 {
    let mut buffer = [0u8; 128 << 10];
    let input = &mut buffer[..unsafe { input_length() } as usize];
    for (at, byte) in input.iter_mut().enumerate() {
        *byte = unsafe { input_load_u8(at as u64) } as u8;
    }
    let mut output = Output::new(3 * input.len() as u64 + 1);
    for line in input.split(|&byte| byte == b'\n') {
        let mut fields = line.splitn(5, |&byte| byte == b' ');
        match (fields.next(), fields.next(), fields.nth(2)) {
            (Some(b"call"), Some(id), _) => output.write(&[b"call ", id, b" ", id, b" state.get \"note\"\n"]),
            (Some(b"ok"), Some(id), Some(body)) => output.write(&[b"ok ", id, b" 0 - {\"value\":", body, b"}\n"]),
            (Some(b"error"), Some(id), Some(body)) => output.write(&[b"error ", id, b" 0 - ", body, b"\n"]),
            _ => {}
        }
    }
    output.finish()
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    core::arch::wasm32::unreachable()
}
