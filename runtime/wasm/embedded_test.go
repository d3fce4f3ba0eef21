package wasm_test

import (
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/wasm"
	"github.com/dsh-go/dsh/runtime/wasm/internal/engine"
)

// counted returns a module that counts how often it is read, which only the interpreter and the compiler do.
func counted(reads *atomic.Int64) *wasm.Module {
	return embedded(tiny("shipped").Bytes(), func() { reads.Add(1) })
}

// shortRun makes one call, and ends as soon as it is answered.
func shortRun(t *testing.T, cache string, module *wasm.Module) {
	r := newRig(t, cache, wasm.Policy{})
	version, err := r.WithCompilerProcess().Prepare(module, nil, r.policy, false)
	require.NoError(t, err)
	require.NoError(t, r.guest.Apply(r.root, version))
	r.expect("shipped", "{}")
	r.stop()
}

func TestAShortRunLeavesNativeCodeForTheNext(t *testing.T) {
	var reads atomic.Int64
	cache, module := t.TempDir(), counted(&reads)
	shortRun(t, cache, module)
	dshtest.Eventually(t, func() bool { return engine.Compiled(filepath.Join(cache, module.Hash)) }, "the compiler finishes alone")
	reads.Store(0)
	shortRun(t, cache, module)
	assert.Zero(t, reads.Load())
}

// A file that appears while a home is being removed makes the removal fail.
func TestACompilerThatOutlivesItsRunAddsNoFile(t *testing.T) {
	cache, code := t.TempDir(), tiny("shipped").Bytes()
	list := func() (paths []string) {
		require.NoError(t, filepath.WalkDir(cache, func(path string, _ os.DirEntry, err error) error {
			paths = append(paths, path)
			return err
		}))
		return paths
	}
	(&engine.Compiler{Isolated: true}).Start(cache, func() ([]byte, error) { return code, nil })
	before := list()
	dshtest.Eventually(t, func() bool { return engine.Compiled(cache) }, "the compiler finishes alone")
	assert.Equal(t, before, list())
}

func TestAFirstCallDoesNotNeedTheCompiler(t *testing.T) {
	t.Setenv(childFate, "killed")
	for _, cache := range []string{t.TempDir(), os.DevNull} {
		shortRun(t, cache, counted(new(atomic.Int64)))
	}
}

func TestHostsThatStartTogetherCompileOnce(t *testing.T) {
	var reads atomic.Int64
	var hosts sync.WaitGroup
	cache := t.TempDir()
	for range 8 {
		hosts.Go(func() {
			host := wasm.NewHost(cache).WithCompilerProcess()
			defer host.Close()
			assert.NoError(t, host.Compile(counted(&reads)))
		})
	}
	hosts.Wait()
	assert.EqualValues(t, 1, reads.Load())
}

func TestAGoGuestThatIsLoadedInPiecesWorksWithinItsLimits(t *testing.T) {
	t.Setenv(childFate, "killed") // It stays on the interpreter.
	code := probe(t)
	module := wasm.Embedded("probe", wasm.Hash(code), func() ([]byte, error) { return code, nil }, nil)
	mounted := func(limit time.Duration) *rig {
		r := newRig(t, t.TempDir(), wasm.Policy{MemoryMb: 32, Time: limit})
		r.WithCompilerProcess()
		r.mount(module)
		return r
	}
	r := mounted(time.Minute)                                   // On a busy machine, filling the memory outlasts a short limit.
	r.expect("v1你好\n", `{"do": "nap", "n": 1, "text": "你好\n"}`) // It has no start-up list, so it is all in pieces.
	_, err := r.call(`{"do": "exit"}`)
	assert.ErrorContains(t, err, "last words")

	bare, err := r.Startup(module)
	require.NoError(t, err)
	startup, err := r.Startup(module, []byte(`call 1 0 tools.register {"args":{"text":"a"}}`+"\n"))
	require.NoError(t, err)
	require.Greater(t, len(startup), len(bare), "a call needs more functions than a start")
	module.WithStartup(startup)
	mounted(time.Minute).expect("v1a", `{"text": "a"}`)
	_, err = r.call(`{"do": "eat"}`)
	assert.ErrorIs(t, err, wasm.OutOfMemory)
	_, err = mounted(2 * time.Second).call(`{"do": "loop"}`)
	assert.ErrorIs(t, err, wasm.TimedOut)
}
