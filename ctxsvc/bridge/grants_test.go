package bridge_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/abi"
)

func TestADeniedCallNamesItsGrant(t *testing.T) {
	p := bootProbe(t, "")
	p.refused("tools.call", object{"name": "echo"}, `"tool:echo"`)
	p.refused("agents.send", object{"text": "hi"}, "[messages]")
	p.refused("sessions.append", []object{{"type": "x", "data": 1}}, "[sessions]")
	p.refused("sessions.read", object{"type": "x"}, "[sessions]")
	p.refused("files.read", "a.txt", `"read:."`)
	p.refused("files.list", filepath.Join(p.Cwd, "sub"), `"read:`+p.Cwd)
	p.refused("files.write", object{"path": "out/a.txt"}, `"write:out"`)
	p.refused("files.remove", "a.txt", `"write:."`)
	p.refused("http.fetch", object{"url": p.Model.URL}, `"http:`+p.Model.URL[len("http://"):])
	assert.Empty(t, p.Model.Requests())
}

func TestEveryListenerNeedsAGrant(t *testing.T) {
	listeners := 0
	for _, binding := range bridge.Bindings() {
		spec := binding.Schemas()["spec"]
		if properties, _ := jsonx.Decode[struct {
			Properties object `json:"properties"`
		}](spec); properties.Properties["only"] != nil {
			listeners++
			assert.NotEmpty(t, binding.Grant, binding.Name)
		}
	}
	assert.NotZero(t, listeners)
}

func TestEachDeclaredGrantIsOfADeclaredKind(t *testing.T) {
	kinds := map[string]bool{"": true}
	for _, kind := range bridge.GrantKinds() {
		assert.False(t, kinds[kind.Syntax], "%s is declared twice", kind.Syntax)
		assert.NotContains(t, kind.Meaning(), "%!", kind.Syntax)
		kinds[kind.Syntax] = true
	}
	for _, binding := range bridge.Bindings() {
		assert.NotEmpty(t, binding.Doc, "%s is not bound as it is declared", binding.Name)
		assert.True(t, kinds[binding.Grant] && kinds[binding.Checks], binding.Name)
	}
}

func TestABadRegistrationIsReportedAndRegistersNothing(t *testing.T) {
	p := bootProbe(t, "")
	for registration, why := range map[string]string{
		`{on: tools.guard, with: {only: [echo]}}`:               "events:tools",
		`{on: events.listen, with: {name: "plugin:other/x"}}`:   "events:plugin:other",
		`{on: events.listen, with: {name: tools/result}}`:       "is not of the form",
		`{on: services.method, with: {name: "plugin:other/x"}}`: "is not this plugin's",
		`{on: session/event}`:                                   "must list the names",
		`{on: grants.want, with: everything}`:                   "there is no grant",
		`{on: timers.every, with: {name: fast, everyMs: 1}}`:    "at least 10",
	} {
		_ = p.Repatch("- {id: probe, grants: [events:session], config: {add: [" + registration + "]}}")
		assert.Contains(t, p.Logs(), why)
		assert.NoError(t, p.echo("still fine").Err)
	}
}

func TestARequiredPolicyWithoutItsGrantStopsTheBoot(t *testing.T) {
	home := t.TempDir()
	dshtest.WriteFile(t, filepath.Join(home, "plugins", "probe.wasm"), dshtest.Guest(t, "ctxsvc/bridge/testdata/probe"))
	_, err := dshtest.TryBoot(t, dshtest.Options{Home: home, Bindings: bridge.Bindings(),
		Patch: "- {id: probe, optional: false, config: {add: [{on: tools.guard, with: {only: [bash]}}]}}"})
	assert.ErrorContains(t, err, "events:tools")
}

func BenchmarkBindings(b *testing.B) {
	for b.Loop() {
		bridge.Bindings()
	}
}

func TestWanted(t *testing.T) {
	manifest, err := jsonx.Decode[abi.Manifest]([]byte(`{"name": "me", "inject": ["tools", "workflowEngine"], "registrations": [
		{"method": "tools.register", "payload": {}}, {"method": "tools.guard", "payload": {}}, {"method": "tools/result", "payload": {}},
		{"method": "grants.want", "payload": "http:example.com"}, {"method": "grants.want", "payload": 5},
		{"method": "events.listen", "payload": {"name": "plugin:me/x"}}, {"method": "events.listen", "payload": {"name": "plugin:you/x"}}]}`))
	require.NoError(t, err)
	assert.Equal(t, []string{"events:plugin:you", "events:tools", "http:example.com", "workflowEngine"}, bridge.Wanted(&manifest))
	assert.Empty(t, bridge.Wanted(&abi.Manifest{Inject: []string{"tools"}}))
}

func TestDescribeGrant(t *testing.T) {
	for grant, meaning := range map[string]string{
		"read:.": "read the files in the workspace", "write:~/my notes/": "remove the files in ~/my notes", "read:docs/../..x": "the workspace's ..x",
		"tool:bash": "call the tool bash", "http:*.example.com": "*.example.com", "http:[::1]:8080": "[::1]:8080", "events:plugin:notes": "plugin notes",
	} {
		described, err := bridge.DescribeGrant(grant)
		assert.NoError(t, err)
		assert.Contains(t, described.Text, meaning)
	}
	for _, grant := range []string{"", "tools", "read:", "read:../up", "http:*", "http:*.com", "http:https://example.com", "http:me@example.com", "events:llm", "tool:a\x1b[2J", "tool:a\nb"} {
		_, err := bridge.DescribeGrant(grant)
		assert.Error(t, err, grant)
	}
}

// The module in testdata/abi1 stands for every plugin that has been built already.
func TestAGuestBuiltForABI1StillRuns(t *testing.T) {
	home := t.TempDir()
	dshtest.WriteFile(t, filepath.Join(home, "plugins", "recall.wasm"), readTestFile(t, "testdata/abi1/recall.wasm"))
	dshtest.WriteFile(t, filepath.Join(home, "plugin-state", "recall.json"), "\uFEFF{\r\n\"note\": \"kept since ABI 1\"\r\n}\r\n")
	tree := dshtest.Boot(t, dshtest.Options{Home: home, Bindings: bridge.Bindings()})
	result := tree.Call(tree.Agent(), "recall", "{}")
	require.NoError(t, result.Err)
	assert.Equal(t, "kept since ABI 1", result.Text)
}
