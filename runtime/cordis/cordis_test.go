package cordis_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/runtime/cordis"
)

const number cordis.Key[int] = "number"

func mount(t *testing.T, c *cordis.Context, apply func(*cordis.Context) error, inject ...string) *cordis.Instance {
	in, err := c.Mount(cordis.Plugin{Name: "p", Inject: inject, Apply: apply})
	require.NoError(t, err)
	return in
}

func provider(n int) func(*cordis.Context) error {
	return func(c *cordis.Context) error { return number.Provide(c, n) }
}

func TestTeardownOrder(t *testing.T) {
	var logs bytes.Buffer
	var undone []string
	root := cordis.New(slog.New(slog.NewTextHandler(&logs, nil)))
	note := func(c *cordis.Context, name string) error {
		return c.Defer(name, func() error { undone = append(undone, name); return nil })
	}
	in := mount(t, root, func(c *cordis.Context) error {
		first := errors.Join(number.Provide(c, 1), note(c, "first"), c.Defer("bad", func() error { panic("boom") }))
		_, err := c.Effect("group", func(c *cordis.Context) error { return errors.Join(note(c, "a"), note(c, "b")) })
		return errors.Join(first, err, c.Defer("late", func() error { assert.ErrorIs(t, note(c, "refused"), cordis.ErrInactive); return nil }))
	})
	mount(t, root, func(c *cordis.Context) error {
		return c.Defer("consumer", func() error {
			_, visible := number.Get(c)
			assert.False(t, visible, "the key goes first")
			assert.Equal(t, 1, number.Use(c), "but a consumer keeps its value")
			undone = append(undone, "consumer")
			return nil
		})
	}, "number")
	root.Settle()
	assert.Equal(t, cordis.EffectInfo{Label: "group", Children: []cordis.EffectInfo{{Label: "a"}, {Label: "b"}}}, in.Effects()[3])
	in.Dispose()
	assert.Equal(t, []string{"consumer", "refused", "b", "a", "first"}, undone)
	assert.Contains(t, logs.String(), "boom")
}

func TestFailureIsUndoneAndRetriedOnlyOnChange(t *testing.T) {
	root, fail := cordis.New(nil), true
	in := mount(t, root, func(c *cordis.Context) error {
		if err := number.Provide(c, 1); err != nil || !fail {
			return err
		}
		panic("boom")
	})
	require.ErrorContains(t, in.Wait(), "boom")
	assert.Equal(t, cordis.Failed, in.Status().State)
	_, visible := number.Get(root)
	assert.False(t, visible)
	fail = false
	in.Restart()
	require.NoError(t, in.Wait())
	require.ErrorContains(t, mount(t, root, provider(2)).Wait(), `service "number" is already provided by p`)
	require.ErrorContains(t, mount(t, root, func(c *cordis.Context) error { number.Use(c); return nil }).Wait(), "without injecting it")
}

func TestReadinessAndOverwrite(t *testing.T) {
	root, applied := cordis.New(nil), 0
	offering, err := number.Offer(root, 1, false)
	require.NoError(t, err)
	in := mount(t, root, func(*cordis.Context) error { applied++; return nil }, "number")
	require.NoError(t, in.Wait())
	assert.Equal(t, cordis.Status{State: cordis.Pending, Missing: []string{"number"}}, in.Status())
	offering.SetReady(true)
	root.Settle()
	offering.Set(2)
	root.Settle()
	assert.Equal(t, []int{1, 2}, []int{applied, number.Use(root)})
}

func TestProviderReturnsDuringSlowApply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, release := cordis.New(nil), make(chan struct{})
		var story []int
		old := mount(t, root, provider(1))
		mount(t, root, func(c *cordis.Context) error {
			story = append(story, number.Use(c))
			err := c.Defer("undo", func() error { story = append(story, -number.Use(c)); return nil })
			<-release
			return err
		}, "number")
		synctest.Wait()
		old.Stop()
		synctest.Wait()
		mount(t, root, provider(2))
		synctest.Wait()
		close(release)
		root.Settle()
		assert.Equal(t, []int{1, -1, 2}, story)
	})
}

func TestStopFromInside(t *testing.T) {
	root, undone := cordis.New(nil), 0
	stop := func(c *cordis.Context) error { c.Instance().Stop(); return nil }
	for name, apply := range map[string]func(*cordis.Context) error{
		"apply": stop,
		"setup": func(c *cordis.Context) error { _, err := c.Effect("e", stop); return err },
		"observer": func(c *cordis.Context) error {
			return cordis.Transitioned.On(c, func(cordis.Transition) error { return stop(c) })
		},
	} {
		before := undone
		in := mount(t, root, func(c *cordis.Context) error {
			return errors.Join(c.Defer("count", func() error { undone++; return stop(c) }), apply(c))
		})
		require.NoError(t, in.Wait())
		assert.Equal(t, cordis.Disposed, in.Status().State, name)
		assert.Equal(t, before+1, undone, name)
	}
	assert.Empty(t, root.Instance().Effects())
}

func TestUnloadWaitsForSetupCleanupAndWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, release := cordis.New(nil), make(chan struct{})
		var ended sync.WaitGroup
		ended.Add(3)
		slow := func() error { <-release; ended.Done(); return nil } //nolint:unparam // it is an undo function too
		require.NoError(t, root.Go("work", func(ctx context.Context) { <-ctx.Done(); ended.Done() }))
		cleaning, err := root.Effect("cleaning", func(c *cordis.Context) error { return c.Defer("slow", slow) })
		require.NoError(t, err)
		go cleaning.Dispose()
		go func() { _, _ = root.Effect("setting up", func(*cordis.Context) error { return slow() }) }()
		synctest.Wait()
		root.Instance().Stop()
		synctest.Wait()
		assert.Equal(t, cordis.Unloading, root.Instance().Status().State)
		close(release)
		root.Instance().Dispose()
		ended.Wait()
	})
}

func TestEventModes(t *testing.T) {
	root, ctx, failure := cordis.New(nil), t.Context(), errors.New("failure")
	var heard []string

	const emit cordis.Emit[int] = "emit"
	hear := func(name string, err error) func(int) error {
		return func(int) error { heard = append(heard, name); return err }
	}
	require.NoError(t, errors.Join(emit.On(root, hear("a", failure)), emit.On(root, hear("b", nil)), emit.On(root, hear("once", nil), cordis.Prepend, cordis.Once)))
	require.ErrorIs(t, emit.Emit(root, 0), failure)
	emit.Notify(root, 0)
	assert.Equal(t, []string{"once", "a", "a", "b"}, heard)
	require.Error(t, cordis.Bail[int, int]("emit").On(root, nil), "a name has one mode")

	const parallel cordis.Parallel[int] = "parallel"
	meet := make(chan struct{})
	require.NoError(t, errors.Join(
		parallel.On(root, func(context.Context, int) error { <-meet; return failure }),
		parallel.On(root, func(context.Context, int) error { close(meet); panic("boom") })))
	err := parallel.Run(ctx, root, 0)
	require.ErrorIs(t, err, failure)
	require.ErrorContains(t, err, "boom")

	const serial cordis.Serial[int, int] = "serial"
	const bail cordis.Bail[int, int] = "bail"
	for _, answer := range []*int{nil, new(0), new(1)} {
		require.NoError(t, serial.On(root, func(context.Context, int) (*int, error) { return answer, nil }))
		require.NoError(t, bail.On(root, func(int) (*int, error) { return answer, nil }))
	}
	first, serialErr := serial.Run(ctx, root, 0)
	second, bailErr := bail.Run(root, 0)
	require.NoError(t, errors.Join(serialErr, bailErr))
	assert.Equal(t, []int{0, 0}, []int{*first, *second}, "zero is an answer")

	const flow cordis.Waterfall[int, string] = "flow"
	require.NoError(t, flow.On(root, func(ctx context.Context, _ int, next cordis.Next[string]) (string, error) {
		_, err := next(ctx)
		return "saw " + err.Error(), nil
	}))
	result, err := flow.Run(ctx, root, 0, func(context.Context) (string, error) { panic("boom") })
	require.NoError(t, err)
	assert.Equal(t, "saw panic: boom", result)
}

func TestScopedEventsReachAncestorsOnly(t *testing.T) {
	const ping cordis.Emit[*[]string] = "ping"
	root := cordis.New(nil)
	scope := func(c *cordis.Context) *cordis.Context {
		s, err := c.NewScope("s")
		require.NoError(t, err)
		return s.Context()
	}
	parent := scope(root)
	child, sibling := scope(parent), scope(parent)
	listen := func(c *cordis.Context, name string, options ...cordis.Option) {
		require.NoError(t, ping.On(c, func(heard *[]string) error { *heard = append(*heard, name); return nil }, options...))
	}
	listen(child, "child")
	listen(root, "root")
	listen(sibling, "sibling")
	listen(parent, "parent")
	listen(sibling, "global", cordis.Global)
	for c, want := range map[*cordis.Context][]string{child: {"child", "root", "parent", "global"}, root: {"root", "global"}} {
		var heard []string
		ping.Notify(c, &heard)
		assert.Equal(t, want, heard)
	}
}

func TestReplaceLeavesNoGap(t *testing.T) {
	var names cordis.Registry[int]
	root := cordis.New(nil)
	add := func(n int) func(*cordis.Context) error {
		return func(c *cordis.Context) error { return names.Add(c, "name", "x", n) }
	}
	old, err := root.Effect("v1", add(1))
	require.NoError(t, err)
	_, err = root.Effect("clash", add(2))
	require.ErrorContains(t, err, "already registered")
	_, err = root.Replace([]*cordis.Effect{old}, "bad", func(c *cordis.Context) error { return errors.Join(add(2)(c), add(3)(c)) })
	require.Error(t, err)
	assert.Equal(t, []int{1}, names.View(nil))
	_, err = root.Replace([]*cordis.Effect{old}, "v2", add(2))
	require.NoError(t, err)
	assert.Equal(t, []int{2}, names.View(nil))
	old.Dispose()
	old.Dispose()
	assert.Equal(t, []int{2}, names.View(nil), "a stale disposer leaves the later entry")
}

func TestTie(t *testing.T) {
	root := cordis.New(nil)
	owner, _ := root.NewScope("owner")
	first, _ := root.NewScope("first")
	second, _ := root.NewScope("second")
	require.NoError(t, errors.Join(owner.Context().Tie(first), owner.Context().Tie(second)))
	first.Dispose()
	assert.Len(t, root.Instance().Effects()[0].Children, 1, "the tie goes with its scope")
	owner.Dispose()
	assert.Empty(t, root.Instance().Effects())
}

func TestFailAfterApply(t *testing.T) {
	root, broken := cordis.New(nil), errors.New("broken")
	var own *cordis.Context
	undone := 0
	in, err := root.Mount(cordis.Plugin{Apply: func(c *cordis.Context) error {
		own = c
		return c.Defer("count", func() error { undone++; return nil })
	}})
	require.NoError(t, errors.Join(err, in.Wait()))
	first := own
	first.Fail(broken)
	require.ErrorIs(t, in.Wait(), broken)
	assert.Equal(t, []any{cordis.Failed, 1}, []any{in.Status().State, undone})

	in.Restart()
	require.NoError(t, in.Wait())
	first.Fail(broken)
	require.NoError(t, in.Wait(), "an earlier activation cannot fail a later one")
}
