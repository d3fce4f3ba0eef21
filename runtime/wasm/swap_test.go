package wasm_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/wasm"
	"github.com/dsh-go/dsh/runtime/wasm/internal/engine"
	"github.com/dsh-go/dsh/runtime/wasm/wasmtest"
)

func TestACallInFlightFinishesOnTheOldVersion(t *testing.T) {
	entered, release, answered := make(chan struct{}), make(chan struct{}), make(chan string)
	r := newRig(t, sharedCache(t), wasm.Policy{}, method("hold", wasm.Access{}, func(context.Context) error {
		close(entered)
		<-release
		return nil
	})).with(probe(t))
	go func() {
		answer, err := r.call(`{"do":"call","text":"hold"}`)
		assert.NoError(t, err)
		answered <- answer
	}()
	<-entered
	r.with(tiny("v2").Bytes()).expect("v2", "{}")
	close(release)
	assert.Equal(t, "v1", <-answered)
}

func TestEachCallDuringSwapsSeesOneVersion(t *testing.T) {
	t.Parallel()
	const swaps, callers, callsPerSwap = 100, 4, 100
	r := newRig(t, t.TempDir(), wasm.Policy{}).with(tiny(0).Bytes())
	var swapped atomic.Int64
	var calls sync.WaitGroup
	turns := make(chan struct{}, callsPerSwap)
	for range callers {
		calls.Go(func() {
			for range turns {
				oldest := swapped.Load()
				answer, err := r.call("{}")
				seen, _ := strconv.ParseInt(answer, 10, 64)
				if err != nil || seen < oldest || seen > swapped.Load()+1 {
					t.Errorf("a call that began after swap %d gave %q, %v", oldest, answer, err)
				}
			}
		})
	}
	for version := 1; version <= swaps; version++ {
		for range callsPerSwap {
			turns <- struct{}{}
		}
		assert.NoError(t, r.load(tiny(version).Bytes(), version%20 != 0))
		swapped.Add(1)
	}
	close(turns)
	calls.Wait()
}

func TestRowsWithTheSameBytesAreIndependent(t *testing.T) {
	cache, a, b := t.TempDir(), tiny("a").Bytes(), tiny("b").Bytes()
	first := newRig(t, cache, wasm.Policy{}).with(a)
	firstTool := *first.tool.Load()
	second := new(wasm.Guest)
	version, err := first.prepare(false)
	require.NoError(t, err)
	require.NoError(t, second.Apply(first.root, version))
	var calls sync.WaitGroup
	calls.Go(func() { _, _ = first.call("{}") })
	first.tool.Store(&firstTool)
	first.expect("a", "{}")
	calls.Wait()
	version.Discard()
	first.expect("a", "{}")
	for _, answer := range []string{"a", "b", "a"} {
		first.with(map[string][]byte{"a": a, "b": b}[answer]).expect(answer, "{}")
	}
}

// embedded is a module that says when its bytes are needed.
func embedded(module []byte, onRead func()) *wasm.Module {
	read := func() ([]byte, error) { onRead(); return module, nil }
	return wasm.Embedded("guest", wasm.Hash(module), read, map[string]json.RawMessage{"{}": []byte(oneTool)})
}

// mount adds a row to the rig.
func (r *rig) mount(module *wasm.Module) {
	version, err := r.Prepare(module, nil, r.policy, false)
	require.NoError(r.t, err)
	require.NoError(r.t, new(wasm.Guest).Apply(r.root, version))
}

func TestAnIdleAdaptedModuleKeepsItsMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		starts, r := 0, newRig(t, os.DevNull, wasm.Policy{})
		r.WithAdapter(func(json.RawMessage, []string) wasm.Adapted {
			starts++
			return wasm.Adapted{Serve: func(int, []byte, wasm.Export) ([]byte, error) { return []byte(`{"value":"a"}`), nil }}
		})
		r.mount(embedded([]byte("\x00asm\x01\x00\x00\x00"), func() {}))
		r.expect("a", "{}")
		starts = 0
		time.Sleep(time.Hour)
		r.expect("a", "{}")
		assert.Zero(t, starts)
	})
}

func TestAnIdleEmbeddedModuleIsUnloaded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var loads atomic.Int64
		r := newRig(t, os.DevNull, wasm.Policy{}) // with no cache, each load reads the module
		r.mount(embedded(tiny("a").Bytes(), func() { loads.Add(1) }))
		r.expect("a", "{}")
		time.Sleep(time.Second) // It moves to compiled code.
		loads.Store(0)
		for _, pause := range []time.Duration{50 * time.Second, 50 * time.Second, 70 * time.Second} {
			r.expect("a", "{}")
			assert.Zero(t, loads.Load())
			time.Sleep(pause)
		}
		r.expect("a", "{}")
		assert.EqualValues(t, 1, loads.Load())
		for range 20 { // each call races with the unloading
			time.Sleep(time.Minute)
			r.expect("a", "{}")
		}
	})
}

func TestEarlierBuildsOfAnEmbeddedModuleLeaveTheCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := t.TempDir()
		r := newRig(t, cache, wasm.Policy{})
		for n := range 14 {
			r.mount(embedded(tiny(n).Bytes(), func() {}))
			r.expect(strconv.Itoa(n), "{}")
			time.Sleep(time.Second) // It is compiled.
		}
		stored, err := os.ReadDir(cache)
		require.NoError(t, err)
		assert.Len(t, stored, 12)
	})
}

func TestAFreshDropMovesToCompiledCode(t *testing.T) {
	cache, module := t.TempDir(), tiny("same").Bytes()
	r := newRig(t, cache, wasm.Policy{})
	require.NoError(t, r.load(module, true))
	dshtest.Eventually(t, func() bool {
		answer, err := r.call("{}")
		assert.NoError(t, err)
		assert.Equal(t, "same", answer)
		return engine.Compiled(filepath.Join(cache, wasm.Hash(module)))
	}, "it compiles in the background")
	r.expect("same", "{}")
}

type usage struct{ goroutines, descriptors, mappings, heapKB int }

func measure() usage {
	for range 3 { // native code is unmapped by finalizers
		runtime.GC()
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	descriptors, _ := os.ReadDir("/dev/fd")
	mappings, _ := os.ReadFile("/proc/self/maps")
	return usage{runtime.NumGoroutine(), len(descriptors), strings.Count(string(mappings), "\n"), int(stats.HeapAlloc >> 10)}
}

func TestCallsLeaveNothingBehind(t *testing.T) {
	r := newRig(t, t.TempDir(), wasm.Policy{}).with(tiny("a").Bytes())
	r.expect("a", "{}")
	before := measure()
	var callers sync.WaitGroup
	for range 50 {
		callers.Go(func() {
			for range 1000 {
				if _, err := r.call("{}"); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	callers.Wait()
	requireLevel(t, before)
}

func requireLevel(t *testing.T, before usage) {
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		after := measure()
		assert.LessOrEqual(t, after.goroutines, before.goroutines+3)
		assert.LessOrEqual(t, after.descriptors, before.descriptors+2)
		assert.LessOrEqual(t, after.mappings, before.mappings+60)
		assert.LessOrEqual(t, after.heapKB, before.heapKB+1000)
	}, dshtest.Timeout/4, 50*time.Millisecond)
}

func TestReloadsLeaveNothingBehind(t *testing.T) {
	cache := t.TempDir()
	r := newRig(t, cache, wasm.Policy{})
	reload := func(n int) {
		require.NoError(t, r.load(tiny(n).Bytes(), n%20 != 0))
		bad := []wasmtest.Guest{{Import: "absent"}, {Start: wasmtest.Trap}, {Manifest: `{"abi":99}`}, {Manifest: `{"abi":1,"error":"no"}`}, {}}[n%5]
		bad.Reply = strconv.Itoa(n)
		require.Error(t, r.load(bad.Bytes(), true))
		r.expect(strconv.Itoa(n), "{}")
	}
	for n := range 20 {
		reload(n)
	}
	before := measure()
	for n := range 200 {
		reload(20 + n)
	}
	requireLevel(t, before)
	stored, err := os.ReadDir(cache)
	require.NoError(t, err)
	assert.Less(t, len(stored), 20)
}

func TestSmallModulesDoNotPushALargeOneOutOfTheCache(t *testing.T) {
	cache := t.TempDir()
	large := append(append(tiny("large").Bytes(), 0, 0x80, 0x80, 0x40), make([]byte, 1<<20)...) // a custom section of 1 MiB
	r := newRig(t, cache, wasm.Policy{}).with(large)
	for n := range 16 {
		r.with(tiny(n).Bytes())
	}
	assert.DirExists(t, filepath.Join(cache, wasm.Hash(large)))
	assert.NoDirExists(t, filepath.Join(cache, wasm.Hash(tiny(0).Bytes())))
}
