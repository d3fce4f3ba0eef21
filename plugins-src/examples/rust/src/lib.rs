//! A dsh plugin with one tool. `dsh plugin api` prints what else a plugin can do.

use extism_pdk::{plugin_fn, FnResult};
use serde_json::{json, Value};

const NAME: &str = "greet";

/// The tool. dsh has checked `args` against its parameters.
fn run(args: &Value) -> Result<String, String> {
    match args["name"].as_str().unwrap_or_default() {
        "" => Err("name is empty: say whom to say hello to".into()),
        name => Ok(format!("Hello, {name}!")),
    }
}

/// Takes the row's config, and says what the plugin adds.
#[plugin_fn]
pub fn dsh_describe(_config: String) -> FnResult<Value> {
    let tool = json!({
        "name": NAME,
        "description": "Says hello to someone by name.",
        "parameters": {
            "type": "object",
            "properties": {"name": {"type": "string", "description": "whom to say hello to"}},
            "required": ["name"],
        },
    });
    Ok(json!({
        "abi": 1,
        "name": NAME,
        "inject": ["tools"],
        "registrations": [{"method": "tools.register", "payload": tool}],
    }))
}

/// Takes frames from dsh, one a line, and returns frames for it.
#[plugin_fn]
pub fn dsh_dispatch(frames: String) -> FnResult<String> {
    Ok(frames.lines().filter_map(answer).collect())
}

/// A frame is `kind id ref name body`. In a call, ref is the index of the registration.
fn answer(frame: &str) -> Option<String> {
    let ["call", id, _ref, _name, body] = frame.splitn(5, ' ').collect::<Vec<_>>()[..] else {
        return None; // a cancel, for a call that has been answered already
    };
    let call = serde_json::from_str::<Value>(body).map_err(|error| error.to_string());
    let (kind, body) = match call.and_then(|call| run(&call["args"])) {
        Ok(text) => ("ok", json!({"value": text})),
        Err(message) => ("error", json!({"code": "BAD_ARGUMENTS", "message": message})),
    };
    Some(format!("{kind} {id} 0 - {body}\n"))
}

#[test]
fn says_hello() {
    let reply = answer(r#"call 7 0 tools.register {"args": {"name": "Ada"}}"#);
    assert_eq!(reply.unwrap(), "ok 7 0 - {\"value\":\"Hello, Ada!\"}\n");
}
