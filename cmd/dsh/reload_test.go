package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/wasm"
	"github.com/dsh-go/dsh/runtime/wasm/wasmtest"
)

// puppet is a running dsh whose model says what the test tells it to, one request at a time.
type puppet struct {
	*dshtest.World
	t        *testing.T
	process  *dshtest.Process
	requests chan *modeltest.Request
	replies  chan modeltest.Reply
	request  *modeltest.Request // the one that awaits a reply
}

func newPuppet(t *testing.T) *puppet {
	p := &puppet{t: t, requests: make(chan *modeltest.Request, 8), replies: make(chan modeltest.Reply, 1)}
	p.World = dshtest.NewWorld(t, func(r *modeltest.Request) (reply modeltest.Reply) {
		p.requests <- r
		select {
		case reply = <-p.replies:
		case <-r.Context.Done():
		}
		return reply
	})
	return p
}

func (p *puppet) await() *modeltest.Request {
	p.t.Helper()
	select {
	case p.request = <-p.requests:
	case <-time.After(dshtest.Timeout):
		p.t.Fatal("the model was not asked again")
	}
	return p.request
}

func (p *puppet) reply(reply modeltest.Reply) *modeltest.Request {
	p.replies <- reply
	return p.await()
}

func (p *puppet) use(tool, args string) string {
	return p.reply(modeltest.Use(tool, args)).LastResult()
}

// after makes a change and waits until dsh reports it.
func (p *puppet) after(change func(), report string) {
	p.t.Helper()
	seen := len(p.process.Errors())
	change()
	dshtest.Eventually(p.t, func() bool { return strings.Contains(p.process.Errors()[seen:], report) }, report)
}

func (p *puppet) write(name string, content []byte, report string) {
	p.t.Helper()
	p.after(func() { dshtest.WriteFile(p.t, filepath.Join(p.Home, name), content) }, report)
}

// requestPrefix returns the part of a request that a provider caches across a session.
func requestPrefix(t *testing.T, r *modeltest.Request) string {
	body, err := jsonx.Decode[struct {
		Tools    json.RawMessage   `json:"tools"`
		Messages []json.RawMessage `json:"messages"`
	}](r.Body)
	require.NoError(t, err)
	return fmt.Sprintf("%s%s", body.Tools, body.Messages[:2])
}

func tinyTool(name, answer, dispatch string) []byte {
	return wasmtest.Guest{Reply: `{"value":"` + answer + `"}`, Dispatch: dispatch, Manifest: `{"abi":1,"name":"tiny","inject":["tools"],"registrations":[` +
		`{"method":"tools.register","payload":{"name":"` + name + `","description":"Answers.","parameters":{"type":"object"}}}]}`}.Bytes()
}

func TestPluginsReloadUnderARunningAgent(t *testing.T) {
	const patch = "- {id: probe, grants: [workflowEngine]}\n- {id: bad, limits: {timeMs: 200, memoryMb: 16}}\n"
	p := newPuppet(t)
	probe, file := dshtest.Guest(t, "runtime/wasm/testdata/probe"), filepath.Join(p.Home, "plugins", "tiny.wasm")
	dshtest.WriteFile(t, filepath.Join(p.Home, "cordis.patch.yml"), patch)
	p.process = p.Start("--profile", "headless", "do as you are told")
	assert.NotContains(t, p.await().ToolNames(), "tiny")
	updated := func(module []byte) string { return fmt.Sprintf("updated tiny (%.12s)", wasm.Hash(module)) }

	p.write("plugins/tiny.wasm", tinyTool("tiny", "v1", ""), "started tiny")
	assert.Equal(t, "v1", p.use("tiny", "{}"))
	assert.Contains(t, p.request.ToolNames(), "tiny")
	prefix := requestPrefix(t, p.request)

	inPlace := tinyTool("tiny", "v2", "")
	p.write("plugins/tiny.wasm", inPlace, updated(inPlace))
	assert.Equal(t, "v2", p.use("tiny", "{}"))

	renamed := tinyTool("tiny", "v3", "")
	p.after(func() {
		dshtest.WriteFile(t, file+".tmp", renamed)
		require.NoError(t, os.Rename(file+".tmp", file))
	}, updated(renamed))
	assert.Equal(t, "v3", p.use("tiny", "{}"))

	slow := tinyTool("tiny", "v4", "")
	p.write("plugins/tiny.wasm", slow[:len(slow)/2], "last good version")
	assert.Equal(t, "v3", p.use("tiny", "{}"))
	p.write("plugins/tiny.wasm", slow, updated(slow))
	assert.Equal(t, "v4", p.use("tiny", "{}"))

	before, err := os.Stat(file)
	require.NoError(t, err)
	twin := tinyTool("tiny", "v5", "")
	require.Len(t, twin, int(before.Size()))
	p.after(func() {
		dshtest.WriteFile(t, file, twin)
		require.NoError(t, os.Chtimes(file, before.ModTime(), before.ModTime()))
	}, updated(twin))
	assert.Equal(t, "v5", p.use("tiny", "{}"))
	assert.Equal(t, prefix, requestPrefix(t, p.request))

	for code, says := range map[string]string{wasmtest.Loop: "limits.timeMs", wasmtest.Trap: "unreachable", wasmtest.EatMemory: "limits.memoryMb"} {
		bad := tinyTool("bad", "", code)
		p.write("plugins/bad.wasm", bad, wasm.Hash(bad)[:12])
		assert.Contains(t, p.use("bad", "{}"), says)
		assert.Equal(t, "v5", p.use("tiny", "{}"))
	}

	p.after(func() { require.NoError(t, os.Remove(file)) }, "removed tiny")
	assert.NotEqual(t, "v5", p.use("tiny", "{}"))
	assert.NotContains(t, p.request.ToolNames(), "tiny")

	// The call is in flight for as long as its child's request goes unanswered.
	p.write("plugins/probe.wasm", probe, "started probe")
	require.True(t, p.reply(modeltest.Use("probe", `{"do":"workflow","text":"return await agent('take your time')"}`)).Mentions("take your time"))
	p.write("plugins/probe.wasm", tinyTool("probe", "v2", ""), "updated probe")
	assert.Equal(t, "v1", p.reply(modeltest.Say("ready")).LastResult())
	assert.Equal(t, "v2", p.use("probe", "{}"))

	const workflow = `{"meta":{"name":"sum","description":"Adds."},"script":"return 20 + 22"}`
	p.write("cordis.patch.yml", []byte(patch+"- {id: workflow-worker-thread, disabled: true}"), "tool-workflow is waiting for workflowEngine")
	assert.NotContains(t, p.use("workflow", workflow), "42")
	assert.NotContains(t, p.request.ToolNames(), "workflow")
	p.write("cordis.patch.yml", []byte(patch), "started workflow-worker-thread")
	assert.Contains(t, p.use("workflow", workflow), "42")

	p.replies <- modeltest.Say("done")
	assert.Zero(t, p.process.Exit())
}
