package main

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/wasm/wasmtest"
)

const sumWorkflow = `{"meta":{"name":"sum","description":"Adds"},"script":"return(1+2)"}`

func succeed(b *testing.B, p *dshtest.Process) { require.Equal(b, 0, p.Exit(), p.Errors()) }

// BenchmarkCommand times whole processes, in a home that has been used before.
func BenchmarkCommand(b *testing.B) {
	for _, line := range []string{
		"--version", "completion bash", "doctor --offline", "doctor",
		"config check", "config set tool-ralph maxRounds=9",
		"plugin list", "plugin api", "plugin inspect tiny.wasm",
		"tool list", `tool call read {"file_path":"sum.js"}`, `tool call bash {"command":"true","description":"d"}`, "tool call workflow " + sumWorkflow,
		"session list", "session show one", "session search hello", "session export one", "session fork one", "session verify",
		"workflow list", "workflow run sum.js",
		"--profile headless hello",
	} {
		name, _, _ := strings.Cut(line, " {")
		b.Run(name, func(b *testing.B) {
			w := dshtest.NewWorld(b, nil)
			w.SkipAudit()
			dshtest.WriteFile(b, filepath.Join(w.Cwd, "sum.js"), "export const meta = {name: 'sum', description: 'Adds'}\nreturn 1 + 2")
			dshtest.WriteFile(b, filepath.Join(w.Cwd, "tiny.wasm"), wasmtest.Guest{Manifest: `{"abi":1,"name":"tiny"}`}.Bytes())
			succeed(b, w.Headless("--session-id", "one", "hello"))
			succeed(b, w.Run(strings.Fields(line)...))
			for b.Loop() {
				succeed(b, w.Run(strings.Fields(line)...))
			}
		})
	}
}

// BenchmarkNewHome times a first run, which makes the store and compiles any plugin that it calls.
func BenchmarkNewHome(b *testing.B) {
	for name, args := range map[string][]string{"task": {"--profile", "headless", "hello"}, "workflow": {"tool", "call", "workflow", sumWorkflow}} {
		b.Run(name, func(b *testing.B) {
			w := dshtest.NewWorld(b, nil)
			w.SkipAudit()
			succeed(b, w.Run("--version")) // builds the program
			for b.Loop() {
				home, err := os.MkdirTemp(w.Home, "new")
				require.NoError(b, err)
				cmd := w.Command(args...)
				cmd.Env = append(slices.Clone(cmd.Env), "DSH_HOME="+home)
				succeed(b, w.Launch(cmd))
			}
		})
	}
}

// BenchmarkReloads keeps replacing a Go guest under a running dsh, and reports that
// process's peak memory. Run it with -benchtime 200x.
func BenchmarkReloads(b *testing.B) {
	w, module := dshtest.NewWorld(b, nil), dshtest.Guest(b, "plugins-src/examples/notes")
	w.SkipAudit()
	require.NoError(b, os.Remove(filepath.Join(w.Home, "cache", "wasm"))) // It would crowd out the tests' modules.
	file, draft := filepath.Join(w.Home, "plugins", "notes.wasm"), filepath.Join(w.Home, "draft")
	dshtest.WriteFile(b, file, module)
	p := w.Start("serve")
	dshtest.Eventually(b, func() bool { return strings.Contains(p.Output(), "ready") }, "the start")
	for reloads := 1; b.Loop(); reloads++ {
		module = append(module, 0, 1, 0) // An empty custom section changes the hash.
		dshtest.WriteFile(b, draft, module)
		require.NoError(b, os.Rename(draft, file))
		dshtest.Eventually(b, func() bool { return strings.Count(p.Errors(), "reloaded") >= reloads }, "a reload")
	}
	require.NoError(b, p.Process.Signal(syscall.SIGTERM))
	succeed(b, p)
	if runtime.GOOS == "linux" { // Others count in other units.
		b.ReportMetric(float64(p.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)*1024/1e6, "peak-MB")
	}
}
