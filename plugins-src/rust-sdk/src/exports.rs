//! The two functions that a module exports, and how their bytes cross.

use std::cell::RefCell;

use crate::{Guest, Plugin};

#[link(wasm_import_module = "extism:host/env")]
unsafe extern "C" {
    safe fn input_length() -> u64;
}

// Extism's own imports would move eight bytes a call.
#[link(wasm_import_module = "dsh:host")]
unsafe extern "C" {
    fn input_copy(to: *mut u8);
    fn output_at(start: *const u8, length: usize);
}

thread_local! {
    static GUEST: RefCell<Option<Guest>> = const { RefCell::new(None) };
    static OUTPUT: RefCell<String> = const { RefCell::new(String::new()) };
}

pub fn describe(plugin: Plugin) -> i32 {
    // A panic is a trap, and dsh reports what was logged before it.
    std::panic::set_hook(Box::new(|panic| crate::log(panic)));
    let (guest, manifest) = Guest::start(plugin, &input());
    GUEST.set(Some(guest));
    output(manifest)
}

pub fn dispatch() -> i32 {
    output(GUEST.with_borrow_mut(|guest| guest.as_mut().expect("dsh_describe comes first").dispatch(&input())))
}

fn input() -> String {
    let mut bytes = vec![0; input_length() as usize];
    // SAFETY: The buffer has room for the whole input.
    unsafe { input_copy(bytes.as_mut_ptr()) };
    String::from_utf8(bytes).unwrap_or_else(|invalid| String::from_utf8_lossy(invalid.as_bytes()).into_owned())
}

fn output(text: String) -> i32 {
    // SAFETY: dsh reads the bytes when the export has returned, and OUTPUT keeps them until the next one.
    unsafe { output_at(text.as_ptr(), text.len()) };
    OUTPUT.set(text);
    0
}
