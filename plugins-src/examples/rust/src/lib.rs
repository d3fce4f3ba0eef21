//! A dsh plugin with one tool. `cargo doc --open -p dsh-sdk` shows what else it can do.

use dsh_sdk::{Context, Error, Plugin, Registry, Result};
use schemars::JsonSchema;
use serde::Deserialize;

// What the plugin's row may set, as with dsh config set.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    /// the word before the name; Hello if left out
    salutation: Option<String>,
}

// What the model sends. The tool's schema comes from it, with its doc comments.
#[derive(Deserialize, JsonSchema)]
struct Args {
    /// whom to say hello to
    name: String,
}

fn plugin() -> Plugin {
    Plugin::new("greet", setup).version(env!("CARGO_PKG_VERSION")).inject(&["tools"])
}

fn setup(registry: &mut Registry, config: Config) -> Result<()> {
    let salutation = config.salutation.unwrap_or("Hello".into());
    registry.tool("greet", "Says hello to someone by name.", async move |_cx: Context, args: Args| {
        if args.name.is_empty() {
            return Err(Error::new("BAD_ARGUMENTS", "name is empty: say whom to say hello to"));
        }
        Ok(format!("{salutation}, {}!", args.name))
    });
    Ok(())
}

dsh_sdk::export!(plugin());

#[test]
fn says_hello() -> Result<()> {
    use serde_json::json;
    let mut host = dsh_sdk::testing::Host::start(plugin(), json!({}))?;
    assert_eq!(host.tool("greet", json!({"name": "Ada"}))?, "Hello, Ada!");
    Ok(())
}
