package plugincli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
)

const typeScriptUse = `import type { Hooks, Methods, SessionEvents, Streams } from "./dsh";

export const request: Methods["http.fetch"]["request"] = { url: "https://example.com", key: { name: "K", header: "api-key" } };
export const piece: Streams["http.stream"]["item"] = { data: "aGk=" };
export const tool: Hooks["tools.register"]["spec"] = { name: "a", description: "b", parameters: {} };
export const step = (reply: SessionEvents["assistant/message"]): number => reply.step;
// @ts-expect-error: a note needs its text.
export const note: Methods["agents.send"]["request"] = { wake: "turn" };
`

func TestTheTypesForTypeScriptCompile(t *testing.T) {
	modules := os.Getenv("DSH_TEST_NODE_MODULES")
	if modules == "" {
		t.Skip("DSH_TEST_NODE_MODULES does not name a directory in which typescript is installed")
	}
	t.Parallel()
	w := newWorld(t)
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "dsh.d.ts"), w.ok("plugin", "api", "--lang", "ts"))
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "use.ts"), typeScriptUse)
	tsc := exec.Command(filepath.Join(modules, ".bin", "tsc"), "--strict", "--noEmit", "--lib", "es5", "use.ts")
	tsc.Dir = w.Cwd
	output, err := tsc.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

const rustManifest = `[package]
name = "api"
version = "0.1.0"
edition = "2021"

[dependencies]
serde = { version = "1", features = ["derive"] }
serde_json = "1"

[workspace]
`

const rustUse = `#![deny(warnings)]
pub mod api;

#[test]
fn a_reply_survives_a_round_trip() {
    use api::kind::Event;
    let logged = serde_json::json!({"turn": 1, "step": 2, "message": {"id": "m", "role": "assistant",
        "content": [{"type": "tool-result", "toolCallId": "c"}], "source": {"kind": "goal", "round": 3}}});
    let reply: <api::events::AssistantMessage as Event>::Data = serde_json::from_value(logged.clone()).unwrap();
    assert_eq!(reply.message.content[0].tool_call_id.as_deref(), Some("c"));
    assert_eq!(serde_json::to_value(reply).unwrap(), logged);
}
`

func TestTheTypesForRustCompile(t *testing.T) {
	if os.Getenv("DSH_TEST_RUST") != "1" {
		t.Skip("this needs cargo and the crate serde; DSH_TEST_RUST=1 runs it")
	}
	t.Parallel()
	w := newWorld(t)
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "Cargo.toml"), rustManifest)
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "src", "lib.rs"), rustUse)
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "src", "api.rs"), w.ok("plugin", "api", "--lang", "rust"))
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	cargo := exec.Command("cargo", "test", "--lib", "--target-dir", filepath.Join(cache, "dsh-tests", "cargo-api"))
	cargo.Dir = w.Cwd
	output, err := cargo.CombinedOutput()
	require.NoError(t, err, "%s", output)
}
