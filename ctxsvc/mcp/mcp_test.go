package mcp_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/mcp"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const (
	patient = "startupTimeoutMs: 120000"
	eager   = patient + ", reconnect: {initialDelayMs: 1}"
)

type rig struct {
	*dshtest.Tree
	t testing.TB
}

func self(t testing.TB) string {
	path, err := os.Executable()
	require.NoError(t, err)
	return path
}

func stdio(t testing.TB, quirk, more string) string {
	return fmt.Sprintf("serverName: s, transport: stdio, command: %q, args: [%s, %s], %s", self(t), serveFlag, quirk, more)
}

func overHTTP(url, more string) string {
	return fmt.Sprintf("serverName: s, transport: streamable-http, url: %q, %s", url, more)
}

func tryBoot(t testing.TB, config string, options dshtest.Options) (rig, error) {
	options.Plugins = []plugin.Definition{subprocesslocal.Plugin(), mcp.Plugin()}
	options.Patch = "- {id: mcp-client, config: {" + config + "}}\n" + options.Patch
	tree, err := dshtest.TryBoot(t, options)
	return rig{tree, t}, err
}

func boot(t testing.TB, config string) rig {
	r, err := tryBoot(t, config, dshtest.Options{})
	require.NoError(t, err)
	return r
}

func (r rig) call(tool, text string) tools.Result {
	return r.Call(nil, "mcp__s__"+tool, string(jsonx.Must(map[string]string{"text": text})))
}

func (r rig) list() []*tools.Tool { return dshtest.Service(r.Tree, tools.Key).List(nil) }

func (r rig) await(tool string) {
	dshtest.Eventually(r.t, func() bool { return r.call(tool, "back").Text == "back" }, tool+" answers")
}

func (r rig) awaitLog(text string) {
	dshtest.Eventually(r.t, func() bool { return strings.Contains(r.Logs(), text) }, text)
}

func assertGone(t *testing.T, pid string) {
	number, err := strconv.Atoi(pid)
	require.NoError(t, err)
	assert.ErrorIs(t, syscall.Kill(number, 0), syscall.ESRCH)
}

func TestModelUsesAServer(t *testing.T) {
	r, err := tryBoot(t, stdio(t, "plain", patient+", env: {GIVEN_TOKEN: given}"), dshtest.Options{
		Model: modeltest.Steps(modeltest.Use("mcp__s__dotted_name_ddf55deaf66d", `{"text": "héllo"}`), modeltest.Say("done"))})
	require.NoError(t, err)
	r.Ask(r.Agent(), "go")
	assert.Len(t, r.Model.Requests()[0].ToolNames(), 13, "every page is read")
	assert.Equal(t, "héllo", r.Model.Requests()[1].LastResult())
	assert.Equal(t, "given", r.call("env", "GIVEN_TOKEN").Text)
	assert.Equal(t, "(no output)", r.call("env", "DEEPSEEK_API_KEY").Text)

	assert.JSONEq(t, `{"n": 2}`, r.Call(nil, "mcp__s__bounded", `{"n": 2}`).Text)
	refused := r.Call(nil, "mcp__s__bounded", `{"n": 0}`)
	assert.ErrorIs(t, refused.Err, tools.InvalidArgs)
	assert.Contains(t, refused.Text, "n must be at least 1")

	answer := `{"content": [{"type": "text", "text": "a"}, {"type": "image", "mimeType": "image/png", "data": "AAAA"},
		{"type": "resource_link", "name": "n", "uri": "x:1"}, {"type": "resource", "resource": {"uri": "x:2", "text": "b"}}], "structuredContent": {"s": "c"}}`
	result := r.Call(nil, "mcp__s__typed", answer)
	assert.Equal(t, "a\n[image not shown: it is not a PNG, JPEG, GIF or WebP image]\n[resource link: n at x:1]\n[resource x:2]\nb\n{\"s\":\"c\"}", result.Text)
	assert.JSONEq(t, answer, string(jsonx.Must(result.Value)))
	assert.ErrorIs(t, r.Call(nil, "mcp__s__typed", `{"structuredContent": {"s": 1}}`).Err, tools.InvalidOutput)
	assert.Equal(t, `{"s":1}`, r.Call(nil, "mcp__s__loosely-typed", `{"structuredContent": {"s": 1}}`).Text)

	pid := r.call("pid", "").Text
	require.NoError(t, r.Repatch("[{id: mcp-client, disabled: true}]"))
	assert.Empty(t, r.list())
	assertGone(t, pid)
	assert.NotContains(t, r.Logs(), "WARN")
}

func TestListChanges(t *testing.T) {
	for _, quirk := range []string{"plain", "modern"} {
		r := boot(t, stdio(t, quirk, patient))
		r.call("grow", "new")
		r.await("new")
		dshtest.Eventually(t, func() bool { return errors.Is(r.call("env", "").Err, tools.UnknownTool) }, "env is removed")

		marker := filepath.Join(r.Cwd, "duplicate")
		dshtest.WriteFile(t, marker, "")
		r.call("grow", "newer")
		r.awaitLog("appears twice")
		assert.Len(t, r.list(), 13, "a bad list keeps the old one")

		require.NoError(t, os.Remove(marker))
		require.NoError(t, dshtest.Service(r.Tree, tools.Key).Register(r.Context,
			tools.Tool{Name: "mcp__s__taken", Parameters: []byte(`{"type": "object"}`), Output: []byte(`{}`)}))
		r.call("grow", "taken")
		r.awaitLog("already registered")
		assert.Len(t, r.list(), 1, "a conflict leaves none of the server's")
	}
}

func TestServerThatDiesOrOverflowsIsRestarted(t *testing.T) {
	r := boot(t, stdio(t, "plain", eager))
	for tool, cause := range map[string]string{"die": "exit code 3 after printing: .*last words", "huge": "larger than the limit of 16 MiB"} {
		pid := r.call("pid", "").Text
		result := r.call(tool, "")
		assert.ErrorIs(t, result.Err, mcp.Unavailable)
		assert.Regexp(t, cause, result.Text)
		r.await("echo")
		assertGone(t, pid)
	}
}

func TestOutage(t *testing.T) {
	r := boot(t, stdio(t, "once", patient+", reconnect: {initialDelayMs: 1, maxAttempts: 2}"))
	r.call("die", "")
	r.awaitLog("given up after 2 attempts")
	assert.Empty(t, r.list())

	r = boot(t, stdio(t, "plain", patient+", reconnect: {enabled: false}"))
	r.call("die", "")
	assert.Contains(t, r.call("echo", "").Text, "is not connected, so the call was not made: its process ended with exit code 3")
}

func TestHungServer(t *testing.T) {
	r := boot(t, stdio(t, "plain", patient+", toolCallTimeoutMs: 200"))
	assert.ErrorIs(t, r.call("hang", "").Err, tools.TimedOut)
	r.await("echo")
	dshtest.Eventually(t, func() bool { return errors.Is(r.call("freeze", "").Err, tools.TimedOut) }, "it freezes")
	assert.ErrorIs(t, r.call("echo", strings.Repeat("more than a pipe holds", 20_000)).Err, tools.TimedOut)
}

func TestStartup(t *testing.T) {
	for config, cause := range map[string]string{
		stdio(t, "mute", "startupTimeoutMs: 50"):                 "no answer within 50 ms",
		stdio(t, "endless", patient):                             "more than 2000 tools or pages",
		stdio(t, "late", patient):                                "exit code 1 after printing: open gate",
		"serverName: s, transport: stdio, command: no-such-name": "cannot find an executable",
	} {
		r := boot(t, config)
		assert.Contains(t, r.Logs(), cause)
		assert.Empty(t, r.list())
		r.Close()
		_, err := tryBoot(t, config+", failOnStartupError: true", dshtest.Options{})
		assert.ErrorContains(t, err, cause)
	}

	cwd := t.TempDir()
	gate := filepath.Join(cwd, "gate")
	require.NoError(t, syscall.Mkfifo(gate, 0o600))
	r := boot(t, stdio(t, "late", "startupTimeoutMs: 1, cwd: "+cwd))
	assert.Empty(t, r.list())
	dshtest.WriteFile(t, gate, "open")
	r.await("echo")
}

func TestBadConfig(t *testing.T) {
	for config, problem := range map[string]string{
		"serverName: a.b, transport: stdio, command: x":           "serverName must be 1 to 32",
		"serverName: s, transport: stdio":                         "command is required",
		"serverName: s, transport: stdio, command: x, url: y":     "url does not go with transport stdio",
		stdio(t, "plain", "env: {PORT: 8080}"):                    ":1: config of row mcp-client: env.PORT must be of type string, not 8080 (put it in quotes)",
		"serverName: s, transport: pigeon":                        "transport",
		overHTTP("localhost/mcp", ""):                             "url must be an http or https address",
		overHTTP("http://localhost/mcp", `headers: {A: "b\nC:"}`): "headers.A is not a valid HTTP header",
	} {
		_, err := tryBoot(t, config, dshtest.Options{})
		assert.ErrorContains(t, err, problem)
	}
	config := stdio(t, "plain", patient)
	_, err := tryBoot(t, config, dshtest.Options{Patch: "- insert: [{id: again, name: mcp-client, config: {" + config + "}}]"})
	assert.ErrorContains(t, err, `serverName "s" is in use`)
	_, err = tryBoot(t, config+", failOnStartupError: true", dshtest.Options{Env: []string{"MCP_SERVER_LINEAGE=s"}})
	assert.ErrorContains(t, err, "itself started as that server")
}

func TestEachAgentCanHaveItsOwnServer(t *testing.T) {
	tree := dshtest.Boot(t, dshtest.Options{Plugins: []plugin.Definition{subprocesslocal.Plugin()}})
	config := mcp.Defaults()
	config.ServerName, config.Transport, config.Command, config.Args = "s", mcp.Stdio, self(t), []string{serveFlag, "plain"}
	config.StartupTimeoutMs = dshtest.Timeout.Milliseconds()
	a, b := tree.Agent(), tree.Agent()
	require.NoError(t, errors.Join(mcp.Mount(t.Context(), a.Context(), config), mcp.Mount(t.Context(), b.Context(), config)))
	pid := tree.Call(a, "mcp__s__pid", "").Text
	a.Dispose()
	assertGone(t, pid)
	assert.NoError(t, tree.Call(b, "mcp__s__pid", "").Err)
	assert.ErrorIs(t, tree.Call(nil, "mcp__s__pid", "").Err, tools.UnknownTool)
}

func listen(t *testing.T) *net.TCPListener {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

func start(t *testing.T, cmd *exec.Cmd) {
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
}

func TestStreamableHTTP(t *testing.T) {
	for _, quirk := range []string{"http-json", "http-events"} {
		t.Run(quirk, func(t *testing.T) {
			listener := listen(t)
			socket, err := listener.File()
			require.NoError(t, err)
			defer socket.Close()
			serve := func() *exec.Cmd {
				cmd := exec.Command(self(t), serveFlag, quirk)
				cmd.ExtraFiles = []*os.File{socket}
				start(t, cmd)
				return cmd
			}
			first := serve()
			r := boot(t, overHTTP("http://"+listener.Addr().String(), eager+", headers: {Authorization: Bearer t}"))
			assert.Equal(t, "Bearer t", r.call("header", "Authorization").Text)
			r.call("grow", "new")
			r.await("new")

			result := r.call("huge", "")
			assert.ErrorIs(t, result.Err, mcp.Unavailable)
			assert.Regexp(t, "16 MiB", result.Text)
			r.await("echo")

			require.NoError(t, first.Process.Kill())
			serve()
			dshtest.Eventually(t, func() bool { return r.call("env", "PATH").Err == nil }, "a tool that only the new process has")
		})
	}
}

func TestHTTPFailuresLeakNoSecrets(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer elsewhere.Close()
	hangUp := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	refuse := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	quote := http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		http.Error(w, "Cannot POST "+request.RequestURI, http.StatusNotFound)
	})
	hang := http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		<-request.Context().Done()
	})
	for cause, handler := range map[string]http.Handler{
		"another origin": http.RedirectHandler(elsewhere.URL+"?key=sesame", http.StatusTemporaryRedirect),
		"EOF":            hangUp, "Unauthorized": refuse, "no answer within": hang, "404 Not Found: Cannot POST": quote,
	} {
		server, wait := httptest.NewServer(handler), patient
		if cause == "no answer within" {
			wait = "startupTimeoutMs: 50"
		}
		_, err := tryBoot(t, overHTTP(strings.Replace(server.URL, "//", "//me:sesame@", 1)+"/sesame?key=sesame", wait+", failOnStartupError: true"), dshtest.Options{})
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "sesame")
		server.Close()
	}
}
