package loop_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/cordis"
)

func boot(t *testing.T, replies ...modeltest.Reply) (*dshtest.Tree, *agent.Agent) {
	options := dshtest.Options{}
	if len(replies) > 0 {
		options.Model = modeltest.Steps(replies...)
	}
	tree := dshtest.Boot(t, options)
	return tree, tree.Agent()
}

func addTool(t *testing.T, tree *dshtest.Tree, name string, body func(context.Context, *tools.Call)) {
	tool := tools.Define(tools.Tool{Name: name}, func(ctx context.Context, call *tools.Call, _ struct{}) (string, error) {
		body(ctx, call)
		return "ok", nil
	}, nil)
	require.NoError(t, dshtest.Service(tree, tools.Key).Register(tree.Context, tool))
}

func note(text string) *llm.Message { return llm.NewText(llm.Source{Kind: llm.FromPlugin}, text) }

// story lists the turns, steps and messages of a log.
func story(a *agent.Agent) string {
	var words []string
	for _, e := range a.Session().Events() {
		switch {
		case session.TurnStart.Is(e), session.StepStart.Is(e):
			words = append(words, strings.TrimSuffix(e.Type, "/start"))
		case session.UserMessage.Is(e):
			m, _ := session.UserMessage.Read(e)
			words = append(words, m.Text())
		case session.TurnEnd.Is(e):
			ended, _ := session.TurnEnd.Read(e)
			words = append(words, "("+ended.Reason.Kind+")")
		}
	}
	return strings.Join(words, " ")
}

func TestFollowupSteerAndInject(t *testing.T) {
	tree, a := boot(t, modeltest.Use("work", ""), modeltest.Say("done"))
	addTool(t, tree, "work", func(_ context.Context, call *tools.Call) {
		call.Defer(note("deferred"))
		assert.NoError(t, errors.Join(a.Followup(dshtest.Human("later")), a.Steer(dshtest.Human("now"))))
	})
	require.NoError(t, a.Inject(note("context")))
	assert.Equal(t, agent.Idle, a.Status(), "injecting wakes nobody")
	tree.Ask(a, "first")
	assert.Equal(t, "turn step context first step now deferred (completed) turn step later (completed)", story(a))
}

func TestTurnStoppingMaySteer(t *testing.T) {
	tree, a := boot(t, modeltest.Reply{Calls: []modeltest.Call{{Tool: "cut", Args: `{"a`}}, Finish: "length"}, modeltest.Say("done"))
	require.NoError(t, agent.TurnStopping.On(a.Context(), func(context.Context, *agent.Turn) (*struct{}, error) {
		return nil, a.Steer(note("more"))
	}, cordis.Once))
	tree.Ask(a, "go")
	assert.Equal(t, "turn step go step more (max-tokens)", story(a), "max-tokens outranks a later completion")
	assert.Empty(t, dshtest.Logged(t, a.Session(), session.ToolCall), "a call that was cut short never runs")
}

func TestFailureEndsTheTurnNotTheAgent(t *testing.T) {
	tree, a := boot(t)
	require.NoError(t, agent.Request.On(a.Context(), func(context.Context, agent.Step, cordis.Next[llm.Config]) (llm.Config, error) {
		assert.NoError(t, a.Followup(dshtest.Human("queued")))
		panic("boom")
	}, cordis.Once))
	ending := tree.Ask(a, "first")
	assert.Equal(t, &llm.Failure{Code: "UNKNOWN", Message: "panic: boom"}, ending.Error)
	assert.Len(t, dshtest.Logged(t, a.Session(), session.StepEnd), 1)
	tree.Ask(a, "again")
	assert.Equal(t, "turn step first (error) turn step queued (completed) turn step again (completed)", story(a))
}

func TestInputThatCannotBeLoggedLeavesNoStepOpen(t *testing.T) {
	tree, a := boot(t)
	require.NoError(t, agent.PreStep.On(a.Context(), func(context.Context, agent.Step, cordis.Next[agent.Entry]) (agent.Entry, error) {
		bad := llm.NewText(llm.Source{Kind: llm.FromPlugin, Extra: map[string]json.RawMessage{"x": []byte("{cut")}}, "text")
		return agent.Entry{Messages: []*llm.Message{bad}}, nil
	}, cordis.Once))
	assert.Contains(t, tree.Ask(a, "first").Error.Message, "cannot log user/message")
	_, err := session.Verify(a.Session().Header(), a.Session().Events())
	require.NoError(t, err)
	assert.Equal(t, session.Completed, tree.Ask(a, "again").Kind)
}

func TestEmptyOrCutArgumentsAreForTheModelToCorrect(t *testing.T) {
	tree, a := boot(t, modeltest.Use("bare", ""), modeltest.Use("greet", ""), modeltest.Use("greet", `{"name": "A`), modeltest.Use("greet", `{"name": "Al"}`), modeltest.Say("done"))
	addTool(t, tree, "bare", func(context.Context, *tools.Call) {})
	type person struct {
		Name string `json:"name"`
	}
	greet := tools.Define(tools.Tool{Name: "greet"}, func(_ context.Context, _ *tools.Call, p person) (string, error) { return p.Name, nil }, nil)
	require.NoError(t, dshtest.Service(tree, tools.Key).Register(tree.Context, greet))
	require.Equal(t, session.Completed, tree.Ask(a, "go").Kind)
	for i, want := range []string{`^"ok"$`, "^Error: .*name is required", "^Error: .*not valid JSON", `^"Al"$`} {
		assert.Regexp(t, want, tree.Model.Requests()[i+1].LastResult())
	}
}

func TestDisposalWaitsForTheLastNotices(t *testing.T) {
	const last session.Type[int] = "test/last"
	tree, a := boot(t)
	disposed, heard := make(chan struct{}), false
	require.NoError(t, session.Appended.On(a.Context(), func(e session.Appending) error { heard = heard || last.Is(e.Event); return nil }))
	require.NoError(t, agent.StatusChanged.On(tree.Context, func(change agent.StatusChange) error {
		if change.Status != agent.Idle {
			return nil
		}
		err := last.Append(a.Session(), 1) // its notice waits behind this one
		go func() { a.Dispose(); close(disposed) }()
		select {
		case <-disposed:
		case <-time.After(50 * time.Millisecond): // time for a teardown that does not wait
		}
		return err
	}))
	require.NoError(t, a.Followup(dshtest.Human("go")))
	<-disposed
	assert.True(t, heard)
}

func TestCallWithoutAnIDIsGivenOne(t *testing.T) {
	tree, a := boot(t)
	nameless := func(context.Context, *llm.Request, cordis.Next[llm.Stream]) (llm.Stream, error) {
		return slices.Values([]llm.Chunk{{Type: llm.ToolCallDelta, Name: "x"}, {Type: llm.Finish, Reason: &llm.Reason{Kind: llm.ToolCalls}}}), nil
	}
	require.NoError(t, llm.Streaming.On(a.Context(), nameless, cordis.Once))
	require.Equal(t, session.Completed, tree.Ask(a, "go").Kind)
	assert.NotEmpty(t, dshtest.Logged(t, a.Session(), session.AssistantMessage)[0].Message.Content[0].ID)
}

func TestMisspeltToolOrderIsReported(t *testing.T) {
	tree := dshtest.Boot(t, dshtest.Options{Patch: "- {id: system-prompt, config: {toolOrder: [raed, known, <unlisted-tools>]}}"})
	addTool(t, tree, "known", func(context.Context, *tools.Call) {})
	assert.Equal(t, session.Completed, tree.Ask(tree.Agent(), "go").Kind)
	assert.Contains(t, tree.Logs(), "raed")
	assert.Equal(t, 1, strings.Count(tree.Logs(), "toolOrder"))
}

func TestAgentsShareTheBytesOfAnEqualHeader(t *testing.T) {
	tree, first := boot(t)
	var headers []json.RawMessage
	for _, a := range []*agent.Agent{first, tree.Agent()} {
		tree.Ask(a, "go")
		events := a.Session().Events()
		headers = append(headers, events[slices.IndexFunc(events, session.RequestHeader.Is)].Data)
	}
	assert.Same(t, &headers[0][0], &headers[1][0])
}

func TestRejectedAndEmptySteps(t *testing.T) {
	tree, a := boot(t)
	for _, entry := range []agent.Entry{{Reject: true}, {}} {
		require.NoError(t, agent.PreStep.On(a.Context(), func(context.Context, agent.Step, cordis.Next[agent.Entry]) (agent.Entry, error) {
			return entry, nil
		}, cordis.Once))
		tree.Ask(a, "go")
	}
	assert.Equal(t, "turn (blocked) turn (completed)", story(a))
}

func TestCancelWhileStreaming(t *testing.T) {
	tree, a := boot(t, modeltest.Reply{Text: "half", Calls: []modeltest.Call{{Tool: "x"}}, Hang: true}, modeltest.Say("done"))
	require.NoError(t, a.Followup(dshtest.Human("first")))
	dshtest.Eventually(t, func() bool {
		return slices.ContainsFunc(dshtest.Logged(t, a.Session(), session.AssistantChunk), func(c session.Chunk) bool { return c.Chunk.Text != "" })
	}, "some text")
	require.NoError(t, a.Followup(dshtest.Human("dropped")))
	a.Cancel(session.Cause{Kind: agent.ByUser}, false)
	require.NoError(t, a.Steer(dshtest.Human("after")))
	tree.Wait(a)
	assert.Equal(t, "turn step first (aborted) turn step after (completed)", story(a))
	reply := dshtest.Logged(t, a.Session(), session.AssistantMessage)[0]
	assert.True(t, reply.Interrupted)
	assert.Equal(t, []llm.Block{{Type: llm.Text, Text: "half"}}, reply.Message.Content)
}

func TestCancelAnswersEveryCall(t *testing.T) {
	same := modeltest.Call{ID: "same", Tool: "stop"}
	same.Args = ""
	tree, a := boot(t, modeltest.Reply{Calls: []modeltest.Call{same, same}}, modeltest.Say("done"))
	addTool(t, tree, "stop", func(context.Context, *tools.Call) { a.Cancel(session.Cause{Kind: agent.ByHook, Reason: "why"}, false) })
	assert.Equal(t, &session.Cause{Kind: agent.ByHook, Reason: "why"}, tree.Ask(a, "go").Cause)
	results := dshtest.Logged(t, a.Session(), session.ToolResult)
	assert.Equal(t, []any{tools.Aborted, tools.AbortedBeforeDispatch}, []any{results[0].Error.Code, results[1].Error.Code})
	assert.NotEqual(t, results[0].Message.Source.CallID, results[1].Message.Source.CallID, "a repeated id is replaced")
	assert.Equal(t, session.Completed, tree.Ask(a, "again").Kind)
}

func TestHeadersAndRuntimeContextAreLoggedOnChange(t *testing.T) {
	tree, a := boot(t)
	fact := "sunny"
	require.NoError(t, dshtest.Service(tree, prompt.Key).Context(tree.Context, prompt.Section{Name: "weather", Compute: func(*agent.Agent) string { return fact }}))
	tree.Ask(a, "one")
	tree.Ask(a, "two")
	addTool(t, tree, "new", nil)
	fact = ""
	tree.Ask(a, "three")
	require.NoError(t, a.Inject(note("kept")))
	a.Dispose()
	a = tree.Resume(a.ID())
	tree.Ask(a, "four")

	var reasons []string
	for _, header := range dshtest.Logged(t, a.Session(), session.RequestHeader) {
		reasons = append(reasons, header.Reason)
	}
	assert.Equal(t, []string{"initial", "change", "resume"}, reasons)
	assert.Len(t, dshtest.Logged(t, a.Session(), session.RequestContext), 1)
	assert.Equal(t, 1, strings.Count(story(a), "sunny"))
	assert.Equal(t, 1, strings.Count(story(a), "no longer applies"))
	assert.Contains(t, story(a), "kept four", "a resume keeps pending input")
}

func TestSystemPrompt(t *testing.T) {
	tree := dshtest.Boot(t, dshtest.Options{Patch: `- {id: system-prompt, config: {includeHarnessIdentity: false, persona: "I am {{model}} {{", toolOrder: [z, <unlisted-tools>]}}`})
	addTool(t, tree, "a", nil)
	addTool(t, tree, "z", nil)
	prompts, a := dshtest.Service(tree, prompt.Key), tree.Agent()
	require.NoError(t, errors.Join(
		prompts.Section(tree.Context, prompt.Section{Name: "rule", Order: 5, Text: "global"}),
		prompts.Section(a.Context(), prompt.Section{Name: "rule", Order: -5, Text: "own {{literal}}"})))
	tree.Ask(a, "go")
	request := tree.Model.Requests()[0]
	assert.Equal(t, []string{"own {{literal}}\n\nI am deepseek-flash {{"}, request.Texts("system"))
	assert.Equal(t, []string{"z", "a"}, request.ToolNames())

	require.NoError(t, prompts.Section(a.Context(), prompt.Section{Name: "bad", Text: "{{nope}}", Template: true}))
	assert.Contains(t, tree.Ask(a, "go").Error.Message, "{{nope}}")
}

func TestMaintenanceHoldsTurnsBack(t *testing.T) {
	tree, a := boot(t)
	require.NoError(t, a.Maintain(t.Context(), func(ctx context.Context) error {
		require.ErrorIs(t, a.Maintain(ctx, nil), agent.Busy)
		err := a.Followup(dshtest.Human("held"))
		assert.Equal(t, agent.Idle, a.Status())
		return err
	}))
	tree.Wait(a)
	assert.Equal(t, "turn step held (completed)", story(a))
}

func TestCreationIsATransaction(t *testing.T) {
	tree, taken := boot(t)
	agents := dshtest.Service(tree, agent.Key)
	var notices []string
	require.NoError(t, errors.Join(
		session.Created.On(tree.Context, func(*session.Session) error { notices = append(notices, "session"); return nil }),
		agent.Created.On(tree.Context, func(*agent.Agent) error { notices = append(notices, "agent"); return errors.New("veto") }),
		agent.Disposed.On(tree.Context, func(*agent.Agent) error { notices = append(notices, "-agent"); return nil }),
		session.Disposed.On(tree.Context, func(*session.Session) error { notices = append(notices, "-session"); return nil })))
	_, err := agents.Start(tree.Context, agent.Spec{Header: session.Header{ID: "vetoed"}})
	require.ErrorContains(t, err, "veto")
	assert.Equal(t, []string{"session", "agent", "-agent", "-session"}, notices)
	_, err = agents.Start(tree.Context, agent.Spec{Header: session.Header{ID: taken.ID()}})
	require.ErrorIs(t, err, session.AlreadyExists)
	assert.Equal(t, []*agent.Agent{taken}, agents.All())
}

func TestUnloadingTheLoopDisposesItsAgents(t *testing.T) {
	tree, a := boot(t, modeltest.Reply{Hang: true})
	require.NoError(t, a.Followup(dshtest.Human("go")))
	require.NoError(t, tree.Repatch("- {id: agent-loop, disabled: true}"))
	assert.Equal(t, &session.Cause{Kind: agent.ByDisposal}, tree.Wait(a).Cause)
	require.ErrorIs(t, a.Followup(dshtest.Human("late")), agent.NotLive)
}

// However sends and cancels interleave with turns, no waking message is stranded,
// none enters twice, and follow-ups keep their order.
func TestInputIsNeverStranded(t *testing.T) {
	tree, _ := boot(t)
	var agents sync.WaitGroup
	for seed := range uint64(12) {
		a, random := tree.Agent(), rand.New(rand.NewPCG(seed, 0))
		agents.Go(func() {
			for i := range 40 {
				switch random.IntN(8) {
				case 0:
					a.Cancel(session.Cause{Kind: agent.ByUser}, random.IntN(2) == 0)
				case 1:
					assert.NoError(t, a.WhenIdle(t.Context()))
					a.Session().View(func(tx *session.Tx) { assert.True(t, a.Inbox(tx).Empty(), "seed %d", seed) })
				}
				send, text := a.Followup, fmt.Sprintf("turn %02d", i)
				if random.IntN(2) == 0 {
					send, text = a.Steer, fmt.Sprintf("step %02d", i)
				}
				assert.NoError(t, send(dshtest.Human(text)))
			}
			tree.Wait(a)
			var all, followups []string
			for _, m := range dshtest.Logged(t, a.Session(), session.UserMessage) {
				if all = append(all, m.Text()); strings.HasPrefix(m.Text(), "turn") {
					followups = append(followups, m.Text())
				}
			}
			assert.True(t, slices.IsSorted(followups), "seed %d", seed)
			assert.Len(t, slices.Compact(slices.Sorted(slices.Values(all))), len(all), "seed %d", seed)
			assert.Contains(t, strings.Join(all, " "), "39", "seed %d", seed)
		})
	}
	agents.Wait()
}

func TestConfiguredAgentsLiveWithTheLoop(t *testing.T) {
	const patch = `- id: agent-loop
  config:
    maxParallelToolCalls: %d
    agents:
      - {id: desk, sessionId: desk, provider: deepseek-official, model: deepseek-v4-pro}
      - {id: lost, resumeSessionId: nowhere}`
	tree := dshtest.Boot(t, dshtest.Options{Patch: fmt.Sprintf(patch, 1)})
	agents := dshtest.Service(tree, agent.Key)
	require.Len(t, agents.All(), 1)
	assert.Contains(t, tree.Logs(), "agent=lost")
	tree.Ask(agents.Get("desk"), "hello")
	assert.Equal(t, "deepseek-v4-pro", tree.Model.Requests()[0].Model)

	require.NoError(t, tree.Repatch(fmt.Sprintf(patch, 2)))
	assert.Equal(t, "turn step hello (completed)", story(agents.Get("desk")), "a reload carries the session on")
}
