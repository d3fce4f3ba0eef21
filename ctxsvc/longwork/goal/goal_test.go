package goal_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/goal"
	"github.com/dsh-go/dsh/ctxsvc/longwork/goal/goalcommand"
	"github.com/dsh-go/dsh/ctxsvc/longwork/goal/goaltool"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// rig is one agent with goals. Its driver is native: the shipped one is tested in race_test.go.
type rig struct {
	*dshtest.Tree
	t     *testing.T
	goals *goal.Service
	agent *agent.Agent
}

func alwaysGoOn(_ context.Context, q wire.GoalQuestion) (wire.GoalDecision, error) {
	if q.Children > 0 {
		return wire.GoalDecision{}, nil
	}
	return wire.GoalDecision{Prompt: fmt.Sprintf("round %d of %s", q.RoundsStarted+1, q.Goal.Objective)}, nil
}

func newRig(t *testing.T, options dshtest.Options, driver goal.Driver) *rig {
	options.Plugins = append(options.Plugins, goal.Plugin(), goaltool.Plugin(), goalcommand.Plugin())
	if driver != nil {
		options.Plugins = append(options.Plugins, plugin.Simple("driver", func(c *cordis.Context) error { return goal.Key.Use(c).Drive(c, driver) }, goal.Key))
	}
	tree := dshtest.Boot(t, options)
	return &rig{tree, t, dshtest.Service(tree, goal.Key), tree.Agent()}
}

func (r *rig) view() *goal.View {
	view, err := r.goals.Get(r.agent)
	require.NoError(r.t, err)
	return view
}

func (r *rig) try(change goal.Change) error {
	if view := r.view(); view != nil {
		change.Ref = view.Ref()
	}
	_, err := r.goals.Change(r.agent, change)
	return err
}

func (r *rig) create(rounds int) {
	require.NoError(r.t, r.try(goal.Change{Verb: goal.Create, Objective: new("ship"), MaxGoalRounds: &rounds}))
}

func (r *rig) command(line string) (string, error) {
	return dshtest.Service(r.Tree, commands.Key).Run(r.t.Context(), r.agent, line)
}

func (r *rig) prompts() (texts []string) {
	for _, m := range dshtest.Logged(r.t, r.agent.Session(), session.UserMessage) {
		texts = append(texts, m.Text())
	}
	return texts
}

// beforeStep runs fn inside the admission of the agent's first round.
func (r *rig) beforeStep(fn func(*agent.Entry)) {
	require.NoError(r.t, agent.PreStep.On(r.agent.Context(), func(ctx context.Context, _ agent.Step, next cordis.Next[agent.Entry]) (agent.Entry, error) {
		entry, err := next(ctx)
		fn(&entry)
		return entry, err
	}, cordis.Once))
}

func TestVerbs(t *testing.T) {
	r := newRig(t, dshtest.Options{}, nil)
	blocker := &wire.Blocker{Code: "needs-key", Message: " no key "}
	for i, step := range []struct {
		change goal.Change
		code   fault.Code
		phase  string
	}{
		{change: goal.Change{Verb: goal.Pause}, code: goal.NotFound},
		{change: goal.Change{Verb: goal.Create, Objective: new(" ")}, code: goal.InvalidObjective},
		{change: goal.Change{Verb: goal.Create, Objective: new("a"), MaxGoalRounds: new(0)}, code: goal.InvalidMaxRounds},
		{change: goal.Change{Verb: goal.Create, Objective: new(" a ")}, phase: goal.Active},
		{change: goal.Change{Verb: goal.Create, Objective: new("b")}, code: goal.AlreadyExists},
		{change: goal.Change{Verb: goal.Resume}, code: goal.InvalidTransition},
		{change: goal.Change{Verb: goal.Edit}, code: goal.InvalidEdit},
		{change: goal.Change{Verb: goal.Block, Blocker: &wire.Blocker{Code: "Bad", Message: "x"}}, code: goal.InvalidBlockReason},
		{change: goal.Change{Verb: goal.Block, Blocker: blocker}, phase: goal.Blocked},
		{change: goal.Change{Verb: goal.Pause}, code: goal.InvalidTransition},
		{change: goal.Change{Verb: goal.Edit, Objective: new("b")}, phase: goal.Blocked},
		{change: goal.Change{Verb: goal.Resume}, phase: goal.Active},
		{change: goal.Change{Verb: goal.Pause}, phase: goal.Paused},
		{change: goal.Change{Verb: goal.Finish}, phase: goal.Complete},
		{change: goal.Change{Verb: goal.Resume}, code: goal.InvalidTransition},
	} {
		before := r.view()
		if err := r.try(step.change); step.code != "" {
			require.ErrorIs(t, err, step.code, "step %d", i)
			require.Equal(t, before, r.view(), "a refusal changes nothing")
		} else {
			require.NoError(t, err, "step %d", i)
			require.Equal(t, step.phase, r.view().Phase)
			require.Equal(t, step.phase == goal.Active, r.view().Armed)
			require.Equal(t, step.phase == goal.Blocked, r.view().BlockedReason != nil)
		}
	}
	assert.Equal(t, 6, r.view().Revision)
	assert.Equal(t, 256, r.view().MaxGoalRounds)
	_, err := r.goals.Change(r.agent, goal.Change{Verb: goal.Clear, Ref: goal.Ref{ID: r.view().ID, Revision: 5}})
	require.ErrorIs(t, err, goal.StaleRevision)
	require.NoError(t, r.try(goal.Change{Verb: goal.Clear}))
	assert.Nil(t, r.view())
	assert.Empty(t, r.Model.Requests(), "without a driver nothing continues")
}

func TestReplayIsStrict(t *testing.T) {
	const created = `{"kind":"goal/change","version":1,"operation":"create","goal":{"id":"g","revision":1,"objective":"a","phase":"active","maxGoalRounds":2},"roundsStarted":0,"createdAt":5,"updatedAt":5}`
	paused := strings.NewReplacer(`"create"`, `"pause"`, `"revision":1`, `"revision":2`, `"active"`, `"paused"`).Replace(created)
	fold := func(records ...string) (err error) {
		var ledger goal.Ledger
		for _, record := range records {
			err = errors.Join(err, ledger.Fold(session.Event{Type: "goal/change", Data: json.RawMessage(record)}))
		}
		return err
	}
	require.NoError(t, fold(created, paused))
	for from, to := range map[string]string{
		`"version":1`: `"version":2`, `"pause"`: `"snooze"`, `"paused"`: `"complete"`, `"revision":2`: `"revision":3`, `"id":"g"`: `"id":"h"`,
		`"objective":"a"`: `"objective":"b"`, `"roundsStarted":0`: `"roundsStarted":1`, `"roundsStarted":0,`: ``, `"createdAt":5`: `"createdAt":4`,
		`"updatedAt":5`: `"updatedAt":4`, `"kind"`: `"extra":1,"kind"`, `"maxGoalRounds":2`: `"maxGoalRounds":2,"blockedReason":{"code":"a","message":"b"}`,
	} {
		assert.ErrorIs(t, fold(created, strings.Replace(paused, from, to, 1)), session.Corrupt, "%s to %s", from, to)
	}
	const cleared = `{"kind":"goal/change","version":1,"operation":"clear","cleared":{"id":"g","revision":2},"clearedAt":5}`
	require.NoError(t, fold(created, cleared))
	require.Error(t, fold(created, cleared, created), "an id is never reused")
	require.Error(t, fold(paused))
}

func TestBadRecordFailsEveryRead(t *testing.T) {
	r := newRig(t, dshtest.Options{}, nil)
	r.create(1)
	require.NoError(t, session.Type[string]("goal/change").Append(r.agent.Session(), "junk"))
	for range 2 {
		_, err := r.goals.Get(r.agent)
		require.ErrorIs(t, err, session.Corrupt)
	}
}

func TestCapRunsExactlyThatManyRounds(t *testing.T) {
	r := newRig(t, dshtest.Options{}, alwaysGoOn)
	r.create(3)
	r.Wait(r.agent)
	assert.Equal(t, []string{"round 1 of ship", "round 2 of ship", "round 3 of ship"}, r.prompts())
	assert.Equal(t, "round-limit", r.view().BlockedReason.Code, "the host holds the cap whatever the driver says")
	_, err := r.command("/goal resume")
	require.ErrorIs(t, err, goal.InvalidTransition)
	for _, line := range []string{"/goal rounds 4", "/goal resume"} {
		_, err = r.command(line)
		require.NoError(t, err)
	}
	r.Wait(r.agent)
	assert.Equal(t, 4, r.view().RoundsStarted)
}

func TestAdmission(t *testing.T) {
	t.Run("a human message goes first and costs no round", func(t *testing.T) {
		r := newRig(t, dshtest.Options{}, alwaysGoOn)
		r.beforeStep(func(*agent.Entry) { assert.NoError(t, r.agent.Followup(dshtest.Human("wait"))) })
		r.create(1)
		r.Wait(r.agent)
		assert.Equal(t, []string{"wait", "round 1 of ship"}, r.prompts())
	})
	t.Run("an edit voids the prompt and keeps injected context", func(t *testing.T) {
		r := newRig(t, dshtest.Options{}, alwaysGoOn)
		require.NoError(t, r.agent.Inject(llm.NewText(llm.Source{Kind: llm.FromPlugin}, "note")))
		r.beforeStep(func(*agent.Entry) { assert.NoError(t, r.try(goal.Change{Verb: goal.Edit, Objective: new("sail")})) })
		r.create(1)
		r.Wait(r.agent)
		assert.Equal(t, []string{"note", "round 1 of sail"}, r.prompts())
	})
	for name, tamper := range map[string]func(*agent.Entry){
		"rejected": func(entry *agent.Entry) { entry.Reject = true },
		"removed":  func(entry *agent.Entry) { entry.Messages = nil },
		"replaced": func(entry *agent.Entry) { entry.Messages[0] = llm.NewText(entry.Messages[0].Source, "other") },
	} {
		t.Run("a prompt that is "+name+" blocks the goal", func(t *testing.T) {
			r := newRig(t, dshtest.Options{}, alwaysGoOn)
			r.beforeStep(tamper)
			r.create(1)
			r.Wait(r.agent)
			assert.Equal(t, "prompt-rejected", r.view().BlockedReason.Code)
			assert.Empty(t, r.prompts())
		})
	}
	t.Run("a pause with a rejection stays a pause", func(t *testing.T) {
		r := newRig(t, dshtest.Options{}, alwaysGoOn)
		r.beforeStep(func(entry *agent.Entry) { entry.Reject = r.try(goal.Change{Verb: goal.Pause}) == nil })
		r.create(1)
		r.Wait(r.agent)
		assert.Equal(t, goal.Paused, r.view().Phase)
	})
	t.Run("a forged prompt is refused", func(t *testing.T) {
		r := newRig(t, dshtest.Options{}, nil)
		r.create(1)
		before := r.view()
		source := llm.Source{Kind: "goal", Extra: map[string]json.RawMessage{"goalId": fmt.Appendf(nil, "%q", before.ID), "revision": []byte("1"), "round": []byte("1")}}
		require.NoError(t, r.agent.Followup(llm.NewText(source, "forged")))
		assert.Equal(t, session.Blocked, r.Wait(r.agent).Kind)
		assert.Equal(t, before, r.view())
	})
}

func TestWhatStopsTheRounds(t *testing.T) {
	for name, reply := range map[string]modeltest.Reply{"a provider error": {Status: 400}, "max-tokens": {Text: "a", Finish: "length"}} {
		t.Run(name+" disarms", func(t *testing.T) {
			r := newRig(t, dshtest.Options{Model: modeltest.Steps(reply)}, alwaysGoOn)
			r.create(9)
			r.Wait(r.agent)
			assert.Equal(t, []any{goal.Active, false, 1}, []any{r.view().Phase, r.view().Armed, r.view().RoundsStarted})
		})
	}
	hang := dshtest.Options{Model: modeltest.Steps(modeltest.Reply{Hang: true})}
	requested := func(r *rig) { dshtest.Eventually(t, func() bool { return len(r.Model.Requests()) > 0 }, "a request") }
	t.Run("cancelling a round pauses", func(t *testing.T) {
		r := newRig(t, hang, alwaysGoOn)
		r.create(9)
		requested(r)
		r.agent.Cancel(session.Cause{Kind: agent.ByUser}, false)
		r.Wait(r.agent)
		assert.Equal(t, goal.Paused, r.view().Phase)
	})
	t.Run("cancelling other work only disarms", func(t *testing.T) {
		r := newRig(t, hang, alwaysGoOn)
		require.NoError(t, r.agent.Followup(dshtest.Human("hello")))
		r.create(9)
		r.agent.Cancel(session.Cause{Kind: agent.ByUser}, false)
		r.Wait(r.agent)
		assert.Equal(t, []any{goal.Active, false}, []any{r.view().Phase, r.view().Armed})
	})
	t.Run("unloading the driver cancels the round and changes no phase", func(t *testing.T) {
		r := newRig(t, hang, alwaysGoOn)
		r.create(9)
		requested(r)
		require.NoError(t, r.Repatch("- {id: driver, disabled: true}"))
		require.NoError(t, r.Repatch(""))
		assert.Equal(t, session.Aborted, r.Wait(r.agent).Kind)
		assert.Equal(t, []any{goal.Active, false, 1}, []any{r.view().Phase, r.view().Armed, r.view().RoundsStarted})
	})
	t.Run("a failing driver disarms", func(t *testing.T) {
		r := newRig(t, dshtest.Options{}, func(context.Context, wire.GoalQuestion) (wire.GoalDecision, error) { panic("boom") })
		r.create(9)
		r.Wait(r.agent)
		assert.False(t, r.view().Armed)
		dshtest.Eventually(t, func() bool { return strings.Contains(r.Logs(), "boom") }, "the cause is logged")
	})
}

func TestRoundsWaitForChildren(t *testing.T) {
	var waits atomic.Int32
	r := newRig(t, dshtest.Options{}, func(ctx context.Context, q wire.GoalQuestion) (wire.GoalDecision, error) {
		waits.Add(int32(q.Children))
		return alwaysGoOn(ctx, q)
	})
	addChildren := func(n int) {
		r.agent.Session().Mutate(func(tx *session.Tx) { r.agent.AddOutstanding(tx, agent.ChildWork, n) })
	}
	addChildren(1)
	r.create(1)
	dshtest.Eventually(t, func() bool { return waits.Load() > 0 }, "the driver is told of the child")
	assert.Empty(t, r.prompts())
	addChildren(-1)
	r.Wait(r.agent)
	assert.Equal(t, 1, r.view().RoundsStarted)
}

func TestRestartAndForkLeaveItDisarmed(t *testing.T) {
	r := newRig(t, dshtest.Options{Model: modeltest.Steps(modeltest.Reply{Hang: true})}, alwaysGoOn)
	r.create(2)
	dshtest.Eventually(t, func() bool { return len(r.Model.Requests()) > 0 }, "the first round")
	id := r.agent.ID()
	r.Close()

	r = newRig(t, dshtest.Options{Home: r.Home}, alwaysGoOn)
	resumed := r.Resume(id)
	for _, r.agent = range []*agent.Agent{r.Start(agent.Spec{Seed: resumed.Session().Events()}), resumed} {
		before := len(r.Model.Requests())
		status, err := r.command("/goal")
		require.NoError(t, err)
		assert.Contains(t, status, "active, disarmed: nothing runs until you resume it")
		assert.Contains(t, status, "Rounds: 1/2")
		r.Wait(r.agent)
		require.Len(t, r.Model.Requests(), before)
		_, err = r.command("/goal RESUME")
		require.NoError(t, err)
		r.Wait(r.agent)
		assert.Equal(t, 2, r.view().RoundsStarted)
	}
}

func TestCommand(t *testing.T) {
	r := newRig(t, dshtest.Options{}, nil)
	for _, step := range []struct {
		line, want string
		fails      bool
	}{
		{"/goal", "no goal", false}, {"/goal pause", "no goal", true}, {"/goal clear", "no goal to clear", false},
		{"/goal pause after the tests", "Goal: pause after the tests", false}, {"/goal other", "/goal edit", true}, {"/goal edit", "OBJECTIVE", true},
		{"/goal Edit  发布", "Goal: 发布", false}, {"/goal pause", "paused", false}, {"/goal pause", "paused", false},
		{"/goal rounds 0", "/goal shows", true}, {"/goal clear", "cleared", false},
	} {
		output, err := r.command(step.line)
		require.Equal(t, step.fails, err != nil, step.line)
		assert.Contains(t, fmt.Sprint(output, err), step.want, step.line)
	}
}

func TestToolAuthority(t *testing.T) {
	var r *rig
	update := func(action string, more ...any) modeltest.Reply {
		args := map[string]any{"goal_id": r.view().ID, "revision": r.view().Revision, "action": action}
		if len(more) > 0 {
			args[more[0].(string)] = more[1]
		}
		return modeltest.Use("update_goal", args)
	}
	r = newRig(t, dshtest.Options{Model: func(request *modeltest.Request) modeltest.Reply {
		switch request.Step() {
		case 0:
			return update("pause")
		case 1:
			return update("complete", "objective", "x")
		case 2, 5:
			return update("blocked", "blocked_reason", "no network")
		}
		return modeltest.Say("ok")
	}}, alwaysGoOn)
	r.create(9)
	r.Wait(r.agent)
	var codes []fault.Code
	for _, result := range dshtest.Logged(t, r.agent.Session(), session.ToolResult) {
		if result.Error != nil {
			codes = append(codes, result.Error.Code)
		}
	}
	assert.Equal(t, []fault.Code{goaltool.AuthorityRequired, goaltool.InvalidUpdate, goaltool.BlockThreshold}, codes)
	assert.Equal(t, &wire.Blocker{Code: "model-reported", Message: "no network"}, r.view().BlockedReason)
	assert.Equal(t, 3, r.view().RoundsStarted)
	assert.Contains(t, r.prompts()[3], "<goal_blocked>")

	require.ErrorIs(t, r.Call(nil, "get_goal", "").Err, goaltool.AgentRequired)
	require.ErrorIs(t, r.Call(r.agent, "get_goal", "").Err, goaltool.DriverRequired)
}

func TestSubagentHasNoHumanAuthority(t *testing.T) {
	r := newRig(t, dshtest.Options{Model: modeltest.Steps(modeltest.Use("create_goal", `{"objective": "x"}`), modeltest.Say("ok"))}, nil)
	child := r.Start(agent.Spec{Owner: r.agent})
	r.Ask(child, "make a goal")
	assert.Equal(t, goaltool.AuthorityRequired, dshtest.Logged(t, child.Session(), session.ToolResult)[0].Error.Code)
}
