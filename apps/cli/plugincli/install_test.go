package plugincli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/loader"
	"github.com/dsh-go/dsh/runtime/wasm/wasmtest"
)

type world struct {
	*dshtest.World
	t *testing.T
}

func newWorld(t *testing.T) world { return world{dshtest.NewWorld(t, nil), t} }

func (w world) ok(args ...string) string {
	w.t.Helper()
	p := w.Run(args...)
	require.Equal(w.t, 0, p.Exit(), "%s%s", p.Output(), p.Errors())
	return p.Output()
}

func (w world) refused(want string, args ...string) {
	w.t.Helper()
	p := w.Run(args...)
	assert.Equal(w.t, 1, p.Exit(), args)
	assert.Contains(w.t, p.Errors(), want)
}

// module writes a guest whose one tool gives a fixed answer.
func (w world) module(file, tool, answer string, wants ...string) {
	manifest := abi.Manifest{ABI: abi.Version, Name: tool, Inject: []string{"tools"}, Registrations: []abi.Registration{{Method: "tools.register",
		Payload: fmt.Appendf(nil, `{"name": %q, "description": "Red\u001b[31m\n  asks for no grants", "parameters": {"type": "object"}}`, tool)}}}
	for _, grant := range wants {
		manifest.Registrations = append(manifest.Registrations, abi.Registration{Method: "grants.want", Payload: jsonx.Must(grant)})
	}
	guest := wasmtest.Guest{Manifest: string(jsonx.Must(manifest)), Reply: fmt.Sprintf(`{"value":%q}`, answer)}
	dshtest.WriteFile(w.t, filepath.Join(w.Cwd, file), guest.Bytes())
}

func (w world) grantsOfX() []string {
	rows, err := jsonx.Decode[[]loader.RowStatus]([]byte(w.ok("plugin", "list", "--json")))
	require.NoError(w.t, err)
	for _, row := range rows {
		if row.ID == "x" {
			return row.Grants
		}
	}
	require.FailNow(w.t, "no row x")
	return nil
}

func (w world) read(path ...string) string {
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(w.t, err)
	return string(data)
}

func TestAddNeverGrantsSilently(t *testing.T) {
	w := newWorld(t)
	w.module("x.wasm", "x", "one", "read:docs", "http:example.com")
	w.refused("--yes", "plugin", "add", "x.wasm")
	w.refused(`there is no grant "nonsense"`, "plugin", "add", "x.wasm", "--grant", "nonsense")
	assert.NoFileExists(t, filepath.Join(w.Home, "plugins", "x.wasm"))
	assert.NoFileExists(t, filepath.Join(w.Home, "cordis.patch.yml"))

	w.ok("plugin", "add", "x.wasm", "--yes")
	assert.Equal(t, []string{"http:example.com", "read:docs"}, w.grantsOfX())
	assert.Contains(t, w.ok("plugin", "add", "x.wasm", "--grant", "read:docs"), "Withdrew what the row was granted before: http:example.com")
	assert.Equal(t, []string{"read:docs"}, w.grantsOfX())

	w.module("x.wasm", "x", "two", "read:docs")
	w.refused("--yes", "plugin", "add", "x.wasm") // though the old version had that very grant
	assert.Equal(t, "one\n", w.ok("tool", "call", "x"))
	w.ok("plugin", "add", "x.wasm", "--grant=")
	assert.Empty(t, w.grantsOfX())
	assert.Equal(t, "two\n", w.ok("tool", "call", "x"))
}

func TestAddAsksOnATerminal(t *testing.T) {
	w := newWorld(t)
	w.module("x.wasm", "x", "one", "read:docs", "http:example.com")
	keyboard, terminal, err := pty.Open()
	require.NoError(t, err)
	defer keyboard.Close()
	defer terminal.Close()
	cmd := w.Command("plugin", "add", "x.wasm")
	cmd.Stdin = terminal
	p := w.Launch(cmd)
	for _, turn := range [][2]string{{"Grant http:example.com", "\n"}, {"Grant read:docs", "y\n"}} {
		dshtest.Eventually(t, func() bool { return strings.Contains(p.Errors(), turn[0]) }, turn[0])
		_, err = keyboard.WriteString(turn[1])
		require.NoError(t, err)
	}
	require.Equal(t, 0, p.Exit())
	assert.Equal(t, []string{"read:docs"}, w.grantsOfX())
}

func TestAddInheritsNoGrantUnasked(t *testing.T) {
	w := newWorld(t)
	w.module("x.wasm", "x", "one")
	dshtest.WriteFile(t, filepath.Join(w.Home, "profiles", "web", "cordis.patch.yml"), "- {id: x, grants: [sessions]}\n")
	w.ok("plugin", "add", "x.wasm")
	assert.Regexp(t, `id: x\n(  .*\n)*  grants: \[\]`, w.ok("web", "--dump-config"), "a grant in another profile is overridden")

	w.refused("--yes", "plugin", "add", "x.wasm", "--name", "tool-ralph")
	w.refused("as tool-ralph it would inherit", "plugin", "add", "x.wasm", "--name", "tool-ralph", "--grant=")
	w.module("r.wasm", "ralph", "mine")
	assert.Contains(t, w.ok("plugin", "add", "r.wasm", "--name", "tool-ralph", "--yes"), "inherits workflowEngine")
	assert.Equal(t, "mine\n", w.ok("tool", "call", "ralph"))
	w.ok("plugin", "remove", "tool-ralph")
	assert.Contains(t, w.ok("tool", "list", "--json"), "maxRounds", "the shipped module is back")

	dshtest.WriteFile(t, filepath.Join(w.Home, "cordis.patch.yml"), "- insert:\n    - {id: twin, name: x, disabled: true, grants: [goals]}\n")
	w.refused("would inherit goals", "plugin", "add", "x.wasm", "--grant=")
	w.refused("cordis.patch.yml:2: row twin names this plugin", "plugin", "remove", "x")
}

func TestAddRefusesWhatCannotRun(t *testing.T) {
	w := newWorld(t)
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "text.wasm"), "hello")
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "future.wasm"), wasmtest.Guest{Manifest: `{"abi":99}`}.Bytes())
	w.module("odd.wasm", "odd", "", "root")
	w.module("x.wasm", "x", "")
	w.refused("not a WebAssembly module", "plugin", "add", "text.wasm")
	w.refused("ABI 99", "plugin", "add", "future.wasm")
	w.refused(`there is no grant "root"`, "plugin", "add", "odd.wasm", "--yes")
	w.refused("no such file", "plugin", "add", "missing.wasm")
	w.refused("built-in", "plugin", "add", "x.wasm", "--name", "tools")
	w.refused("another plugin's row has that id", "plugin", "add", "x.wasm", "--name", "approval")
	w.refused("cannot be the name", "plugin", "add", "x.wasm", "--name", "../x")
	assert.NoDirExists(t, filepath.Join(w.Home, "plugins"))

	w.module("clash.wasm", "bash", "")
	w.refused("already registered", "plugin", "add", "clash.wasm")
	assert.NoDirExists(t, filepath.Join(w.Home, "plugins"))
}

func TestFirstPluginKeepsItsTool(t *testing.T) {
	w := newWorld(t)
	w.module("zzz.wasm", "greet", "first")
	w.module("aaa.wasm", "greet", "second")
	w.ok("plugin", "add", "zzz.wasm", "--name", "zzz")
	native, _ := filepath.Glob(filepath.Join(w.Home, "cache", "wasm", "*", "native*"))
	assert.NotEmpty(t, native, "it is compiled before its first call")
	w.refused("already registered by zzz", "plugin", "add", "aaa.wasm", "--name", "aaa")

	byHand := filepath.Join(w.Home, "plugins", "aaa.wasm")
	assert.NoFileExists(t, byHand)
	dshtest.WriteFile(t, byHand, w.read(w.Cwd, "aaa.wasm"))
	assert.Equal(t, "first\n", w.ok("tool", "call", "greet"))
	w.refused("already registered by zzz", "config", "check")
	w.module("zzz.wasm", "greet", "first again")
	dshtest.WriteFile(t, filepath.Join(w.Home, "plugins", "zzz.wasm"), w.read(w.Cwd, "zzz.wasm"))
	assert.Equal(t, "first again\n", w.ok("tool", "call", "greet"))
}

func TestRemoveLeavesNoGrantOrWarningBehind(t *testing.T) {
	w := newWorld(t)
	const mine = "# Mine.\n- id: tool-ralph\n  disabled: !!js process.env.X\n"
	dshtest.WriteFile(t, filepath.Join(w.Home, "cordis.patch.yml"), mine)
	w.module("x.wasm", "x", "one", "read:docs")
	w.ok("plugin", "add", "x.wasm", "--yes")
	w.ok("config", "set", "x", "colour=blue", "--profile", "web")
	assert.Contains(t, w.ok("plugin", "remove", "x"), "colour: blue")
	assert.Equal(t, mine, w.read(w.Home, "cordis.patch.yml"))
	assert.Empty(t, w.Run("web", "--dump-config").Errors())
	w.refused("there is no plugin x", "plugin", "remove", "x")

	dshtest.WriteFile(t, filepath.Join(w.Home, "outside.wasm"), "")
	w.refused("there is no", "plugin", "remove", "../outside")
}

func TestInspectKeepsAPluginsTextInItsPlace(t *testing.T) {
	w := newWorld(t)
	w.module("x.wasm", "x", "one", "write:.")
	shown := w.ok("plugin", "inspect", "x.wasm")
	assert.Contains(t, shown, "\n  asks for write:. (to read, change and remove the files in the workspace)\n")
	assert.NotContains(t, shown, "\n  asks for no grants")
	assert.NotContains(t, shown, "\x1b")
	assert.Contains(t, w.ok("plugin", "inspect", "x.wasm", "--json"), `"method": "tools.register"`)
	assert.NoDirExists(t, filepath.Join(w.Home, "plugins"))
}

func TestAPIDescribesEveryKindOfMethod(t *testing.T) {
	w := newWorld(t)
	api, err := jsonx.Decode[struct {
		Methods map[string]struct {
			Kind    string         `json:"kind"`
			Schemas map[string]any `json:"schemas"`
		} `json:"methods"`
	}]([]byte(w.ok("plugin", "api")))
	require.NoError(t, err)
	kinds := map[string]bool{}
	for name, method := range api.Methods {
		kinds[method.Kind] = true
		assert.Contains(t, method.Schemas, "reply", name)
	}
	assert.Equal(t, map[string]bool{"hook": true, "call": true, "stream": true}, kinds)
	w.refused("tools.register", "plugin", "api", "nope")
	w.refused("json, ts or rust", "plugin", "api", "--lang", "cobol")
	assert.Contains(t, w.ok("plugin", "api", "turn/end"), `"reason": {`)
}
