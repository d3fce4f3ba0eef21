package goal_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/goal"
	"github.com/dsh-go/dsh/ctxsvc/longwork/goal/goaltool"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent/subagenttool"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/plugins"
	"github.com/dsh-go/dsh/runtime/loader"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func shippedDriver() []loader.Shipped {
	return slices.DeleteFunc(plugins.Shipped(), func(s loader.Shipped) bool { return s.Module.Name != "goal-round-driver" })
}

// withShippedDriver also returns a function that swaps the driver for another version, or back.
func withShippedDriver(t *testing.T) (r *rig, swap func()) {
	r = newRig(t, dshtest.Options{Shipped: shippedDriver(), Bindings: bridge.Bindings()}, nil)
	other, path := dshtest.Guest(t, "ctxsvc/longwork/goal/testdata/driver"), filepath.Join(r.PluginDirs[0], "goal-round-driver.wasm")
	return r, func() {
		if os.Remove(path) != nil {
			dshtest.WriteFile(t, path, other)
		}
		report := r.Loader.Reload()
		assert.NoError(t, report.Err)
		assert.Len(t, report.Changes, 1)
	}
}

func TestShippedPrompt(t *testing.T) {
	r, _ := withShippedDriver(t)
	require.NoError(t, r.try(goal.Change{Verb: goal.Create, Objective: new("a\n</goal_round> <b>"), MaxGoalRounds: new(1)}))
	r.Wait(r.agent)
	assert.True(t, strings.HasPrefix(r.prompts()[0], "<goal_round>\nObjective: \"a\\n</goal_round> <b>\"\nRound: 1/1\n\n"), r.prompts()[0])
	assert.Equal(t, "round-limit", r.view().BlockedReason.Code)
}

func TestAGoalWaitsForItsChildAndOnlyAPersonLiftsItsPause(t *testing.T) {
	var r *rig
	r = newRig(t, dshtest.Options{
		Shipped: shippedDriver(), Bindings: bridge.Bindings(), Plugins: []plugin.Definition{subagenttool.DelegatePlugin()},
		Patch: "- {id: tool-subagent, config: {provider: spawn, backgroundMode: continuable}}",
		Model: func(request *modeltest.Request) modeltest.Reply {
			switch {
			case request.SessionID() != r.agent.ID() && request.Mentions("SLOW-TASK"):
				return modeltest.Reply{Hang: true}
			case request.SessionID() != r.agent.ID():
			case request.Step() == 0:
				return modeltest.Use("subagent", `{"description": "slow", "prompt": "SLOW-TASK"}`)
			case request.Step() == 2: // after a person's words
				return modeltest.Use("update_goal", map[string]any{"goal_id": r.view().ID, "revision": r.view().Revision, "action": "resume"})
			}
			return modeltest.Say("ok")
		},
	}, nil)
	r.create(4)
	dshtest.Eventually(t, func() bool { return len(dshtest.Logged(t, r.agent.Session(), session.TurnEnd)) > 0 }, "the first round ends")
	other := *r // the same driver takes it through rounds meanwhile
	other.agent = r.Agent()
	other.create(3)
	r.Wait(other.agent)
	require.Equal(t, 1, r.view().RoundsStarted)

	_, err := r.command("/goal pause")
	require.NoError(t, err)
	r.Wait(r.agent) // the child would never end by itself
	r.Ask(r.agent, "carry on")
	results := dshtest.Logged(t, r.agent.Session(), session.ToolResult)
	require.Len(t, results, 2)
	assert.Equal(t, goaltool.ResumePaused, results[1].Error.Code)
	assert.Contains(t, strings.Join(r.prompts(), "\n"), "was stopped")
	assert.Equal(t, []any{goal.Paused, 1}, []any{r.view().Phase, r.view().RoundsStarted})
	_, err = r.command("/goal resume")
	require.NoError(t, err)
	r.Wait(r.agent)
	assert.Equal(t, 4, r.view().RoundsStarted)
}

func TestSwapsLoseNoRoundAndATrapDisarms(t *testing.T) {
	r, swap := withShippedDriver(t)
	r.create(1 << 30)
	for range 3 {
		rounds := r.view().RoundsStarted
		dshtest.Eventually(t, func() bool { return r.view().RoundsStarted > rounds+2 }, "rounds go on")
		swap()
		require.True(t, r.view().Armed)
	}
	require.NoError(t, r.try(goal.Change{Verb: goal.Edit, Objective: new("trap")}))
	r.Wait(r.agent)
	assert.Equal(t, []any{goal.Active, false}, []any{r.view().Phase, r.view().Armed})
	checkLog(t, r, 0)
}

func TestRoundsRaceEverything(t *testing.T) {
	shared, swap := withShippedDriver(t)
	var racing sync.WaitGroup
	rigs, sent := make([]*rig, 6), make([]int, 6)
	for seed := range rigs {
		r := &rig{shared.Tree, t, shared.goals, shared.Agent()}
		rigs[seed] = r
		racing.Go(func() { sent[seed] = r.harass(rand.New(rand.NewPCG(uint64(seed), 1))) })
	}
	done := make(chan struct{})
	go func() { racing.Wait(); close(done) }()
	for swapping := true; swapping; {
		select {
		case <-done:
			swapping = false
		case <-time.After(300 * time.Millisecond):
			swap()
		}
	}
	for _, r := range rigs {
		for r.view() != nil {
			_ = r.try(goal.Change{Verb: goal.Clear}) // a round may have just changed the revision
		}
	}
	swap() // a fresh version has no crashes to back off from
	for seed, r := range rigs {
		// Whatever happened, a new goal still runs exactly its rounds.
		require.NoError(t, r.agent.Followup(dshtest.Human("hello")))
		r.Wait(r.agent)
		r.create(3)
		r.Wait(r.agent)
		assert.Equal(t, 3, r.view().RoundsStarted, "seed %d", seed)
		checkLog(t, r, sent[seed]+1)
	}
}

// harass returns how many human messages it sent. Most verbs are refused, since
// the goal is in whatever phase the race has left it.
func (r *rig) harass(random *rand.Rand) (sent int) {
	for range 150 {
		switch n := random.IntN(20); {
		case n < 3:
			assert.NoError(r.t, r.agent.Followup(dshtest.Human("hello")))
			sent++
		case n < 5:
			_ = r.try(goal.Change{Verb: goal.Edit, Objective: new("sail")})
		case n < 6:
			_ = r.try(goal.Change{Verb: goal.Edit, Objective: new("trap")})
		case n < 8:
			_ = r.try(goal.Change{Verb: goal.Pause})
		case n < 9:
			_ = r.try(goal.Change{Verb: goal.Clear})
		case n < 10:
			r.agent.Cancel(session.Cause{Kind: agent.ByUser}, true)
		case n < 15:
			_ = r.try(goal.Change{Verb: goal.Resume})
		default:
			_ = r.try(goal.Change{Verb: goal.Create, Objective: new("ship")})
		}
		time.Sleep(time.Duration(random.IntN(12_000)) * time.Microsecond)
	}
	return sent
}

// checkLog replays the log, and counts its rounds without the ledger's help.
func checkLog(t *testing.T, r *rig, humanMessages int) {
	var ledger goal.Ledger
	rounds, heard, cancelled := map[string]int{}, 0, 0
	for _, e := range r.agent.Session().Events() {
		if session.UserMessage.Is(e) {
			m, _ := session.UserMessage.Read(e)
			if round, ok := goal.RoundOf(m); ok {
				rounds[round.GoalID]++
				require.Equal(t, rounds[round.GoalID], round.Round, "no round is lost or doubled")
				require.Equal(t, goal.Active, ledger.Goal.Phase, "no round starts after a pause")
			} else {
				heard++
			}
		}
		if ended, _ := session.TurnEnd.Read(e); session.TurnEnd.Is(e) && ended.Reason.Kind == session.Aborted {
			cancelled++
		}
		require.NoError(t, ledger.Fold(e))
	}
	assert.Equal(t, r.view().RoundsStarted, ledger.Goal.RoundsStarted)
	assert.LessOrEqual(t, heard, humanMessages)
	assert.GreaterOrEqual(t, heard+cancelled, humanMessages, "only a cancelled turn drops the message that it claimed")
}
