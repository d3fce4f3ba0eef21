package engine_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/dshtest"
)

// attempt is one run or resume, as its events showed it.
type attempt struct {
	wire.WorkflowResult
	ran, reused []string // by label
}

// attempt runs a script, or resumes the run with this id. The children in failing fail.
// The run is cut short when child number cutAt starts, unless that is 0.
func (r *rig) attempt(source, id string, cutAt int, failing ...string) (a attempt) {
	r.mu.Lock()
	r.failing = failing
	r.mu.Unlock()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	request := r.request("const step = name => agent('say ' + name, { label: name })\n" + source)
	request.Resume = id
	request.Observe = func(e workflow.Event) {
		switch e.Kind {
		case wire.WorkflowReused:
			a.reused = append(a.reused, e.Label)
		case wire.WorkflowAgentStart:
			a.ran = append(a.ran, e.Label)
			if len(a.ran) == cutAt {
				cancel()
			}
		}
	}
	var err error
	a.WorkflowResult, err = r.engine.Run(ctx, request)
	require.NoError(r, err)
	return a
}

func TestWhatAwaitedARetriedChildRunsAgain(t *testing.T) {
	// In each script, bad fails at first. One child works at a time, so they end in order.
	r := newRig(t, "maxConcurrentAgents: 1")
	for source, want := range map[string]string{
		`for (const name of ['a', 'bad', 'b', 'c']) await step(name)`:                                        "bad b c",
		`await Promise.all(['bad', 'a'].map(step)); await step('check')`:                                     "bad check",
		`await Promise.allSettled(['bad', 'a'].map(step)).then(() => step('check'))`:                         "bad check",
		`await Promise.all(['bad', 'a'].map(async n => { await step(n); await step(n + 2) }))`:               "bad bad2",
		`await pipeline(['bad', 'a'], async n => step(n), async () => 1, (_, n) => step(n + 2))`:             "bad bad2",
		`const early = step('bad'); await step('a'); await step('b'); await early; await step('c')`:          "bad c",
		`const early = (async () => { await step('bad') })(); await step('a'); await early; await step('c')`: "bad c",
		`const early = parallel([() => step('bad')]); await step('a'); await early; await step('c')`:         "bad c",
		`const early = parallel([() => step('bad')])
		 await parallel([async () => { await step('a'); await early; await step('b') }])`: "bad b",
		`const early = pipeline(['bad', 'a'], step)
		 await parallel([async () => { await early; await step('b') }, () => step('c')])`: "bad b",
		`const early = parallel([() => step('bad')])
		 await parallel([() => step('a')]); await step('b'); await early`: "bad",
		`let left = 2
		 await new Promise(done => ['bad', 'a'].forEach(n => step(n).then(() => --left || done())))
		 await step('check')`: "bad check",
		`let open
		 const gate = new Promise(resolve => open = resolve)
		 if (!(gate instanceof Promise) || Promise.resolve(gate) !== gate) throw 'it is no longer a promise'
		 await parallel([async () => { await step('bad'); open() }, async () => { await step('a'); await gate; await step('b') }])`: "bad b",
		`await { then: done => step('bad').then(done) }; await step('check')`: "bad check",
		`let shared
		 const setUp = async () => shared ??= step('bad')
		 await parallel([setUp, async () => { await step('a'); await setUp(); await step('b') }, async () => { await step('c'); await step('d') }])`: "bad b",
		`const jobs = {}, job = async (name, needs) => { await Promise.all(needs.map(n => jobs[n])); await step(name) }
		 await pipeline([['bad'], ['a'], ['b', 'bad', 'a'], ['c'], ['d', 'c']], ([name, ...needs]) => jobs[name] = job(name, needs))`: "bad b",
	} {
		first := r.attempt(source, "", 0, "bad")
		require.Equal(t, wire.Completed, first.StopReason, first.Error)
		assert.ElementsMatch(t, strings.Fields(want), r.attempt(source, first.RunID, 0).ran, source)
		assert.Empty(t, r.attempt(source, first.RunID, 0).ran, source)
	}
}

func TestAResumeThatStopsAfterTheRetriedChildLeavesTheNextStepOutdated(t *testing.T) {
	r := newRig(t, "")
	first := r.attempt(`await step('edit'); await step('check')`, "", 0, "edit")
	r.attempt(`await step('edit'); throw 'crash'`, first.RunID, 0)
	last := r.attempt(`await step('edit'); await step('check')`, first.RunID, 0)
	assert.Equal(t, []string{"check"}, last.ran)
	stored, err := dshtest.Service(r.tree, workflow.RunsKey).Get(first.RunID)
	require.NoError(t, err)
	assert.Equal(t, 2, stored.Stored)
}

// program is a random script, with what each of its steps awaits.
type program struct {
	random *rand.Rand
	bare   bool // whether it may also join promises without parallel and pipeline
	awaits map[string][]string
}

// write returns an expression that follows the steps in before, and all that is done after it.
func (p *program) write(depth int, before []string) (code string, done []string) {
	if depth == 0 || p.random.IntN(6) == 0 {
		name := fmt.Sprint("s", len(p.awaits))
		p.awaits[name] = before
		return fmt.Sprintf("step(%q)", name), append(slices.Clone(before), name)
	}
	kinds := 5
	if p.bare {
		kinds = 7
	}
	switch kind := p.random.IntN(kinds); kind {
	case 0, 1, 2:
		first, between := p.write(depth-1, before)
		second, done := p.write(depth-1, between)
		return fmt.Sprintf([]string{
			"(async () => { await %s; return %s })()",
			"%s.then(() => %s)",
			"pipeline([0], () => %s, async value => value, () => %s)",
		}[kind], first, second), done
	default:
		left, leftDone := p.write(depth-1, before)
		right, rightDone := p.write(depth-1, before)
		return fmt.Sprintf([]string{
			"parallel([() => %s, async () => %s])",
			"pipeline([0, 1], item => item ? %s : %s)",
			"Promise.all([%s, %s])",
			"(async () => { for (const begun of [%s, %s]) await begun })()",
		}[kind-3], left, right), slices.Concat(leftDone, rightDone)
	}
}

// children returns the children whose results the journal has, in the order of their ends.
func (r *rig) children(id string) []workflow.Child {
	run, err := dshtest.Service(r.tree, workflow.RunsKey).Get(id)
	require.NoError(r, err)
	return run.Children
}

func TestAResultIsReusedOnlyIfAllThatItAwaitedIs(t *testing.T) {
	r := newRig(t, "")
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		p := &program{random: random, bare: seed%2 == 1, awaits: map[string][]string{}}
		code, _ := p.write(4, nil)
		source, names := "await "+code, slices.Sorted(maps.Keys(p.awaits))
		about := fmt.Sprintf("seed %d: %s", seed, source)
		someFail := func() []string {
			return slices.DeleteFunc(slices.Clone(names), func(string) bool { return random.IntN(6) > 0 })
		}

		// A result holds from its child's success until a step that it awaited ends again.
		holds := func(id string) map[string]bool {
			good := map[string]bool{}
			for _, child := range r.children(id) {
				good[child.Label] = child.Cause == nil
				for name, awaited := range p.awaits {
					good[name] = good[name] && !slices.Contains(awaited, child.Label)
				}
			}
			return good
		}
		resume := func(id string, cutAt int, failing ...string) attempt {
			good := holds(id)
			reusable := func(name string) bool {
				return good[name] && !slices.ContainsFunc(p.awaits[name], func(n string) bool { return !good[n] })
			}
			a := r.attempt(source, id, cutAt, failing...)
			for _, name := range a.reused {
				require.True(t, reusable(name), "%s was reused; %s", name, about)
				require.Subset(t, a.reused, p.awaits[name], about)
			}
			for _, name := range a.ran {
				require.True(t, p.bare || !reusable(name), "%s ran needlessly; %s", name, about)
			}
			return a
		}

		id := r.attempt(source, "", 0, someFail()...).RunID
		for range 3 {
			resume(id, random.IntN(5), someFail()...)
		}
		require.Equal(t, wire.Completed, resume(id, 0).StopReason, about)
		require.Empty(t, resume(id, 0).ran, about)
	}
}
