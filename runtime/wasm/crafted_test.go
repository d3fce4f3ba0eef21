package wasm_test

import (
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/internal/dshtest"
	"github.com/dsh-go/dsh/runtime/wasm"
	"github.com/dsh-go/dsh/runtime/wasm/wasmtest"
)

func TestMain(m *testing.M) {
	wasm.ServeIfCompiler()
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
	file := t.TempDir() + "/file"
	dshtest.WriteFile(t, file, "")
	r := newRig(t, file, wasm.Policy{})
	r.WithCompilerProcess()
	r.with(tiny("whole").Bytes()).expect("whole", "{}")
}
