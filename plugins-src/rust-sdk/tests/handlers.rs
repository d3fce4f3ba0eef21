use dsh_sdk::{
    Context, Plugin, Registry, Result,
    api::{self, Bytes, Empty, events, kind::Event, methods},
    futures::future::try_join_all,
    testing::Host,
};
use serde_json::{Value, json};

fn host_with(run: impl AsyncFn(Context, Value) -> Result<Value> + 'static) -> Result<Host> {
    let setup = |registry: &mut Registry, _: Value| {
        registry.tool("run", "", run);
        Ok(())
    };
    Host::start(Plugin::new("test", setup), json!({}))
}

#[test]
fn lines_are_the_same_wherever_a_body_is_cut() -> Result<()> {
    let mut host = host_with(async |cx, _| {
        let (mut response, mut lines) = (cx.open(api::HTTPRequest::default()).await?, Vec::new());
        while let Some(line) = response.line().await? {
            lines.push(line);
        }
        Ok(json!([response.status, lines]))
    })?;
    let body = "one\r\n\n数据库\nno end".as_bytes();
    for size in 1..=body.len() {
        host.fake_stream(methods::HttpStream, move |_| {
            let mut pieces = vec![api::HTTPPiece { status: Some(200), ..Default::default() }];
            let piece = |data: &[u8]| api::HTTPPiece { data: Some(Bytes(data.into())), ..Default::default() };
            pieces.extend(body.chunks(size).map(piece));
            Ok((pieces, Empty {}))
        });
        assert_eq!(host.tool("run", json!({}))?, json!([200, ["one", "", "数据库", "no end"]]));
    }
    Ok(())
}

#[test]
fn updates_at_once_lose_nothing() -> Result<()> {
    let mut host = host_with(async |cx, _| {
        try_join_all((0..10).map(|_| cx.update("count", |count: &mut u32| *count += 1))).await?;
        let count: Option<u32> = cx.load("count").await?;
        cx.store("count", ()).await?;
        Ok(json!([count, cx.load::<u32>("count").await?]))
    })?;
    assert_eq!(host.tool("run", json!({}))?, json!([10, null]));
    Ok(())
}

#[test]
fn a_reply_that_is_too_large_fails_only_its_call() -> Result<()> {
    let mut host = host_with(async |_, size| Ok(json!("\0".repeat(serde_json::from_value(size)?))))?;
    assert_eq!(host.tool("run", json!(6 << 20)).unwrap_err().code, "PLUGIN_OVER_LIMIT");
    assert_eq!(host.tool("run", json!(1))?, "\0");
    Ok(())
}

#[test]
fn logged_events_fit_their_types() -> Result<()> {
    let logged = json!({"turn": 1, "step": 2, "message": {"id": "m", "role": "assistant",
        "content": [{"type": "tool-result", "toolCallId": "c"}], "source": {"kind": "goal", "round": 3}}});
    let reply: <events::AssistantMessage as Event>::Data = serde_json::from_value(logged.clone())?;
    assert_eq!(reply.message.content[0].tool_call_id.as_deref(), Some("c"));
    assert_eq!(serde_json::to_value(reply)?, logged);
    let between_turns = json!({"compactionId": "c", "turn": null});
    assert_eq!(serde_json::from_value::<<events::CompactionStart as Event>::Data>(between_turns)?.turn, None);
    Ok(())
}
