package lsp_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/lsp"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills/skillstool"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// serveIfStandIn is a server that fails on demand. Each line with "bad" is an error, it reads nothing
// while the file "hold" exists, and it takes a hover's line for an order.
func serveIfStandIn() {
	if len(os.Args) != 2 || os.Args[1] != "--stand-in" {
		return
	}
	send := func(m args) {
		body := jsonx.Must(m)
		fmt.Printf("Content-Length: %d\r\n\r\n%s", len(body), body)
	}
	started := time.Now()
	for input := bufio.NewReader(os.Stdin); ; {
		for _, err := os.Stat("hold"); err == nil; _, err = os.Stat("hold") {
			time.Sleep(5 * time.Millisecond)
		}
		var size int
		if _, err := fmt.Fscanf(input, "Content-Length: %d\n\n", &size); err != nil {
			os.Exit(0)
		}
		var m struct {
			ID     int
			Method string
			Params struct {
				TextDocument   struct{ URI, Text string }
				ContentChanges []struct{ Text string }
				Position       struct{ Line int }
			}
		}
		body, _ := io.ReadAll(io.LimitReader(input, int64(size)))
		_ = json.Unmarshal(body, &m)
		document := m.Params.TextDocument
		switch m.Method {
		case "initialize":
			send(args{"id": m.ID, "result": args{"capabilities": args{"hoverProvider": true, "definitionProvider": true}}})
		case "textDocument/didChange":
			document.Text = m.Params.ContentChanges[0].Text
			fallthrough
		case "textDocument/didOpen":
			found := []args{}
			for at, line := range strings.Split(document.Text, "\n") {
				if strings.Contains(line, "bad") {
					found = append(found, args{"range": args{"start": args{"line": at}}, "message": "it is bad"})
				}
			}
			send(args{"method": "textDocument/publishDiagnostics", "params": args{"uri": document.URI, "diagnostics": found}})
		case "textDocument/definition":
			send(args{"id": m.ID, "result": []args{{"uri": "file:///nowhere"}}})
		case "textDocument/hover":
			if m.Params.Position.Line == 1 {
				fmt.Fprintln(os.Stderr, "out of memory")
				os.Exit(1)
			}
			wrote := os.WriteFile("written", nil, 0o644) == nil
			send(args{"id": m.ID, "result": args{"contents": []any{fmt.Sprint("wrote: ", wrote), started.String()}}})
		}
	}
}

func standIn(t *testing.T, settings string, options dshtest.Options) project {
	t.Parallel()
	self, err := os.Executable()
	require.NoError(t, err)
	options.Patch = fmt.Sprintf("- {id: lsp, config: {%s, servers: {x: "+
		"{command: %q, args: [--stand-in], extensionToLanguage: {.x: x, .py: x}}}}}", settings, self)
	return boot(t, options, map[string]string{"a.x": "one\nbad two\nthree\n"})
}

func TestOnlyTheNewOneOfTwoLikeErrorsIsTold(t *testing.T) {
	p := standIn(t, "editWaitMs: 100000", dshtest.Options{})
	assert.Equal(t, heading+"a.x:2:1: it is bad", p.edit("a.x", "one", "one\nbad"))
	assert.Empty(t, p.edit("a.x", "bad two", "bad too"))
	assert.Contains(t, p.edit("a.x", "three", strings.Repeat("bad three\n", 25)), "\nand 5 more")
}

func TestAHungServerCostsOneWaitAndWhatItFindsIsToldLater(t *testing.T) {
	p := standIn(t, "editWaitMs: 1000", dshtest.Options{Model: modeltest.Steps(modeltest.Say("done"))})
	hold := filepath.Join(p.a.Cwd(), "hold")
	dshtest.WriteFile(t, hold, "")
	assert.Empty(t, p.edit("a.x", "one", "bad one"))
	began := time.Now()
	for range 10 {
		assert.Empty(t, p.edit("a.x", "three", "three"+strings.Repeat(".", 20_000)))
	}
	assert.Less(t, time.Since(began), 9*time.Second, "only the first edit should have waited")

	require.NoError(t, os.Remove(hold))
	require.NoError(t, p.query("hover", "a.x", 1, 1).Err) // It comes after the first check.
	p.Ask(p.a, "go on")
	assert.True(t, p.Model.Requests()[0].Mentions("New errors after your earlier changes:\na.x:1:1: it is bad"))
	assert.False(t, p.Model.Requests()[0].Mentions("a.x:2"))
}

func TestAHungServerIsReplacedAndDoesNotHoldUpTheEnd(t *testing.T) {
	p := standIn(t, "timeoutMs: 300", dshtest.Options{})
	hold := filepath.Join(p.a.Cwd(), "hold")
	dshtest.WriteFile(t, hold, "")
	assert.ErrorIs(t, p.query("hover", "a.x", 1, 1).Err, tools.TimedOut)
	require.NoError(t, os.Remove(hold))
	dshtest.Eventually(t, func() bool { return p.query("hover", "a.x", 1, 1).Err == nil }, "an answer")
	dshtest.WriteFile(t, hold, "")
	p.edit("a.x", "one", "1")
	p.Close()
}

func TestACrashedServerStartsAgain(t *testing.T) {
	p := standIn(t, "diagnostics: true", dshtest.Options{})
	first := p.query("hover", "a.x", 1, 1).Text
	assert.Equal(t, first, p.query("hover", "a.x", 1, 1).Text)
	err := p.query("hover", "a.x", 2, 1).Err
	assert.ErrorIs(t, err, lsp.Unavailable)
	assert.ErrorContains(t, err, "out of memory")
	second := p.query("hover", "a.x", 1, 1)
	require.NoError(t, second.Err)
	assert.NotEqual(t, first, second.Text)
}

func TestOnlyPackagesForItsLanguageRestartAServer(t *testing.T) {
	p := standIn(t, "diagnostics: true", dshtest.Options{})
	p.run("mkdir -p site-packages/old")
	first := p.query("hover", "a.x", 1, 1).Text
	p.run("mkdir -p node_modules/new site-packages/{.cache,__pycache__,old/__pycache__}")
	assert.Equal(t, first, p.query("hover", "a.x", 1, 1).Text)
	p.run("mkdir site-packages/new")
	assert.NotEqual(t, first, p.query("hover", "a.x", 1, 1).Text)
}

func TestAServerFollowsTheModeAndCannotWriteTheWorkspace(t *testing.T) {
	p := standIn(t, "diagnostics: true", dshtest.Options{})
	for _, mode := range []sandbox.Mode{sandbox.FullAccess, sandbox.WorkspaceWrite, sandbox.ReadOnly} {
		require.NoError(t, sandbox.ModeSet.Append(p.a.Session(), sandbox.ModeChange{Mode: mode}))
		assert.Contains(t, p.query("hover", "a.x", 1, 1).Text, fmt.Sprint("wrote: ", mode == sandbox.FullAccess))
	}
	// Otherwise the guard would undo the user's own changes to git's config for as long as it runs.
	assert.False(t, dshtest.Service(p.Tree, subprocess.Key).(subprocess.Tracker).HasConfined())
}

func TestRefusals(t *testing.T) {
	p := standIn(t, "diagnostics: true", dshtest.Options{Plugins: []plugin.Definition{skills.Plugin(), skillstool.Plugin()}})
	outside := filepath.Join(t.TempDir(), "b.x")
	dshtest.WriteFile(t, outside, "x")
	dshtest.WriteFile(t, filepath.Join(p.a.Cwd(), "a.txt"), "x")
	dshtest.WriteFile(t, filepath.Join(p.a.Cwd(), "big.x"), strings.Repeat("x", 4_000_001))
	assert.Contains(t, p.must("skill", args{"name": "lsp-tool"}), " .x")
	assert.ErrorIs(t, p.query("hover", "a.txt", 1, 1).Err, lsp.Unavailable)
	assert.ErrorContains(t, p.query("hover", outside, 1, 1).Err, "outside the workspace")
	assert.ErrorIs(t, p.query("hover", "big.x", 1, 1).Err, fs.TooLarge)
	assert.ErrorIs(t, p.query("hover", "missing.x", 1, 1).Err, fs.NotFound)
	assert.ErrorContains(t, p.query("hover", "a.x", 9, 1).Err, "only 3 lines")
	assert.ErrorContains(t, p.query("hover", "a.x", 1, 9).Err, "only 3 characters")
	assert.ErrorIs(t, p.query("hover", "a.x", 0, 1).Err, tools.InvalidArgs)
	assert.ErrorIs(t, p.query("findReferences", "a.x", 1, 1).Err, lsp.UnsupportedOperation)
	assert.ErrorIs(t, p.query("goToDefinition", "a.x", 1, 1).Err, lsp.MalformedResponse)
	p.a = nil
	assert.ErrorIs(t, p.query("hover", "a.x", 1, 1).Err, lsp.WorkspaceRequired)

	const twice = "- {id: lsp, config: {servers: {a: {command: a, extensionToLanguage: {.x: x}}, b: {extensionToLanguage: {X: x}}}}}"
	err := p.Repatch(twice)
	assert.ErrorContains(t, err, "which a serves already")
	assert.ErrorContains(t, err, "servers.b.command")
}
