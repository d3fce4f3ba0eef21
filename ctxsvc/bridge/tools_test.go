package bridge_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/cordis"
)

func listening(registrations string) string {
	return "- {id: probe, grants: [events:tools, events:agent, events:session, messages, sessions, tool:echo], config: {add: [" + registrations + "]}}\n"
}

func TestAGuestCallsToolsThroughItsOwnGuard(t *testing.T) {
	p := bootProbe(t, listening(`{on: tools.guard, with: {only: [echo]}, reply: ""}`))
	assert.JSONEq(t, `{"value": "hi", "text": "hi"}`, p.ok("tools.call", object{"name": "echo", "args": object{"text": "hi"}}))
	p.refused("tools.call", object{"name": "host"}, "tool:host")
	require.Len(t, p.heard("tools.guard"), 1, "calls of other tools do not cross")
	assert.Contains(t, p.heard("tools.guard")[0], `"nested":true`)
	assert.Contains(t, p.heard("tools.guard")[0], p.agent.ID())

	require.NoError(t, p.Repatch(listening(`{on: tools.guard, with: {only: [echo]}, reply: "not today"}`)))
	p.refused("tools.call", object{"name": "echo"}, "not today")
	assert.ErrorIs(t, p.Call(p.agent, "echo", "{not json").Err, tools.Denied)
}

func TestAGoGuestReadsOnlyTheArgumentsThatWereChecked(t *testing.T) {
	p := bootProbe(t, listening(`{on: tools.guard, with: {only: [host]}, reply: ""}`))
	result := p.Call(p.agent, "host", `{"method": "state.get", "request": "seen", "REQUEST": "smuggled"}`)
	assert.ErrorIs(t, result.Err, tools.InvalidArgs)
	assert.Empty(t, p.heard("tools.guard"))
}

func TestEndlessNestingIsStopped(t *testing.T) {
	p := bootProbe(t, listening(`{on: tools.guard, with: {only: [echo]}, calls: [{method: tools.call, request: {name: echo}}]}`))
	assert.ErrorContains(t, p.echo("hi").Err, "nested more than 16 deep")
}

func TestAPolicyThatFailsDenies(t *testing.T) {
	p := bootProbe(t, "")
	for _, c := range []struct{ registration, why, logged string }{
		{`{on: tools.guard, with: {only: [echo], timeoutMs: 50}, then: hang}`, "did not answer tools.guard within 50 ms", ""},
		{`{on: tools.guard, with: {only: [echo]}, reply: {allow: true}}`, "bad reply", ""},
		{`{on: tools/pre-execute, with: {only: ["*"]}, then: panic}`, "the probe gives up", "main.registration.serve"},
		{`{on: tools/pre-execute, with: {only: ["*"]}, then: trap}`, "crashed", "nothing recovers this"},
	} {
		require.NoError(t, p.Repatch(listening(c.registration)))
		err := p.echo("hi").Err
		assert.ErrorIs(t, err, tools.Denied)
		assert.ErrorContains(t, err, c.why)
		assert.Contains(t, p.Logs(), c.logged)
	}
	assert.Contains(t, p.Logs(), "about to panic")
}

func TestToolWaterfalls(t *testing.T) {
	const next = "calls: [{method: events.next}]"
	p := bootProbe(t, listening(`{on: tools/pre-execute, with: {only: [echo]}, `+next+`}, {on: tools/execute, with: {only: [echo]}, `+next+`},
		{on: tools/post-execute, with: {only: [echo]}, `+next+`, reply: {text: reviewed, notes: [careful]}}`))
	result := p.echo("hi")
	require.NoError(t, result.Err)
	assert.Equal(t, "reviewed", result.Text)
	require.Len(t, result.Contexts, 1)
	assert.Equal(t, "plugin:probe", result.Contexts[0].Source.Plugin)
	assert.Contains(t, p.heard("tools/post-execute")[0], `"text":"hi","value":"hi"`)
	assert.ErrorIs(t, p.Call(p.agent, "echo", "[]").Err, tools.InvalidArgs, "a failure keeps its code on the way through the guest")
	p.refused("events.next", object{}, "is for the listener of a waterfall")

	require.NoError(t, tools.PreExecute.On(p.Context, func(context.Context, *tools.Call, cordis.Next[tools.Decision]) (tools.Decision, error) {
		return tools.Decision{Deny: true, Reason: "a later listener objects"}, nil
	}))
	assert.ErrorContains(t, p.echo("hi").Err, "a later listener objects")
}

func TestAListenerCanStandInForTheRest(t *testing.T) {
	p := bootProbe(t, listening(`{on: tools/execute, with: {only: [echo]}, reply: {value: cached}},
		{on: tools/execute, with: {only: [host_count]}, calls: [{method: events.next}, {method: events.next}]}`))
	assert.Equal(t, "cached", p.echo("hi").Text)
	assert.ErrorContains(t, p.Call(p.agent, "host_count", "{}").Err, "can be called once")
}

func TestTheRestOfAWaterfallIsNotTheListenersTime(t *testing.T) {
	p := bootProbe(t, listening(`{on: tools/execute, with: {only: [echo], timeoutMs: 300}, calls: [{method: events.next}]}`))
	require.NoError(t, tools.Execute.On(p.Context, func(ctx context.Context, call *tools.Call, next cordis.Next[tools.Output]) (tools.Output, error) {
		if call.Name == "echo" {
			time.Sleep(400 * time.Millisecond)
		}
		return next(ctx)
	}))
	dshtest.Eventually(t, func() bool { return p.echo("slow").Text == "slow" }, "a call that outlasts the listener's limit")
}

func TestNoticesNeverHoldUpTheirSenderAndStayInOrder(t *testing.T) {
	p := bootProbe(t, listening(`{on: tools/result, with: {only: [echo]}}`))
	release := p.holdCallbacks()
	for i := range 50 {
		require.NoError(t, p.echo(strconv.Itoa(i)).Err)
	}
	p.ok("state.get", "unheard")
	release()
	heard := p.await(50, string(wire.ToolFinished))
	for i, notice := range heard {
		assert.Contains(t, notice, `"text":"`+strconv.Itoa(i)+`"`)
	}

	p.holdCallbacks()
	for range 4200 {
		p.echo("flood")
	}
	assert.Equal(t, 1, strings.Count(p.Logs(), "new ones are being dropped"))
	assert.Equal(t, "null", p.ok("state.get", "the guest still serves calls"))
}

func TestTheLastNoticesArriveBeforeShutdown(t *testing.T) {
	p := bootProbe(t, listening(`{on: tools/result, with: {only: [echo]}}`))
	p.ok("state.get", "loads the module")
	for range 5 {
		p.echo("last")
	}
	p.Close()
	assert.Len(t, p.heard("tools/result"), 5)
}

func TestAToolWithNoGrantsCannotRunForEver(t *testing.T) {
	p := bootProbe(t, `- {id: probe, config: {add: [{on: tools.register, with: {name: slow, description: "", parameters: {type: object}, timeoutMs: 86400000}}]}}`)
	for _, name := range []string{"host", "slow"} {
		assert.Equal(t, 10*time.Minute, dshtest.Service(p.Tree, tools.Key).Get(nil, name).Timeout)
	}
}
