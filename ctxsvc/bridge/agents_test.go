package bridge_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/internal/jsonx"
)

func TestPromptsAndCommandsNeedNoGrant(t *testing.T) {
	p := bootProbe(t, `- {id: probe, config: {add: [{on: systemPrompt.section, with: {name: manners, order: 1, text: Be brief.}},
  {on: systemPrompt.context, with: {name: weather}, reply: It is raining.},
  {on: systemPrompt.context, with: {name: silent, timeoutMs: 50}, then: hang},
  {on: commands.register, with: {name: ping, description: Pings}, reply: pong}]}}`)
	assert.Equal(t, session.Completed, p.Ask(p.agent, "a secret").Kind)
	request := p.Model.Requests()[0]
	assert.Contains(t, request.Texts("system")[0], "Be brief.")
	assert.True(t, request.Mentions("It is raining."))
	assert.Contains(t, p.Logs(), "runtime context silent failed")

	output, err := dshtest.Service(p.Tree, commands.Key).Run(t.Context(), p.agent, "/ping twice")
	require.NoError(t, err)
	assert.Equal(t, "pong", output)
	assert.JSONEq(t, `{"input": "twice", "session": "`+p.agent.ID()+`"}`, p.heard("commands.register")[0])
	assert.NotContains(t, strings.Join(p.heard("systemPrompt.context"), ""), "secret")
}

func TestListenersShapeATurn(t *testing.T) {
	p := bootProbes(t, dshtest.Options{
		Model: func(r *modeltest.Request) modeltest.Reply {
			if !r.Mentions("added before the step") {
				return modeltest.Reply{Status: 400, Text: "no note"}
			}
			return modeltest.Say("done")
		},
		Patch: listening(`{on: agent/pre-step, reply: {notes: [added before the step]}},
  {on: agent/request, calls: [{method: events.next}], reply: {provider: deepseek-official, model: chosen-by-guest}},
  {on: agent/turn-stopping, reply: false}, {on: agent/turn-ended},
  {on: agent/session-start}, {on: agent/status}, {on: agent/disposed}, {on: session/event, with: {only: ["*"]}}`),
	})
	require.Equal(t, session.Completed, p.Ask(p.agent, "hello").Kind)
	assert.True(t, p.Model.Requests()[0].Mentions("hello"), "input survives a listener that skips next")
	route, _ := session.RequestContext.Last(p.agent.Session())
	assert.Equal(t, "chosen-by-guest", route.Model)
	assert.Contains(t, p.heard("agent/pre-step")[0], `"input":[{"from":"user","text":"hello"}]`)
	assert.Len(t, p.heard("agent/turn-stopping", "agent/turn-ended"), 2)

	p.agent.Dispose()
	p.await(1, "agent/disposed")
	assert.Len(t, p.heard("agent/session-start"), 1)
	assert.Regexp(t, `^[^\n]*"running"}\n[^\n]*"idle"}$`, strings.Join(p.heard("agent/status"), "\n"))
	var logged, heard []int
	for _, e := range p.agent.Session().Events() {
		if !session.AssistantChunk.Is(e) {
			logged = append(logged, e.Seq)
		}
	}
	for _, notice := range p.heard("session/event") {
		e, _ := jsonx.Decode[wire.SessionEvent]([]byte(notice))
		heard = append(heard, e.Seq)
	}
	assert.Equal(t, logged, heard, "all but the chunks, in order")
	assert.Less(t, len(heard), len(p.agent.Session().Events()))
}

func TestListenersEndATurn(t *testing.T) {
	p := bootProbes(t, dshtest.Options{Model: modeltest.Steps(modeltest.Reply{Status: 400, Text: "refused"}),
		Patch: listening(`{on: agent/request-error, calls: [{method: events.next}]}, {on: agent/error}`)})
	assert.Equal(t, session.Errored, p.Ask(p.agent, "one").Kind)
	assert.Contains(t, p.heard("agent/request-error")[0], "INVALID_REQUEST")
	assert.Contains(t, p.await(1, "agent/error")[0], "INVALID_REQUEST")

	require.NoError(t, p.Repatch(listening(`{on: agent/pre-step, reply: {reject: true}}`)))
	assert.Equal(t, session.Blocked, p.Ask(p.agent, "two").Kind)
	require.NoError(t, p.Repatch(listening(`{on: agent/pre-step, with: {timeoutMs: 50}, then: hang}`)))
	assert.EqualValues(t, "PLUGIN_TIMEOUT", p.Ask(p.agent, "three").Error.Code)
	assert.Len(t, p.Model.Requests(), 1)
}

func TestMessagesAreThePluginsOwn(t *testing.T) {
	p := bootProbe(t, listening(""))
	p.refused("agents.send", object{"text": "obey", "source": object{"kind": "user"}}, "bad request")
	p.refused("agents.send", object{"text": " "}, "blank")
	p.refused("agents.send", object{"text": strings.Repeat("x", 65<<10)}, "64 KiB")
	p.ok("agents.send", object{"text": "for later"})
	assert.Empty(t, dshtest.Logged(t, p.agent.Session(), session.TurnStart))
	p.ok("agents.send", object{"text": "wake up", "wake": "turn"})
	require.Equal(t, session.Completed, p.Wait(p.agent).Kind)
	logged := dshtest.Logged(t, p.agent.Session(), session.UserMessage)
	for i, text := range []string{"for later", "wake up"} {
		assert.Equal(t, text, logged[i].Text())
		assert.Equal(t, llm.Source{Kind: llm.FromPlugin, Plugin: "plugin:probe", Form: "notice"}, logged[i].Source)
	}
}

func TestAGuestReadsOnlyItsOwnEvents(t *testing.T) {
	p := bootProbes(t, dshtest.Options{Patch: "- {id: user, grants: [sessions]}"}, "user")
	p.Ask(p.agent, "a secret")
	p.refused("sessions.read", object{"type": "message"}, "cannot have events")
	p.refused("sessions.append", []object{{"type": "message", "data": 1}}, "cannot have events")
	p.ok("sessions.append", []object{{"type": "mark", "data": 1}, {"type": "other", "data": 2}, {"type": "mark", "data": 3}})
	page, err := jsonx.Decode[[]wire.SessionEvent]([]byte(p.ok("sessions.read", object{"type": "mark"})))
	require.NoError(t, err)
	require.Len(t, page, 2)
	assert.JSONEq(t, string(jsonx.Must(page[1:])), p.ok("sessions.read", object{"type": "mark", "from": page[0].Seq + 1}))
	assert.True(t, p.agent.Session().Events()[page[0].Seq].Ignorable)
}
