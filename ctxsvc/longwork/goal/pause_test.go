package goal_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/budget"
	"github.com/dsh-go/dsh/ctxsvc/longwork/goal"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent/subagenttool"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func (r *rig) awaitRequests(n int) {
	dshtest.Eventually(r.t, func() bool { return len(r.Model.Requests()) >= n }, "the model is asked")
}

func (r *rig) update(action string, revision int) modeltest.Reply {
	return modeltest.Use("update_goal", map[string]any{"goal_id": r.view().ID, "revision": revision, "action": action})
}

func (r *rig) toolErrors() (codes []fault.Code) {
	for _, result := range dshtest.Logged(r.t, r.agent.Session(), session.ToolResult) {
		if result.Error != nil {
			codes = append(codes, result.Error.Code)
		}
	}
	return codes
}

// delegating gives agents background subagents.
func delegating(model func(*modeltest.Request) modeltest.Reply) dshtest.Options {
	return dshtest.Options{
		Plugins: []plugin.Definition{subagenttool.DelegatePlugin()},
		Patch:   "- {id: tool-subagent, config: {provider: spawn, backgroundMode: continuable}}",
		Model:   model,
	}
}

func TestPauseAndClearStopTheRoundAndItsChildren(t *testing.T) {
	for _, verb := range []goal.Verb{goal.Pause, goal.Clear} {
		var r *rig
		r = newRig(t, delegating(func(request *modeltest.Request) modeltest.Reply {
			if request.SessionID() == r.agent.ID() && request.Step() == 0 {
				return modeltest.Use("subagent", `{"description": "slow", "prompt": "work"}`)
			}
			return modeltest.Reply{Hang: true}
		}), alwaysGoOn)
		r.create(9)
		r.awaitRequests(3)
		require.NoError(t, r.try(goal.Change{Verb: verb}))
		assert.Equal(t, session.Aborted, r.Wait(r.agent).Kind, verb)
		assert.Len(t, r.Model.Requests(), 3, verb)
	}
}

func TestPauseStopsTheTurnThatMadeTheGoal(t *testing.T) {
	model := modeltest.Steps(modeltest.Use("create_goal", `{"objective": "ship"}`), modeltest.Reply{Hang: true})
	r := newRig(t, dshtest.Options{Model: model}, alwaysGoOn)
	require.NoError(t, r.agent.Followup(dshtest.Human("ship it")))
	r.awaitRequests(2)
	require.NoError(t, r.try(goal.Change{Verb: goal.Pause}))
	assert.Equal(t, session.Aborted, r.Wait(r.agent).Kind)
}

func TestPauseLetsAPersonBeAnswered(t *testing.T) {
	release := make(chan struct{})
	r := newRig(t, dshtest.Options{Model: func(request *modeltest.Request) modeltest.Reply {
		if !request.Mentions("a question") {
			return modeltest.Reply{Hang: true}
		}
		<-release
		return modeltest.Say("an answer")
	}}, alwaysGoOn)
	r.create(9)
	r.awaitRequests(1)
	require.NoError(t, r.agent.Followup(dshtest.Human("a question")))
	require.NoError(t, r.try(goal.Change{Verb: goal.Pause}))
	r.awaitRequests(2)
	require.NoError(t, r.try(goal.Change{Verb: goal.Resume}))
	require.NoError(t, r.try(goal.Change{Verb: goal.Pause}))
	close(release)
	assert.Equal(t, session.Completed, r.Wait(r.agent).Kind)
}

func TestANoticeWaitsUntilAPausedGoalIsResumed(t *testing.T) {
	r := newRig(t, dshtest.Options{}, nil)
	r.create(1)
	require.NoError(t, r.try(goal.Change{Verb: goal.Pause}))
	require.NoError(t, r.agent.Steer(llm.NewText(llm.Source{Kind: llm.FromPlugin}, "the build has ended")))
	r.Wait(r.agent)
	assert.Empty(t, r.Model.Requests())
	r.Ask(r.agent, "hello")
	assert.Equal(t, []string{"the build has ended", "hello"}, r.prompts())
}

func TestModelCannotPauseAGoalToShedItsBudget(t *testing.T) {
	var r *rig
	const patch = "- {id: goal, config: {tokenBudget: 250}}"
	r = newRig(t, dshtest.Options{Patch: patch, Model: func(request *modeltest.Request) modeltest.Reply {
		reply := modeltest.Use("get_goal", "{}")
		switch request.Step() {
		case 0:
			reply = modeltest.Use("create_goal", `{"objective": "ship"}`)
		case 1:
			reply = r.update("pause", 1)
		case 9:
			reply = modeltest.Say("done")
		}
		reply.PromptTokens = 100
		return reply
	}}, alwaysGoOn)
	ending := r.Ask(r.agent, "go")
	require.NotNil(t, ending.Error)
	assert.Equal(t, budget.Spent, ending.Error.Code)
	assert.Len(t, r.Model.Requests(), 4)
	assert.GreaterOrEqual(t, r.view().Tokens, 300)
}

func TestAnEditDoesNotVoidTheRoundsCompletion(t *testing.T) {
	for name, test := range map[string]struct {
		edit     goal.Change
		refusals []fault.Code
	}{
		"limit":     {edit: goal.Change{Verb: goal.Edit, MaxGoalRounds: new(20)}},
		"budget":    {edit: goal.Change{Verb: goal.Edit, TokenBudget: new(1 << 30)}},
		"objective": {goal.Change{Verb: goal.Edit, Objective: new("sail")}, []fault.Code{goal.StaleRevision}},
	} {
		t.Run(name, func(t *testing.T) {
			var r *rig
			r = newRig(t, dshtest.Options{Model: func(request *modeltest.Request) modeltest.Reply {
				switch {
				case request.Step() == 0:
					assert.NoError(t, r.try(test.edit))
					return r.update("complete", 1)
				case r.view().Phase == goal.Active:
					return r.update("complete", r.view().Revision)
				}
				return modeltest.Say("done")
			}}, alwaysGoOn)
			r.create(9)
			r.Wait(r.agent)
			assert.Equal(t, []any{goal.Complete, 1}, []any{r.view().Phase, r.view().RoundsStarted})
			assert.Equal(t, test.refusals, r.toolErrors())
		})
	}
}

// Whatever is done to a goal while its rounds and their children run, it is charged
// for each reply, and after a pause it comes to rest.
func TestEveryReplyIsChargedWhateverTheGoalsState(t *testing.T) {
	const cost = 1_000_000 // so that the estimates for replies that were cut short add up to less
	for seed := range uint64(4) {
		var r *rig
		r = newRig(t, delegating(func(request *modeltest.Request) modeltest.Reply {
			reply := modeltest.Say("ok")
			if request.SessionID() == r.agent.ID() && request.Step()%3 == 0 {
				reply = modeltest.Use("subagent", `{"description": "help", "prompt": "work"}`)
			}
			reply.PromptTokens = cost
			return reply
		}), alwaysGoOn)
		require.NoError(t, r.try(goal.Change{Verb: goal.Create, Objective: new("ship"), TokenBudget: new(1 << 50)}))
		random := rand.New(rand.NewPCG(seed, 2))
		verbs := []goal.Verb{goal.Pause, goal.Pause, goal.Resume, goal.Resume, goal.Resume, goal.Edit}
		for range 40 {
			_ = r.try(goal.Change{Verb: verbs[random.IntN(len(verbs))], MaxGoalRounds: new(1000 + random.IntN(9))})
			time.Sleep(time.Duration(random.IntN(8000)) * time.Microsecond)
		}
		_ = r.try(goal.Change{Verb: []goal.Verb{goal.Pause, goal.Finish}[seed%2]}) // it may be paused already
		r.Wait(r.agent)
		require.NoError(t, r.agent.Session().Flush())

		store := dshtest.Service(r.Tree, session.StoreKey)
		all, err := store.List(session.Query{})
		require.NoError(t, err)
		replies := 0
		for _, summary := range all {
			_, events, err := store.Read(summary.Header.ID)
			require.NoError(t, err)
			for _, e := range events {
				if reply, _ := session.AssistantMessage.Read(e); session.AssistantMessage.Is(e) && reply.Usage != nil {
					replies++
				}
			}
		}
		assert.GreaterOrEqual(t, r.view().Tokens/cost, replies, "seed %d", seed)
		assert.LessOrEqual(t, r.view().Tokens/cost, len(r.Model.Requests()), "seed %d", seed)
		checkNoStepWhilePaused(t, r)
	}
}

func checkNoStepWhilePaused(t *testing.T, r *rig) {
	var ledger goal.Ledger
	for _, e := range r.agent.Session().Events() {
		require.NoError(t, ledger.Fold(e))
		if session.StepStart.Is(e) {
			require.NotEqual(t, goal.Paused, ledger.Goal.Phase, "event %d", e.Seq)
		}
	}
	assert.Equal(t, r.view().Tokens, ledger.Goal.Tokens)
}
