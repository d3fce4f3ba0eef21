package bridge_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/agent/authority"
	"github.com/dsh-go/dsh/ctxsvc/core/agent/defaultmodel"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/longwork/budget"
	"github.com/dsh-go/dsh/ctxsvc/longwork/duty"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const ownGrants = `"agents:workspace-write@.", "tokens:1000000"`

func probeRow(grants, more string) string {
	return "- {id: probe, grants: [" + grants + "], " + more + "}"
}

func bootOwner(t *testing.T, options dshtest.Options) *probed {
	options.Plugins = []plugin.Definition{defaultmodel.Plugin(), approval.Plugin()}
	return bootProbes(t, options)
}

func use[Request, Reply any](p *probed, method abi.Method[Request, Reply], request Request) Reply {
	p.t.Helper()
	reply, err := jsonx.Decode[Reply]([]byte(p.ok(string(method), request)))
	require.NoError(p.t, err)
	return reply
}

// run prompts a session of the probe's own and waits for it.
func (p *probed) run(id, text string) wire.SessionOutcome {
	p.t.Helper()
	from := use(p, wire.PromptSession, wire.Prompt{Session: id, Text: text})
	return use(p, wire.AwaitSession, wire.SessionCursor{Session: id, From: from})
}

func (p *probed) live(id string) *agent.Agent { return dshtest.Service(p.Tree, agent.Key).Get(id) }

func hangOn(word string) modeltest.Script {
	return func(r *modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Text: "done", Hang: r.Mentions(word)}
	}
}

func TestUnattendedWorkNeedsItsGrants(t *testing.T) {
	t.Parallel()
	p := bootOwner(t, dshtest.Options{})
	prompt, file := object{"session": "s", "text": "hi"}, object{"path": "a", "data": ""}
	for _, c := range []struct {
		method  string
		request any
		grant   string
	}{
		{"sessions.create", object{}, "agents:"}, {"sessions.prompt", prompt, "agents:"},
		{"sessions.wait", object{"session": "s"}, "agents:"}, {"sessions.stop", "s", "agents:"},
		{"sessions.get", "", "history"}, {"sessions.list", object{}, "history"},
		{"sessions.search", object{"text": "a"}, "history"},
		{"sessions.events", object{}, "history"}, {"sessions.follow", object{}, "history"},
		{"llm.ask", object{"prompt": "hi"}, "ask-model"}, {"approvals.answer", object{"id": "a", "allow": true}, "approvals"},
		{"tasks.stopping", object{}, "background"},
		{"data.read", "a", "data:"}, {"data.list", "", "data:"}, {"data.remove", "a", "data:"},
		{"data.write", file, "data:"}, {"data.append", file, "data:"}, {"data.writeAt", object{"path": "a"}, "data:"},
		{"data.stat", "a", "data:"}, {"data.mkdir", object{"path": "a"}, "data:"}, {"data.chmod", object{"path": "a"}, "data:"},
	} {
		_, err := p.via("host", c.method, c.request)
		assert.ErrorIs(t, err, wasm.Denied, c.method)
		assert.ErrorContains(t, err, c.grant, c.method)
	}
	for _, c := range []struct{ hook, has, lacks string }{
		{"{on: schedules.add, with: {name: a, cron: '@daily'}}", "", "[schedule]"},
		{"{on: tasks.run, with: {name: a}}", "", "[background]"},
		{"{on: http.route}", "", "[route]"},
		{"{on: approvals.handle}", "", "[approvals]"},
		{"{on: approvals.handle, with: {all: true}}", "approvals", "approvals:all"},
	} {
		require.NoError(t, p.Repatch(probeRow(c.has, "config: {add: ["+c.hook+"]}")))
		assert.Contains(t, p.Logs(), c.lacks)
		assert.ErrorIs(t, p.Call(p.agent, "host", "{}").Err, tools.UnknownTool, "the plugin is not loaded")
	}
	require.NoError(t, p.Repatch(probeRow(`"agents:read-only@.", ask-model`, "")))
	p.refused("sessions.create", object{}, "tokens-per-day:")
	p.refused("llm.ask", object{"prompt": "hi"}, "tokens-per-day:")
	assert.Empty(t, p.Model.Requests())

	for _, grant := range []string{"agents:root@.", "agents:read-only", "agents:read-only@../x", "tokens:0", "tokens:1e6", "data:-1"} {
		_, err := bridge.DescribeGrant(grant)
		assert.Error(t, err, grant)
	}
}

func TestAPluginRunsASessionOfItsOwn(t *testing.T) {
	t.Parallel()
	p := bootOwner(t, dshtest.Options{Patch: probeRow(ownGrants, ""), Model: hangOn("for ever")})
	p.Ask(p.agent, "a person's secret")
	require.NoError(t, p.agent.Session().Flush())
	own := use(p, wire.CreateSession, wire.NewSession{Key: "k"})
	assert.Equal(t, []string{"probe", p.Cwd}, []string{own.Plugin, own.Cwd})
	assert.Equal(t, own.ID, use(p, wire.CreateSession, wire.NewSession{Key: "k"}).ID)

	prompt := wire.Prompt{Session: own.ID, Text: "no secret, 数据库", ID: "1"}
	from := use(p, wire.PromptSession, prompt)
	followed := use(p, wire.FollowLog, wire.LogQuery{Session: own.ID, From: from, Only: []string{"assistant/message"}})
	assert.Equal(t, "done", followed.Events[0].Text)
	assert.Equal(t, wire.SessionOutcome{Answer: "done", Ending: "completed"}, use(p, wire.AwaitSession, wire.SessionCursor{Session: own.ID}))
	use(p, wire.StopSession, own.ID)
	assert.Equal(t, from, use(p, wire.PromptSession, prompt), "it is not sent again, even once the session has been closed")

	use(p, wire.PromptSession, wire.Prompt{Session: own.ID, Text: "go on for ever"})
	dshtest.Eventually(t, func() bool { return len(p.Model.Requests()) == 3 }, "the request that hangs")
	assert.False(t, authority.Human(p.live(own.ID)))
	assert.True(t, use(p, wire.GetSession, own.ID).Running)
	use(p, wire.StopSession, own.ID)
	assert.Equal(t, "aborted", use(p, wire.AwaitSession, wire.SessionCursor{Session: own.ID}).Ending)

	var said []string
	for query, more := (wire.LogQuery{Session: own.ID, Turn: 1, Limit: 2}), true; more; {
		page := use(p, wire.ReadLog, query)
		for _, e := range page.Events {
			said = append(said, e.Text)
		}
		query.From, more = page.Next, page.More
	}
	assert.Equal(t, "no secret, 数据库done", strings.Join(said, ""))

	search := wire.SessionSearch{Text: "secret"}
	require.Len(t, use(p, wire.SearchSessions, search), 1)
	require.Len(t, use(p, wire.ListSessions, wire.SessionQuery{}), 1)
	p.refused("sessions.events", object{"session": p.agent.ID()}, "history")
	fork, err := dshtest.Service(p.Tree, session.Key).Fork(own.ID, session.ForkOptions{})
	require.NoError(t, err)
	p.refused("sessions.get", fork.Header.ID, "history")

	require.NoError(t, p.Repatch(probeRow(ownGrants+", history", "")))
	assert.Len(t, use(p, wire.SearchSessions, search), 3)
	assert.Len(t, use(p, wire.ListSessions, wire.SessionQuery{Own: true}), 1)
	assert.Equal(t, p.agent.ID(), use(p, wire.GetSession, "").ID)
	p.refused("sessions.prompt", object{"session": p.agent.ID(), "text": "hi"}, "not the plugin's own")
	p.refused("sessions.stop", p.agent.ID(), "not the plugin's own")
}

func TestAPluginsSessionsHaveNoMoreThanItsGrants(t *testing.T) {
	t.Parallel()
	const grants = `"agents:workspace-write@app", "agents:read-only@docs", "agents:read-only@linked", "tokens:1000000"`
	p := bootOwner(t, dshtest.Options{Patch: probeRow(grants, ""), Model: hangOn("for ever")})
	p.AddedDirs = []string{t.TempDir()}
	for _, dir := range []string{"app/sub", "docs"} {
		require.NoError(t, os.MkdirAll(filepath.Join(p.Cwd, dir), 0o700))
	}
	for _, link := range []string{"app/out", "linked"} {
		require.NoError(t, os.Symlink(t.TempDir(), filepath.Join(p.Cwd, link)))
	}
	for _, cwd := range []string{".", "app/..", "app/out", "linked", "/"} {
		p.refused("sessions.create", object{"cwd": cwd}, "needs a grant")
	}
	p.refused("sessions.create", object{"cwd": "app/missing"}, "not a directory")
	p.refused("sessions.create", object{"cwd": "docs", "mode": "workspace-write"}, "agents:workspace-write@")
	p.refused("sessions.create", object{"mode": "danger-full-access"}, "agents:danger-full-access@")
	p.refused("sessions.create", object{"model": "gpt-5"}, "is not a model of")

	id := use(p, wire.CreateSession, wire.NewSession{Cwd: "app/sub"}).ID
	policies := dshtest.Service(p.Tree, sandbox.PolicyKey)
	assert.Equal(t, []string{filepath.Join(p.Cwd, "app/sub")}, policies.Resolve(p.live(id)).Projects)
	assert.Equal(t, approval.Never, dshtest.Service(p.Tree, approval.Key).Policy(p.live(id)))

	require.NoError(t, sandbox.ModeSet.Append(p.live(id).Session(), sandbox.ModeChange{Mode: sandbox.FullAccess}))
	use(p, wire.PromptSession, wire.Prompt{Session: id, Text: "go on for ever"})
	assert.Equal(t, sandbox.WorkspaceWrite, policies.Mode(p.live(id)), "what a person widened is not the plugin's")

	require.NoError(t, p.Repatch(probeRow(grants, "limits: {memoryMb: 200}")))
	assert.Equal(t, agent.Running, p.live(id).Status(), "a swap leaves it running")
	require.NoError(t, p.Repatch(probeRow(`"agents:read-only@app", "tokens:1000000"`, "")))
	require.Nil(t, p.live(id), "other grants stop it")
	use(p, wire.PromptSession, wire.Prompt{Session: id, Text: "again"})
	assert.Equal(t, sandbox.ReadOnly, policies.Mode(p.live(id)))

	require.NoError(t, p.Repatch(probeRow(`"agents:read-only@docs", "tokens:1000000"`, "")))
	p.refused("sessions.prompt", object{"session": id, "text": "hi"}, "needs a grant")
}

func TestAPluginsTokensAreCountedAcrossRestarts(t *testing.T) {
	t.Parallel()
	model := func(r *modeltest.Request) modeltest.Reply {
		reply := modeltest.Say("done")
		if r.Mentions("loop") {
			reply = modeltest.Use("echo", object{"text": fmt.Sprint(r.Step())})
		}
		reply.PromptTokens = 400
		return reply
	}
	const grants = `"agents:read-only@.", ask-model, "tokens-per-day:1000"`
	options := dshtest.Options{Home: t.TempDir(), Cwd: t.TempDir(), Patch: probeRow(grants, ""), Model: model}
	p := bootOwner(t, options)
	question := wire.ModelQuestion{Prompt: "hi", System: "Be brief.", Earlier: []wire.ModelTurn{{Prompt: "a", Answer: "b"}}}
	answer := use(p, wire.AskModel, question)
	assert.Equal(t, "done", answer.Text)
	assert.Equal(t, 400, answer.Usage.InputTokens)
	assert.Equal(t, []string{"a", "hi"}, p.Model.Requests()[0].Texts("user"))
	id := use(p, wire.CreateSession, wire.NewSession{}).ID
	assert.Equal(t, string(budget.Spent), p.run(id, "loop").Code)
	assert.Len(t, p.Model.Requests(), 3)
	p.Close()

	p = bootOwner(t, options)
	p.refused("llm.ask", question, "has spent its 1000 tokens for today")
	p.refused("sessions.prompt", object{"session": id, "text": "hi"}, "has spent its 1000 tokens for today")
	assert.Equal(t, session.Completed, p.Ask(p.agent, "hi").Kind, "a person's sessions are not held to it")

	dshtest.WriteFile(t, filepath.Join(p.Home, "plugin-state", "probe.tokens"), `{"total": 5000, "day": "2020-01-01", "today": 5000}`)
	use(p, wire.AskModel, question)
	require.NoError(t, p.Repatch(probeRow(grants+`, "tokens:5000"`, "")))
	p.refused("llm.ask", question, "has spent its 5000 tokens")
}

func TestAServerRunsWaitingPromptsBeforeThePluginIsCalled(t *testing.T) {
	t.Parallel()
	options := dshtest.Options{
		Home: t.TempDir(), Cwd: t.TempDir(), Patch: probeRow(ownGrants+", route", "config: {add: [{on: http.route}]}"),
		Model: func(r *modeltest.Request) modeltest.Reply {
			return modeltest.Reply{Text: "done", Hang: !r.Mentions("second")}
		},
	}
	serve := func() *probed {
		p, roster := bootOwner(t, options), duty.NewRoster()
		require.NoError(t, duty.Key.Provide(p.Context, roster))
		require.NoError(t, p.Go("roster", roster.Run))
		return p
	}
	p := serve()
	id := use(p, wire.CreateSession, wire.NewSession{}).ID
	use(p, wire.PromptSession, wire.Prompt{Session: id, Text: "first"})
	dshtest.Eventually(t, func() bool { return len(p.Model.Requests()) == 1 }, "the request that hangs")
	use(p, wire.PromptSession, wire.Prompt{Session: id, Text: "second"})
	p.Close()

	p = serve()
	dshtest.Eventually(t, func() bool { return len(p.Model.Requests()) == 1 }, "a request")
	assert.True(t, p.Model.Requests()[0].Mentions("second"))
}

func TestAPluginAnswersApprovals(t *testing.T) {
	t.Parallel()
	row := func(grants, approver string) string {
		asks := `{on: tools/pre-execute, with: {only: [echo]}, reply: {ask: true, reason: why}}`
		return probeRow(ownGrants+`, "events:tools", `+grants, "config: {add: ["+asks+", "+approver+"]}")
	}
	model := func(r *modeltest.Request) modeltest.Reply {
		if r.Step() == 0 {
			return modeltest.Use("echo", object{"text": "it ran"})
		}
		return modeltest.Say(r.LastResult())
	}
	p := bootOwner(t, dshtest.Options{Model: model})
	for _, c := range []struct{ grants, approver, want string }{
		{"", "", "approvals are off"},
		{"approvals", "{on: approvals.handle, reply: allow}", "it ran"},
		{"approvals", "{on: approvals.handle, reply: reject}", "rejected this call"},
		{"approvals", "{on: approvals.handle, reply: pass}", "nobody is available"},
		{"approvals", "{on: approvals.handle, reply: sure}", "nobody is available"},
		{"approvals", "{on: approvals.handle, then: panic}", "nobody is available"},
		{"approvals", "{on: approvals.handle, with: {waitMs: 1}, reply: later}", "nobody is available"},
	} {
		require.NoError(t, p.Repatch(row(c.grants, c.approver)))
		assert.Contains(t, p.run(use(p, wire.CreateSession, wire.NewSession{}).ID, "go").Answer, c.want, c.approver)
	}

	personsAnswer := func() string {
		a := p.Agent()
		p.Ask(a, "go")
		replies := dshtest.Logged(t, a.Session(), session.AssistantMessage)
		return replies[len(replies)-1].Message.Text()
	}
	require.NoError(t, p.Repatch(row("approvals", "{on: approvals.handle, reply: allow}")))
	assert.Contains(t, personsAnswer(), "nobody is available")
	require.NoError(t, p.Repatch(row(`approvals, "approvals:all"`, "{on: approvals.handle, with: {all: true}, reply: allow}")))
	assert.Equal(t, "it ran", personsAnswer())
}

func TestAPluginsDataIsPrivateAndBounded(t *testing.T) {
	t.Parallel()
	p := bootProbes(t, dshtest.Options{Patch: probeRow(`"data:1"`, "") + "\n- {id: other, grants: [data:1], config: {tool: other}}"}, "probe", "other")
	use(p, wire.WriteData, wire.File{Path: "a/b.txt", Data: []byte("one")})
	use(p, wire.AppendData, wire.File{Path: "a/b.txt", Data: []byte(" two")})
	assert.Equal(t, "one two", string(use(p, wire.ReadData, "a/b.txt")))
	assert.Equal(t, []wire.DirEntry{{Name: "a", Dir: true}}, use(p, wire.ListData, ""))
	_, err := p.via("other", "data.read", "a/b.txt")
	assert.ErrorIs(t, err, wire.NoSuchFile)
	for _, path := range []string{"../probe.tokens", "/etc/passwd", "a/../../x", strings.Repeat("a/", 600)} {
		p.refused("data.write", wire.File{Path: path}, "within the plugin's data directory")
	}
	p.refused("data.remove", "", "name a file")
	assert.False(t, dshtest.Service(p.Tree, sandbox.PolicyKey).Resolve(p.agent).CanRead(
		filepath.Join(p.Home, "plugin-state", "probe.data", "a", "b.txt")))

	large := make([]byte, 600<<10)
	use(p, wire.WriteData, wire.File{Path: "large", Data: large})
	use(p, wire.WriteData, wire.File{Path: "large", Data: large})
	p.refused("data.append", wire.File{Path: "a/b.txt", Data: large}, "quota of 1 MiB")
	assert.Equal(t, "one two", string(use(p, wire.ReadData, "a/b.txt")))
	use(p, wire.RemoveData, "large")
	use(p, wire.WriteData, wire.File{Path: "a/b.txt", Data: large})
	p.refused("data.write", wire.File{Path: strings.Repeat("d/", 200) + "empty"}, "quota of 1 MiB")
	use(p, wire.RemoveData, "a")
	assert.Empty(t, use(p, wire.ListData, ""))
}
