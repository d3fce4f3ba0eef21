package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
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
