package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

// This file sets up what the soak and the random kills mix in: a repository for worktrees,
// a script plugin, and a guest that provides a model.

var seed = flag.Uint64("seed", 1, "chooses where the random kills fall")

func seeded() *rand.Rand { return rand.New(rand.NewPCG(*seed, 2)) }

const (
	echoExample = "plugins-src/examples/echo-provider"
	echoRow     = "- {id: echo-provider, grants: [models:echo], config: {prefix: 'echoed '}}\n"
)

func shell(command string) modeltest.Reply {
	return modeltest.Use("bash", map[string]string{"command": command, "description": "Run"})
}

// scriptPlugin has the tool scripted, which runs the given statements.
func scriptPlugin(body string) string {
	return fmt.Sprintf(`import { defineTool } from '@deepseek-ai/dsh-tools'
		export const inject = ['tools']
		export function apply(ctx: any) {
			ctx.tools.register(defineTool({
				name: 'scripted', description: 'Runs a script.', parameters: {},
				output: { schema: { type: 'string' }, render: (_: unknown, text: string) => [{ type: 'text', text }] },
				async execute() { %s },
			}))
		}`, body)
}

// mixIn makes the workspace a repository, and installs both plugins. The guest needs [echoRow].
func mixIn(t *testing.T, w *dshtest.World) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("install git")
	}
	inWorkspace(t, w, `git init -q; seq 100 > lines; git add lines; git -c user.name=t -c user.email=t@t commit -qm one`)
	t.Cleanup(func() { // A killed dsh leaves its worktrees for the next, and they are not in the test's directory.
		pools, _ := os.ReadDir(filepath.Join(w.Home, "worktrees"))
		for _, pool := range pools {
			assert.NoError(t, os.RemoveAll(fmt.Sprintf("/var/tmp/dsh-worktrees-%d/%s", os.Getuid(), pool.Name())))
		}
	})
	dshtest.WriteFile(t, filepath.Join(w.Home, "plugins", "scripted.ts"), scriptPlugin(`return 'from the script'`))
	dshtest.WriteFile(t, filepath.Join(w.Home, "plugins", "echo-provider.wasm"), dshtest.Guest(t, echoExample))
}

func inWorkspace(t *testing.T, w *dshtest.World, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = w.Cwd, w.Env
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return strings.TrimSpace(string(output))
}

// worktreesLeft lists the worktrees of a world that are in use or were not removed.
func worktreesLeft(w *dshtest.World) []string {
	leases, _ := filepath.Glob(filepath.Join(w.Home, "worktrees", "*", "leases", "*"))
	return leases
}
