package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

// tutorialReader does what a tutorial says.
type tutorialReader struct {
	*dshtest.World
	source string // the file that it edits
	t      *testing.T
	dev    *dshtest.Process
}

func TestTutorial(t *testing.T) { followTutorial(t, "tutorial.md", "main.go") }

func TestTutorialForTypeScript(t *testing.T) { followTutorial(t, "tutorial-typescript.md", "index.ts") }

func followTutorial(t *testing.T, name, source string) {
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	require.NoError(t, err)
	reader := tutorialReader{t: t, source: source, World: dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		if r.Step() == 0 {
			return modeltest.Use("greet", `{"name": "Ada"}`)
		}
		return modeltest.Say(r.LastResult())
	})}
	reader.Env = append(reader.Env, "GOCACHE="+strings.TrimSpace(string(cache)), "GOPROXY=off",
		"PATH="+filepath.Dir(dshtest.Binary(t))+":"+os.Getenv("PATH"))

	for _, block := range codeBlocks(t, name) {
		switch block.language {
		case "console":
			for command, shown := range block.commands() {
				reader.run(command, shown)
			}
		case "diff":
			reader.edit(block.text)
		default:
			t.Fatalf("this block is not tested:\n%s", block.text)
		}
	}
	require.NotContains(t, reader.Run("tool", "list").Output(), "greet")
}

func (r *tutorialReader) run(command, shown string) {
	if strings.HasPrefix(command, "dsh plugin build") { // The page says to stop dev here.
		require.NoError(r.t, r.dev.Process.Signal(syscall.SIGINT))
		require.Equal(r.t, 130, r.dev.Exit())
	}
	if !strings.HasPrefix(command, "dsh plugin dev") {
		requireShown(r.t, runShell(r.t, r.World, command), shown)
		return
	}
	r.dev = r.Start(strings.Fields(command)[1:]...)
	r.awaitDelivery(1)
	requireShown(r.t, r.dev.Output(), shown)
}

func (r *tutorialReader) edit(diff string) {
	file := filepath.Join(r.Cwd, "greet", r.source)
	data, err := os.ReadFile(file)
	require.NoError(r.t, err)
	source := string(data)
	for hunk := range strings.SplitSeq(diff, "@@\n") {
		var before, after strings.Builder
		for line := range strings.Lines(hunk) {
			if line[0] != '+' {
				before.WriteString(line[1:])
			}
			if line[0] != '-' {
				after.WriteString(line[1:])
			}
		}
		require.Contains(r.t, source, before.String())
		source = strings.Replace(source, before.String(), after.String(), 1)
	}
	delivered := strings.Count(r.dev.Output(), "Delivered")
	dshtest.WriteFile(r.t, file, source)
	r.awaitDelivery(delivered + 1)
}

func (r *tutorialReader) awaitDelivery(count int) {
	dshtest.Eventually(r.t, func() bool { return strings.Count(r.dev.Output(), "Delivered") >= count }, "dev delivers a build")
}
