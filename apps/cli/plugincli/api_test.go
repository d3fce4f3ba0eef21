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
