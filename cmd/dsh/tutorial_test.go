package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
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
	page, err := os.ReadFile(filepath.Join(dshtest.Root(t), "docs", name))
	require.NoError(t, err)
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

	blocks := regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$").FindAllStringSubmatch(string(page), -1)
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		switch block[1] {
		case "console":
			for _, step := range strings.Split("\n"+block[2], "\n$ ")[1:] {
				command, shown, _ := strings.Cut(step, "\n")
				reader.run(command, shown)
			}
		case "diff":
			reader.edit(block[2])
		default:
			t.Fatalf("this block is not tested:\n%s", block[0])
		}
	}
	require.NoError(t, reader.dev.Process.Signal(syscall.SIGINT))
	require.Equal(t, 130, reader.dev.Exit())
	require.NotContains(t, reader.Run("tool", "list").Output(), "greet")
}

func (r *tutorialReader) run(command, shown string) {
	var p *dshtest.Process
	if strings.HasPrefix(command, "dsh plugin dev") {
		r.dev = r.Start(strings.Fields(command)[1:]...)
		r.awaitDelivery(1)
		p = r.dev
	} else {
		cmd := exec.Command("sh", "-c", "exec 2>&1; "+command)
		cmd.Dir, cmd.Env = r.Cwd, r.Env
		p = r.Launch(cmd)
		require.NoError(r.t, p.Wait(), "%s\n%s", command, p.Output()) // with no time limit, since Go's cache may be cold
	}
	for line := range strings.Lines(shown) {
		pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSuffix(line, "\n")), "…", ".*")
		require.Regexp(r.t, "(?m)^"+pattern+"$", p.Output(), command)
	}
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
