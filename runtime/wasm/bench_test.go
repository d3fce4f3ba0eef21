package wasm_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// BenchmarkCall echoes a text through a Go guest's typed tool.
func BenchmarkCall(b *testing.B) {
	source, err := os.ReadFile("instance.go")
	require.NoError(b, err)
	for _, kind := range []struct{ name, sample string }{
		{"plain", "x"}, {"code", string(source)}, {"Chinese", "插件在运行时可以替换，调用不会中断。\n"},
	} {
		for _, size := range []int{100, 10_000, 100_000, 1_000_000} {
			text := strings.ToValidUTF8(strings.Repeat(kind.sample, size/len(kind.sample)+1)[:size], "")
			b.Run(fmt.Sprint(kind.name, "/", size, "B"), func(b *testing.B) {
				r := newRig(b, sharedCache(b), wasm.Policy{}).with(probe(b))
				args := `{"text":` + string(jsonx.Must(text)) + `}`
				r.expect("v1"+text, args)
				b.SetBytes(int64(size))
				defer reportCPU(b)()
				for b.Loop() {
					if _, err := r.call(args); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

// BenchmarkFirstCall is what a run pays for a Go guest that an earlier run compiled.
func BenchmarkFirstCall(b *testing.B) {
	r := newRig(b, sharedCache(b), wasm.Policy{}).with(probe(b))
	r.expect("v1", "{}")
	module, err := r.Open(r.path)
	require.NoError(b, err)
	defer reportCPU(b)()
	for b.Loop() {
		version, err := r.Prepare(module, nil, r.policy, false)
		require.NoError(b, err)
		require.NoError(b, r.guest.Swap(version))
		r.expect("v1", "{}")
	}
}

// reportCPU adds the process's CPU time, which a busy machine inflates less than wall time.
func reportCPU(b *testing.B) (stop func()) {
	used := func() int64 {
		var usage syscall.Rusage
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	b.ReportAllocs()
	start := used()
	return func() { b.ReportMetric(float64(used()-start)/float64(b.N), "cpu-ns/op") }
}

// BenchmarkFreshDrop is the host's share of a reload, for a Go guest that it has never seen.
func BenchmarkFreshDrop(b *testing.B) {
	r, module := newRig(b, b.TempDir(), wasm.Policy{}), probe(b)
	defer reportCPU(b)()
	for b.Loop() {
		module = append(module, 0, 1, 0) // an empty custom section changes the hash
		require.NoError(b, r.load(module, true))
		r.expect("v1", "{}")
	}
}
