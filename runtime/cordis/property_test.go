package cordis

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const population = 10

// member is a plugin that provides the service with its own number, directly or
// through a child, unless it fails. Dependencies may form cycles.
type member struct {
	needs         []int
	fails, nested bool
}

type world struct {
	t       *testing.T
	root    *Context
	members [population]member
	mounted [population]*Instance
	running [population]atomic.Int32
	entries Registry[int]
}

const ping Emit[int] = "ping"

func keyOf(n int) Key[*atomic.Bool] { return Key[*atomic.Bool](fmt.Sprint("service ", n)) }

func dawdle() {
	for range rand.IntN(4) {
		runtime.Gosched()
	}
}

func (w *world) plugin(n int) Plugin {
	m := w.members[n]
	var inject []string
	for _, need := range m.needs {
		inject = append(inject, keyOf(need).String())
	}
	dependenciesAlive := func(c *Context) {
		dawdle()
		for _, need := range m.needs {
			assert.True(w.t, keyOf(need).Use(c).Load(), "property 3: %d runs without %d", n, need)
		}
	}
	provide := func(c *Context) error {
		alive := new(atomic.Bool)
		alive.Store(true)
		return errors.Join(keyOf(n).Provide(c, alive), c.Defer("die", func() error { alive.Store(false); return nil }))
	}
	return Plugin{Name: fmt.Sprint(n), Inject: inject, Apply: func(c *Context) error {
		assert.EqualValues(w.t, 1, w.running[n].Add(1), "two activations of %d", n)
		err := c.Defer("end", func() error { dependenciesAlive(c); w.running[n].Add(-1); return nil })
		dependenciesAlive(c)
		err = errors.Join(err, w.entries.Add(c, "entry", fmt.Sprint(n), n), ping.On(c, func(int) error { return nil }))
		if m.nested {
			_, mountErr := c.Mount(Plugin{Apply: provide})
			err = errors.Join(err, mountErr)
		} else {
			err = errors.Join(err, provide(c))
		}
		if assert.NoError(w.t, err); m.fails {
			return errors.New("fails")
		}
		return nil
	}}
}

// operate restarts a member, or else mounts or disposes it.
func (w *world) operate(n int, restart bool) {
	switch in := w.mounted[n]; {
	case in == nil && !restart:
		w.mounted[n], _ = w.root.Mount(w.plugin(n))
	case in != nil && restart:
		in.Restart()
	case in != nil:
		in.Dispose()
		w.mounted[n] = nil
	}
	ping.Notify(w.root, n)
	w.checkWellFormed()
}

func (w *world) checkWellFormed() {
	t := w.root.tree()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, found := range t.slots.Range {
		s := found.(*slot)
		visible := s.visible.Load()
		if visible != nil {
			assert.Same(w.t, s.holder, visible, "property 1: only the holder is visible")
			assert.Equal(w.t, Active, visible.run.instance.state, "property 1: only an active provider is visible")
		}
		for in := range s.watchers {
			if in.run != nil && !in.run.stale {
				assert.Contains(w.t, in.run.injected, visible, "property 1: a consumer has the visible provider")
			}
		}
	}
}

// expected works out the state at rest from what is mounted alone.
func (w *world) expected() (states [population]State, entries []int) {
	for range population {
		for n, m := range w.members {
			switch {
			case w.mounted[n] == nil:
			case slices.ContainsFunc(m.needs, func(need int) bool { return states[need] != Active }):
				states[n] = Pending
			case m.fails:
				states[n] = Failed
			case states[n] != Active:
				states[n], entries = Active, append(entries, n)
			}
		}
	}
	return states, entries
}

// TestProperties checks, for random plugins and operations under random schedules:
//  1. the registry is well formed after every operation;
//  2. after an unload the state is that of never having loaded;
//  3. no plugin runs before its dependencies, or outlives them;
//  4. every sequence comes to rest, since synctest fails a bubble that deadlocks or leaks;
//  5. the state at rest does not depend on the schedule.
func TestProperties(t *testing.T) {
	for seed := range uint64(150) {
		var first [population]State
		for _, lanes := range []int{1, 3, population} {
			synctest.Test(t, func(t *testing.T) {
				states := playOut(t, seed, lanes)
				if lanes == 1 {
					first = states
				}
				require.Equal(t, first, states, "property 5, seed %d", seed)
			})
		}
	}
}

// playOut spreads one seed's operations over goroutines, keeping each member's own in order.
func playOut(t *testing.T, seed uint64, lanes int) (states [population]State) {
	random := rand.New(rand.NewPCG(seed, 0))
	w := &world{t: t, root: New(nil)}
	for n := range w.members {
		w.members[n] = member{fails: random.IntN(10) == 0, nested: random.IntN(3) == 0}
		for range random.IntN(3) {
			w.members[n].needs = append(w.members[n].needs, random.IntN(min(n+2, population)))
		}
	}
	work := make([][]func(), lanes)
	for range 60 {
		n, restart := random.IntN(population), random.IntN(2) == 0
		work[n%lanes] = append(work[n%lanes], func() { w.operate(n, restart) })
	}
	var operating sync.WaitGroup
	for _, lane := range work {
		operating.Go(func() {
			for _, operation := range lane {
				operation()
				dawdle()
			}
		})
	}
	operating.Wait()
	w.root.Settle()

	for n, in := range w.mounted {
		if in != nil {
			states[n] = in.Status().State
		}
	}
	wantStates, wantEntries := w.expected()
	require.Equal(t, wantStates, states, "seed %d", seed)
	require.ElementsMatch(t, wantEntries, w.entries.View(nil), "property 2, seed %d", seed)

	w.root.Instance().Dispose()
	assert.Empty(t, w.entries.View(nil), "property 2")
	assert.False(t, ping.Heard(w.root), "property 2")
	for _, found := range w.root.tree().slots.Range {
		assert.Nil(t, found.(*slot).holder, "property 2")
		assert.Empty(t, found.(*slot).watchers, "property 2")
	}
	return states
}
