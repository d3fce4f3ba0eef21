//! Runs a plugin natively under `cargo test`. Grants and schemas are not checked.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    Error, Guest, Plugin, Result,
    api::{
        self, Empty, hooks,
        kind::{Hook, Method, Streaming},
        methods,
    },
    frame::{Frame, answer_line, decode, encode},
};

/// It takes a request and gives the items and the reply, all as JSON.
type Fake = Box<dyn FnMut(&str) -> Result<(Vec<String>, String)>>;

/// Stands in for dsh. State is kept in memory, sleeping takes no time, and any other method is yours to fake.
pub struct Host {
    guest: Guest,
    manifest: Value,
    fakes: BTreeMap<&'static str, Fake>,
    serial: u64,
}

impl Host {
    /// Sets a plugin up, and fails if it refuses the config.
    pub fn start(plugin: Plugin, config: Value) -> Result<Self> {
        let (guest, manifest) = Guest::start(plugin, &config.to_string());
        let manifest: Value = decode(&manifest)?;
        if let Some(refusal) = manifest["error"].as_str() {
            return Err(Error::msg(refusal));
        }
        let mut host = Self { guest, manifest, fakes: BTreeMap::new(), serial: 0 };
        host.fake(methods::Sleep, |_| Ok(Empty {}));
        host.fake_state();
        Ok(host)
    }

    /// Answers the plugin's calls of a method.
    pub fn fake<M: Method>(&mut self, _method: M, mut serve: impl FnMut(M::Request) -> Result<M::Reply> + 'static) {
        self.fakes.insert(M::NAME, Box::new(move |request| Ok((Vec::new(), encode(&serve(decode(request)?)?)?))));
    }

    /// Answers the plugin's calls of a method that streams, with all of the items at once.
    pub fn fake_stream<M: Method + Streaming>(
        &mut self,
        _method: M,
        mut serve: impl FnMut(M::Request) -> Result<(Vec<M::Item>, M::Reply)> + 'static,
    ) {
        let fake = move |request: &str| {
            let (items, reply) = serve(decode(request)?)?;
            Ok((items.iter().map(encode).collect::<Result<_>>()?, encode(&reply)?))
        };
        self.fakes.insert(M::NAME, Box::new(fake));
    }

    /// Calls a tool, and returns its value.
    pub fn tool(&mut self, name: &str, args: Value) -> Result<Value> {
        let call = api::ToolCall { name: name.into(), args, ..Default::default() };
        Ok(self.invoke(hooks::ToolsRegister, name, call)?.value)
    }

    /// Calls the handler of a hook whose spec has this name, or with `""` the hook's first.
    pub fn invoke<H: Hook>(&mut self, _hook: H, name: &str, request: H::Request) -> Result<H::Reply> {
        decode(&self.run(H::NAME, name, &request)?.1)
    }

    /// Is [`invoke`](Self::invoke) for a hook that streams.
    pub fn invoke_stream<H: Hook + Streaming>(
        &mut self,
        _hook: H,
        name: &str,
        request: H::Request,
    ) -> Result<(Vec<H::Item>, H::Reply)> {
        let (items, reply) = self.run(H::NAME, name, &request)?;
        Ok((items.iter().map(|item| decode(item)).collect::<Result<_>>()?, decode(&reply)?))
    }

    fn fake_state(&mut self) {
        let state = Rc::new(RefCell::new(json!({})));
        let read = state.clone();
        self.fake(methods::StateGet, move |key| Ok(read.borrow()[key].clone()));
        // This reads the request as a Value, because a null that is expected must not become None.
        let set = move |request: &str| {
            let (change, mut state): (Value, _) = (decode(request)?, state.borrow_mut());
            let held = &mut state[change["key"].as_str().unwrap_or_default()];
            let is_expected = change.get("expect").is_none_or(|expected| expected == held);
            if is_expected {
                *held = change["value"].clone();
            }
            Ok((Vec::new(), is_expected.to_string()))
        };
        self.fakes.insert(methods::StateSet::NAME, Box::new(set));
    }

    fn find(&self, hook: &str, name: &str) -> Result<u64> {
        let is_wanted =
            |added: &Value| added["method"] == hook && (name.is_empty() || added["payload"]["name"] == name);
        let index = self.manifest["registrations"].as_array().and_then(|all| all.iter().position(is_wanted));
        index.map(|index| index as u64).ok_or_else(|| Error::msg(format!("the plugin has no {hook} {name}")))
    }

    fn run(&mut self, hook: &str, name: &str, request: &impl Serialize) -> Result<(Vec<String>, String)> {
        self.serial += 1;
        let (id, reference) = (self.serial, self.find(hook, name)?);
        let mut input = Frame { kind: "call", id, reference, name: hook, body: &encode(request)? }.to_string();
        let mut items = Vec::new();
        while !input.is_empty() {
            let output = self.guest.dispatch(&std::mem::take(&mut input));
            for frame in output.lines().filter_map(Frame::parse) {
                match frame.kind {
                    "call" => input += &self.serve(frame),
                    "item" if frame.id == id => {
                        items.push(frame.body.into());
                        input += &Frame::new("more", id, "1").to_string();
                    }
                    "ok" | "error" if frame.id == id => return Ok((items, frame.answer()?)),
                    _ => {}
                }
            }
        }
        Err(Error::msg("the handler waits for something that will never happen"))
    }

    fn serve(&mut self, call: Frame) -> String {
        let Some(fake) = self.fakes.get_mut(call.name) else {
            return answer_line(call.id, Err(Error::msg(format!("{} is not faked: use Host::fake", call.name))));
        };
        match fake(call.body) {
            Ok((items, reply)) => {
                let items: String = items.iter().map(|item| Frame::new("item", call.id, item).to_string()).collect();
                items + &answer_line(call.id, Ok(reply))
            }
            Err(error) => answer_line(call.id, Err(error)),
        }
    }
}
