//! A guest that uses each part of the SDK that needs a real dsh.

use std::time::Duration;

use dsh_sdk::{
    Context, Error, Plugin, Registry, Result,
    api::{self, Bytes, hooks, methods},
    futures::future::{try_join, try_join_all},
};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    server: Option<String>,
    version: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    path: String,
}

fn get(server: &str, path: &str) -> api::HTTPRequest {
    api::HTTPRequest { url: format!("http://{server}{path}"), ..Default::default() }
}

fn setup(registry: &mut Registry, config: Config) -> Result<()> {
    let server: &str = config.server.ok_or(Error::msg("name a server"))?.leak();
    let version = config.version.unwrap_or(1);
    registry.want(format!("http:{server}"));
    registry.want("agents:read-only@.");
    registry.want("tokens:1000000");

    registry.tool("both", "Fetches a path twice at once.", async move |cx: Context, args: Args| {
        let fetch = || cx.call(methods::HttpFetch, get(server, &args.path));
        let (first, second) = try_join(fetch(), fetch()).await?;
        Ok([first.body.0, second.body.0].concat())
    });
    registry.tool("first", "Reads one line, and drops the rest.", async move |cx: Context, args: Args| {
        let line = cx.open(get(server, &args.path)).await?.line().await?;
        cx.call(methods::HttpFetch, get(server, "/dropped")).await?;
        Ok(line)
    });
    registry.tool("count", "Counts in the state.", async |cx: Context, _: Args| {
        try_join_all((0..10).map(|_| cx.update("count", |count: &mut u32| *count += 1))).await?;
        cx.sleep(Duration::from_millis(1)).await?;
        assert!(dsh_sdk::now().as_secs() > 1_700_000_000);
        cx.load::<u32>("count").await
    });
    registry.tool("peek", "Reads a file.", async |cx: Context, args: Args| {
        assert!(!args.path.is_empty(), "the path is empty");
        Ok(cx.call(methods::FilesRead, args.path).await?.0)
    });

    let provider = api::ModelProvider { name: "relay".into(), ..Default::default() };
    registry.on_stream(hooks::LlmProvide, provider, async move |cx, _, sender| {
        let mut response = cx.open(get(server, "/words")).await?;
        while let Some(word) = response.line().await? {
            sender.send(api::ModelChunk { text: Some(word), ..Default::default() }).await?;
        }
        Ok(api::ModelReply::default())
    });

    registry.task("watch", async move |cx| {
        dsh_sdk::log(format_args!("version {version} watches"));
        let stopped = cx.until_stopped(cx.sleep(Duration::from_secs(3600))).await?.is_none();
        cx.store("stopped", stopped).await?;
        dsh_sdk::log(format_args!("version {version} was stopped: {stopped}"));
        Ok(())
    });
    registry.on(hooks::HttpRoute, api::Route::default(), async |cx, request| {
        let prompt = String::from_utf8(request.body.unwrap_or_default().0)?;
        let session = api::NewSession { key: Some("one".into()), ..Default::default() };
        let outcome = cx.run_session(session.clone(), &prompt).await?;
        let session = Some(cx.call(methods::SessionsCreate, session).await?.id);
        let mut events = cx.events(api::LogQuery { session, limit: Some(2), ..Default::default() });
        let mut said = outcome.ending;
        while let Some(event) = events.next().await? {
            said.extend(event.text.map(|text| format!("|{text}")));
        }
        Ok(api::HTTPResponse { status: 200, body: Bytes(said.into()), ..Default::default() })
    });
    Ok(())
}

dsh_sdk::export!(Plugin::new("relay", setup).inject(&["tools", "llm"]));
