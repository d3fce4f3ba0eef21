package subagent_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent/inprocess"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent/subagenttool"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs/jobslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs/jobstool"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type rig struct {
	*dshtest.Tree
	t         *testing.T
	subagents *subagent.Service
	parent    *agent.Agent
}

// obey is a model that does what the latest user message says.
func obey(r *modeltest.Request) modeltest.Reply {
	said := strings.Split(strings.Join(r.Texts("user"), "\n\n"), "\n\n") // Adjacent messages arrive as one.
	order, args, _ := strings.Cut(said[len(said)-1], " ")
	switch {
	case r.Messages[len(r.Messages)-1].Role == "tool":
		return modeltest.Say("got " + r.LastResult())
	case order == "hang":
		return modeltest.Reply{Text: "so far", Hang: true}
	case order == "ramble":
		return modeltest.Reply{Text: "on and on", Finish: "length"}
	case order == "fail":
		return modeltest.Reply{Status: 402, Text: "Insufficient Balance"}
	case order == "call":
		name, args, _ := strings.Cut(args, " ")
		return modeltest.Use(name, args)
	}
	return modeltest.Say(fmt.Sprintf("heard %d", len(said)))
}

func newRig(t *testing.T, home, config string) *rig {
	tree := dshtest.Boot(t, dshtest.Options{Home: home, Model: obey, Patch: "- {id: tool-subagent, config: {" + config + "}}", Plugins: []plugin.Definition{
		inprocess.ForkPlugin(), subagenttool.DelegatePlugin(), subagenttool.ControlPlugin(), subagenttool.ListPlugin(), subagenttool.ReportPlugin(), jobslocal.Plugin(), jobstool.Plugin(),
	}})
	return &rig{tree, t, dshtest.Service(tree, subagent.Key), tree.Agent()}
}

const continuable = "provider: spawn, backgroundMode: continuable"

func (r *rig) oneShot(provider string, request subagent.Request) subagent.Result {
	run, err := r.subagents.Start(r.t.Context(), provider, r.parent, request)
	require.NoError(r.t, err)
	result, err := run.Wait()
	require.NoError(r.t, errors.Join(err, run.Dispose(), run.Dispose()))
	return result
}

func (r *rig) background(parent *agent.Agent, prompt string) string {
	id, err := r.subagents.StartContinuable("spawn", parent, subagent.Request{Label: "helper", Prompt: prompt, Persona: "You are thorough."})
	require.NoError(r.t, err)
	return id
}

func (r *rig) heard() (texts []string) {
	r.Wait(r.parent)
	for _, m := range dshtest.Logged(r.t, r.parent.Session(), session.UserMessage) {
		texts = append(texts, m.Text())
	}
	return texts
}

func (r *rig) awaitHanging(n int) {
	dshtest.Eventually(r.t, func() bool { return len(r.Model.Requests()) >= n }, "requests")
}

func TestSpawnAndFork(t *testing.T) {
	r := newRig(t, "", continuable)
	var events []string
	for event, name := range map[cordis.Emit[subagent.Activity]]string{subagent.Started: "start", subagent.Ended: "end"} {
		require.NoError(t, event.On(r.parent.Context(), func(subagent.Activity) error { events = append(events, name); return nil }))
	}
	r.Ask(r.parent, "secret")
	assert.Equal(t, "heard 1", r.oneShot("spawn", subagent.Request{Prompt: "hi"}).Output)
	assert.Equal(t, "heard 2", r.oneShot("fork", subagent.Request{Prompt: "hi"}).Output)
	failed := r.oneShot("fork", subagent.Request{Prompt: "fail"})
	assert.Equal(t, []any{subagent.Errored, llm.Quota, ""}, []any{failed.StopReason, failed.Cause.Code, failed.Output}, "a fork never answers with its parent's words")
	assert.Equal(t, []string{"start", "end", "start", "end", "start", "end"}, events)
	assert.Len(t, dshtest.Service(r.Tree, agent.Key).All(), 1)

	_, err := r.subagents.Start(t.Context(), "nope", r.parent, subagent.Request{})
	require.ErrorIs(t, err, subagent.NoProvider)
	require.NoError(t, r.subagents.Register(r.Context, subagent.Provider{}))
	_, err = r.subagents.Start(t.Context(), "", r.parent, subagent.Request{Persona: "x"})
	require.ErrorIs(t, err, subagent.UnsupportedCapability)
}

func TestAbortKeepsPartialOutput(t *testing.T) {
	r := newRig(t, "", continuable)
	ctx, cancel := context.WithCancel(t.Context())
	require.NoError(t, session.Appended.On(r.Context, func(a session.Appending) error {
		if strings.Contains(string(a.Event.Data), "so far") {
			cancel()
		}
		return nil
	}))
	run, err := r.subagents.Start(ctx, "spawn", r.parent, subagent.Request{Prompt: "hang"})
	require.NoError(t, err)
	result, err := run.Wait()
	require.NoError(t, errors.Join(err, run.Dispose()))
	assert.Equal(t, []any{subagent.Aborted, "so far"}, []any{result.StopReason, result.Output})
	_, err = r.subagents.Start(ctx, "spawn", r.parent, subagent.Request{Prompt: "hi"})
	require.ErrorIs(t, err, context.Canceled)
}

func TestStructuredOutput(t *testing.T) {
	r := newRig(t, "", continuable)
	request := subagent.Request{Prompt: `call structured_output {"b": 1, "a": 2}`, OutputSchema: json.RawMessage(`{"type": "object"}`),
		ToolFilter: &tools.Filter{Allow: []string{"list_agents", "subagent"}}}
	assert.Equal(t, `{"b":1,"a":2}`, string(r.oneShot("spawn", request).Structured))
	assert.Equal(t, []string{"list_agents", "structured_output", "subagent"}, r.Model.Requests()[0].ToolNames())

	require.NoError(t, tools.PostExecute.On(r.Context, func(context.Context, tools.Outcome, cordis.Next[tools.Review]) (tools.Review, error) {
		return tools.Review{Block: "no"}, nil
	}))
	result := r.oneShot("spawn", request)
	assert.Nil(t, result.Structured, "a blocked call commits nothing")
	assert.Equal(t, subagent.NoStructuredOutput, result.Cause.Code)
	assert.Len(t, r.Model.Requests(), 4, "it is reminded once")

	request.Prompt = "ramble"
	assert.Equal(t, subagent.MaxTokens, r.oneShot("spawn", request).StopReason)
	assert.Len(t, r.Model.Requests(), 5, "a reminder cannot save a child that ran out of tokens")
}

func TestAChildRegainsNoToolThatItsParentIsDenied(t *testing.T) {
	for _, provider := range []string{"fork", "spawn"} {
		r := newRig(t, "", "provider: "+provider+", toolFilter: {deny: [list_agents]}")
		r.oneShot("spawn", subagent.Request{
			Prompt:     `call subagent {"description": "d", "prompt": "hi"}`,
			ToolFilter: &tools.Filter{Allow: []string{"subagent", "list_agents"}},
		})
		assert.Equal(t, []string{"subagent"}, r.Model.Requests()[1].ToolNames(), provider)
	}
}

func TestDelegationTool(t *testing.T) {
	r := newRig(t, "", "provider: fork, maxDepth: 1")
	delegate := func(prompt string, more string) tools.Result {
		return r.Call(r.parent, "subagent", fmt.Sprintf(`{"description": "d", "prompt": %q%s}`, prompt, more))
	}
	assert.Equal(t, "heard 1", delegate("hi", "").Text)
	require.ErrorIs(t, delegate("fail", "").Err, llm.Quota)
	assert.Contains(t, delegate(`call subagent {"description": "d", "prompt": "hi"}`, "").Text, "the limit is 1")

	assert.Contains(t, delegate("hi", `, "run_in_background": true`).Text, "subagent-1")
	assert.Contains(t, r.heard()[0], "subagent-1", "the parent is woken when the job ends")
	assert.Contains(t, r.Call(r.parent, "job_output", `{"job_id": "subagent-1"}`).Text, "heard 1")

	require.NoError(t, r.Repatch("- {id: tool-subagent, config: {provider: fork}}\n- {id: subagent-fork-in-process, disabled: true}"))
	require.ErrorIs(t, delegate("hi", "").Err, tools.UnknownTool, "the tool goes with its provider")
}

func TestARowWhoseToolCannotBeMadeFails(t *testing.T) {
	r := newRig(t, "", continuable)
	require.NoError(t, r.subagents.Register(r.Context, subagent.Provider{SubagentProvider: wire.SubagentProvider{Name: "plain"}}))
	for config, want := range map[string]string{"provider: fork": "already registered", "provider: plain, toolName: other": "depthLimit"} {
		err := r.Repatch("- {id: tool-subagent, config: {provider: spawn}}\n- insert: [{id: second, name: tool-subagent, config: {" + config + "}}]")
		require.ErrorContains(t, err, want)
	}
}

func TestReportThenNoticeThenColdResume(t *testing.T) {
	r := newRig(t, "", continuable)
	id := r.background(r.parent, `call report {"output": "found it"}`)
	heard := r.heard()
	require.Len(t, heard, 2)
	assert.Contains(t, heard[0], "found it")
	assert.Contains(t, heard[1], id+" finished")
	assert.Equal(t, id+" [ready] — helper", r.Call(r.parent, "list_agents", "").Text)

	parentID := r.parent.ID()
	r.Close()
	r = newRig(t, r.Home, continuable)
	message := fmt.Sprintf(`{"subagent_id": %q, "message": "more"}`, id)
	require.ErrorIs(t, r.Call(r.parent, "send_message", message).Err, subagent.Unauthorized)
	require.ErrorIs(t, r.Call(r.parent, "send_message", `{"subagent_id": "nobody", "message": "m"}`).Err, subagent.NotResumable)
	r.parent = r.Resume(parentID)
	require.NoError(t, r.Call(r.parent, "send_message", message).Err)
	assert.Contains(t, r.heard()[2], "heard 2", "it remembers its earlier work")
	revived := r.Model.Requests()[0]
	assert.Contains(t, revived.Texts("system")[0], "You are thorough.")
	assert.Contains(t, revived.ToolNames(), "report")
}

func TestAPersonIsShownTheLabelAndTheCause(t *testing.T) {
	r := newRig(t, "", continuable)
	r.background(r.parent, "fail")
	r.Wait(r.parent)
	notice := dshtest.Logged(t, r.parent.Session(), session.UserMessage)[0].Source
	assert.Equal(t, "helper: failed (QUOTA: Insufficient Balance)", notice.Display.Subject)
	assert.JSONEq(t, `"error"`, string(notice.Extra["stopReason"]))
}

func TestTheResultEndsWithTheIDAndThePromptCanBeTheLabel(t *testing.T) {
	r := newRig(t, "", continuable)
	words := strings.Fields(r.Call(r.parent, "subagent", `{"description": " ", "prompt": "count them"}`).Text)
	r.heard()
	assert.Equal(t, words[len(words)-1]+" [ready] — count them", r.Call(r.parent, "list_agents", "").Text)
}

func TestInterruptKeepsParkedMessages(t *testing.T) {
	r := newRig(t, "", continuable)
	id := r.background(r.parent, "hang")
	r.awaitHanging(1)
	require.NoError(t, r.subagents.Followup(t.Context(), r.parent, id, subagent.Task(r.parent, "parked")))
	assert.Contains(t, r.Call(r.parent, "list_agents", "").Text, "[running]")
	require.ErrorIs(t, r.subagents.Interrupt(id, r.Agent()), subagent.Unauthorized)
	require.NoError(t, r.Call(r.parent, "interrupt_agent", fmt.Sprintf(`{"agent_id": %q}`, id)).Err)
	assert.Contains(t, r.heard()[0], "was stopped")
	require.NoError(t, r.subagents.Interrupt(id, r.parent), "an absent child needs nothing")

	require.NoError(t, r.subagents.Followup(t.Context(), r.parent, id, subagent.Task(r.parent, "wake")))
	assert.Contains(t, r.heard()[1], "heard 3")
}

func TestLineageAndTeardown(t *testing.T) {
	r := newRig(t, "", continuable)
	id := r.background(r.parent, `call subagent {"description": "grandchild", "prompt": "hang"}`)
	dshtest.Eventually(t, func() bool {
		listing := r.Call(r.parent, "list_agents", `{"scope": "descendants"}`).Text
		return strings.Contains(listing, id+" [idle]") && strings.Contains(listing, "[running] parent="+id+" depth=2 — grandchild")
	}, "a child waits for its own child")
	r.awaitHanging(3)
	r.parent.Dispose()
	assert.Empty(t, dshtest.Service(r.Tree, agent.Key).All())
	assert.Len(t, r.Model.Requests(), 3, "a teardown wakes nobody")
	assert.NotContains(t, r.Logs(), "level=")
}

func TestAChildThatIsTornDownFirstWakesNobody(t *testing.T) {
	r := newRig(t, "", continuable)
	id := r.background(r.parent, "hang")
	r.awaitHanging(1)
	dshtest.Service(r.Tree, agent.Key).Get(id).Dispose() // as unloading the loop does, newest first
	require.NoError(t, r.parent.WhenSettled(t.Context()))
	assert.Len(t, r.Model.Requests(), 1)
	r.Ask(r.parent, "news?")
	assert.Contains(t, r.heard()[0], "was stopped", "the notice waits for the next turn")
}

// Follow-ups that race with settling are each delivered once, by one activation at a time.
func TestFollowupsRaceWithSettling(t *testing.T) {
	r := newRig(t, "", continuable)
	id := r.background(r.parent, "first")
	var senders sync.WaitGroup
	for range 4 {
		senders.Go(func() {
			for range 8 {
				assert.NoError(t, r.subagents.Followup(t.Context(), r.parent, id, subagent.Task(r.parent, "more")))
				assert.NoError(t, r.parent.WhenSettled(t.Context()))
			}
		})
	}
	senders.Wait()
	heard := r.heard()
	assert.Contains(t, heard[len(heard)-1], "heard 33")
}

func TestRequestSurvivesJSON(t *testing.T) {
	request := subagent.Request{
		Prompt: "go", Label: "helper", Persona: "You are thorough.",
		Options:      agent.Options{Provider: "p", Model: "m", ReasoningEffort: "high", MaxTokens: 7},
		OutputSchema: json.RawMessage(`{"type":"object"}`),
		MaxDepth:     new(0),
		ToolFilter:   &tools.Filter{Allow: []string{}}, // An empty list allows no tool, and a missing one allows all.
	}
	for _, sent := range []subagent.Request{request, {Prompt: "go"}} {
		data, err := json.Marshal(sent)
		require.NoError(t, err)
		var received subagent.Request
		require.NoError(t, json.Unmarshal(data, &received))
		assert.Equal(t, sent, received)
	}
}
