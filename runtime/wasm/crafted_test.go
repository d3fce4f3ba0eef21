package wasm_test

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/wasm"
	"github.com/dsh-go/dsh/runtime/wasm/wasmtest"
)

// childFate tells a compiler's process how to go wrong.
const childFate = "TEST_COMPILER_FATE"

func TestMain(m *testing.M) {
	switch os.Getenv(childFate) {
	case "killed":
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	case "never serves":
		syscall.Exit(0)
	case "full disk":
		_ = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 100, Max: 100})
	case "orphaned":
		_ = os.Setenv("DSH_COMPILER_PARENT", "0")
	}
	wasm.NewHost("").WithCompilerProcess() // all that a program has to call
	os.Exit(m.Run())
}

// allocated returns how many MiB this process allocates while work runs.
func allocated(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return (after.TotalAlloc - before.TotalAlloc) >> 20
}

func TestHugeFramesNeverReachTheInterpreter(t *testing.T) {
	r, guest := newRig(t, t.TempDir(), wasm.Policy{}), tiny("deep")
	guest.Locals, guest.Start = 40_000, "\x41\x0a\x10\x07" // ten calls deep
	require.NoError(t, r.load(guest.Bytes(), true))
	r.expect("deep", "{}")

	guest.Start = wasmtest.Overflow // 1.2 GB of frames, if it were interpreted
	assert.Less(t, allocated(func() { require.ErrorContains(t, r.load(guest.Bytes(), true), "stack overflow") }), uint64(400))
}

func TestFunctionReferencesTakeNoMemory(t *testing.T) {
	guest := tiny("done")
	guest.Dispatch = "\x03\x40\xd2\x08\x1a" + "\x20\x00\x42\x01\x7c\x22\x00\x42\x80\x80\xc0\x00\x54\x0d\x00\x0b" + "\x42\x00\x21\x00" // a million of them
	r := newRig(t, t.TempDir(), wasm.Policy{Time: time.Minute}).with(guest.Bytes())
	r.expect("done", "{}")
	assert.Less(t, allocated(func() { r.expect("done", "{}") }), uint64(8))
}

func TestAModuleThatExhaustsTheCompilerCostsOnlyItself(t *testing.T) {
	t.Parallel()
	r := newRig(t, t.TempDir(), wasm.Policy{})
	r.WithCompilerProcess()
	r.with(tiny("good").Bytes()).expect("good", "{}")

	// The compiler remembers every address that it has checked, for every branch.
	guest := tiny("greedy")
	guest.Dispatch = "\x02\x40\x41\x00" + strings.Repeat("\x28\x00\x00", 30_000) + "\x1a" + strings.Repeat("\x20\x00\xa7\x0d\x00", 30_000) + "\x0b"
	require.NoError(t, r.load(guest.Bytes(), true))
	var err error
	dshtest.Eventually(t, func() bool { _, err = r.guest.Notes(); return err != nil }, "the compiler gives up")
	require.ErrorIs(t, err, wasm.Unloadable)
	r.expect("greedy", "{}")
	assert.ErrorContains(t, err, "compiling it takes over")
	r.with(tiny("good").Bytes()).expect("good", "{}")
}

func TestACompilerProcessWorksWithoutACache(t *testing.T) {
	t.Setenv(childFate, "full disk")
	for _, cache := range []string{os.DevNull, t.TempDir()} {
		r := newRig(t, cache, wasm.Policy{})
		r.WithCompilerProcess()
		r.with(tiny("whole").Bytes()).expect("whole", "{}")
	}
}

func TestAFailedCompilerProcessIsNotHeldAgainstTheModule(t *testing.T) {
	r, guest := newRig(t, t.TempDir(), wasm.Policy{}), tiny("fine")
	r.WithCompilerProcess()
	guest.Locals = 5000 // too many for the interpreter, so loading it takes the compiler
	dshtest.WriteFile(t, r.path, guest.Bytes())
	settle(t, r.path)
	for fate, why := range map[string]string{"killed": "signal: killed", "never serves": "must call wasm.ServeIfCompiler", "orphaned": "process failed"} {
		t.Setenv(childFate, fate)
		_, err := r.prepare(false)
		require.ErrorContains(t, err, why)
	}
	t.Setenv(childFate, "")
	_, err := r.prepare(false)
	require.NoError(t, err)
}

func TestAnUnfinishedArchiveIsNotTakenForOneInTheModulesData(t *testing.T) {
	cache := t.TempDir()
	run := func(module []byte, answer string) (path string, archive []byte) {
		r := newRig(t, cache, wasm.Policy{}).with(module)
		r.expect(answer, "{}")
		r.stop()
		found, _ := filepath.Glob(filepath.Join(cache, wasm.Hash(module), "native-*"))
		require.Len(t, found, 1)
		archive, err := os.ReadFile(found[0])
		require.NoError(t, err)
		return found[0], archive
	}
	_, inner := run(tiny("inner").Bytes(), "inner")
	carrier := tiny("outer")
	carrier.Data = string(inner)
	path, outer := run(carrier.Bytes(), "outer")

	at := bytes.Index(outer, inner)
	require.Positive(t, at)
	end := at + len(inner)
	for _, unfinished := range [][]byte{outer[:end], append(outer[:end:end], make([]byte, len(outer)-end)...)} {
		dshtest.WriteFile(t, path, unfinished)
		run(carrier.Bytes(), "outer")
	}
}
