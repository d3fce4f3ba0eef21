package subagentacp_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/dshtest/vendortest"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// product is another maker's agent.
type product struct {
	vendor              vendortest.Vendor
	tool, stateDir      string // These are in its documented rows.
	shell, commandField string // This is its own tool for commands.
}

// TestCodexAndClaudeCode runs the real adapters by the rows in the docs.
func TestCodexAndClaudeCode(t *testing.T) {
	adapters := os.Getenv("DSH_TEST_ADAPTERS")
	if adapters == "" {
		t.Skip("set DSH_TEST_ADAPTERS to a bin directory with Node 22 and the two adapters of docs/subagents.md")
	}
	program := os.Getenv(offlineVariable)
	if program == "" {
		repeatOffline(t)
		return
	}
	requireOnlyLoopback(t)
	for _, p := range []product{
		{vendortest.OpenAI(), "subagent_codex", ".codex-child", "exec_command", "cmd"},
		{vendortest.Anthropic(), "subagent_claude_code", ".claude-child", "Bash", "command"},
	} {
		t.Run(p.tool, func(t *testing.T) {
			t.Parallel()
			p.test(t, program, adapters)
		})
	}
}

// offlineVariable gives the path of dsh to a test that is being repeated with no network.
const offlineVariable = "DSH_TEST_OFFLINE_PROGRAM"

// repeatOffline runs the test again in a network namespace, since both products also call their makers.
func repeatOffline(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), "bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent",
		self, "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), offlineVariable+"="+dshtest.Binary(t))
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: "+t.Name())
}

func requireOnlyLoopback(t *testing.T) {
	addresses, err := net.InterfaceAddrs()
	require.NoError(t, err)
	for _, address := range addresses {
		require.True(t, address.(*net.IPNet).IP.IsLoopback(), "the test can reach a network from %s", address)
	}
}

func documentedRows(t *testing.T) string {
	page, err := os.ReadFile(filepath.Join(dshtest.Root(t), "docs", "subagents.md"))
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(page), "### Codex and Claude Code")
	_, rest, _ := strings.Cut(section, "```yaml\n")
	rows, _, found := strings.Cut(rest, "```")
	require.True(t, found)
	return rows
}

func (p product) test(t *testing.T, program, adapters string) {
	home := t.TempDir()
	state := filepath.Join(home, p.stateDir)
	var calls []modeltest.Reply
	var results []string
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		if !slices.Contains(r.ToolNames(), p.tool) {
			return modeltest.Say("A title")
		} else if r.Step() < len(calls) {
			return calls[r.Step()]
		}
		results = r.Texts("tool")
		return modeltest.Say("Done.")
	})
	run := func(flags []string, steps ...modeltest.Reply) {
		calls = steps
		require.Equal(t, 0, w.Headless(append(flags, "delegate")...).Exit())
		w.Model.Requests() // Its lock orders the reading of results.
		require.Len(t, results, len(steps))
	}
	task := func(prompt string) modeltest.Reply {
		return modeltest.Use(p.tool, object{"description": "a task", "prompt": prompt, "run_in_background": false})
	}
	url := p.startModel(t, fmt.Sprintf("echo made > inside; echo made > %s/outside", w.Home))
	dshtest.WriteFile(t, filepath.Join(w.Home, "cordis.patch.yml"), documentedRows(t))
	dshtest.WriteFile(t, filepath.Join(home, ".codex-child", "config.toml"),
		fmt.Sprintf("model = %q\nopenai_base_url = %q\n", vendortest.OpenAI().Model, url))
	w.Program = program
	w.Env = append(w.Env, "HOME="+home, "PATH="+adapters+":"+os.Getenv("PATH"), "ANTHROPIC_BASE_URL="+url)

	readOnly := filepath.Join(t.TempDir(), "read-only.yml")
	dshtest.WriteFile(t, readOnly, "- {id: sandbox-policy, config: {mode: read-only}}")
	run([]string{"--patch", readOnly}, task("Make the files.")) // The first start writes the most.
	assert.Contains(t, results[0], "The user must log in")
	assert.NotContains(t, results[0], "sandbox")

	w.Env = append(w.Env, p.vendor.KeyEnv+"="+vendortest.Key)
	look := modeltest.Use("bash", object{"description": "look", "command": "echo looked; ls -A " + state})
	run(nil, task("Make the files."), look, task(refusedTask))
	assert.Equal(t, "All done.", results[0])
	assert.FileExists(t, filepath.Join(w.Cwd, "inside"))
	assert.NoFileExists(t, filepath.Join(w.Home, "outside"))
	assert.DirExists(t, filepath.Join(state, "sessions"))
	assert.Contains(t, results[1], "looked")
	assert.NotContains(t, results[1], "sessions")
	assert.Contains(t, results[2], "ACP_ERROR")
	assert.Contains(t, results[2], "the stand-in says no")
}

const refusedTask = "Ask for what is refused."

// startModel serves a model that runs one command. Unlike those of vendortest, it puts up with
// the product's other requests, such as those for a title.
func (p product) startModel(t *testing.T, command string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // The product may have gone.
		has := func(text string) bool { return strings.Contains(string(body), text) }
		reply, n := vendortest.Reply{Text: "All done."}, 1
		switch {
		case r.Method != http.MethodPost: // This turns Codex from WebSockets at once.
			w.WriteHeader(http.StatusUpgradeRequired)
			return
		case has(refusedTask), !strings.HasSuffix(r.Header.Get("Authorization")+r.Header.Get("X-Api-Key"), vendortest.Key):
			http.Error(w, `{"error":{"type":"invalid_request_error","message":"the stand-in says no"}}`, http.StatusBadRequest)
			return
		case has(`"name":"`+p.shell+`"`) && !has("echo made"):
			call := vendortest.Call{Tool: p.shell, Args: string(jsonx.Must(object{p.commandField: command}))}
			reply, n = vendortest.Reply{Text: "I will run it.", Calls: []vendortest.Call{call}}, 0
		}
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, p.vendor.Stream(reply, n))
	}))
	t.Cleanup(server.Close)
	return server.URL
}
