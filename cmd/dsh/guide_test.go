package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

// brokenProject is a repository whose test fails, with a copy on the machine "build".
const brokenProject = `
	echo 'echo $(($1 - $2))' >sum.sh
	printf 'test:\n\t@sh sum.sh 1 2 | grep -qx 3 && echo ok\n' >Makefile
	git init -q && git add . && git -c user.name=Test -c user.email=test@example.com commit -qm 'Add a sum'
	mkdir ~/src && cp -R . ~/src/app
	echo '- {id: remote, config: {hosts: {build: [env]}}}' >"$DSH_HOME/cordis.patch.yml"`

func guideModel(r *modeltest.Request) modeltest.Reply {
	var steps []modeltest.Reply
	if file := regexp.MustCompile(`Write (\S+\.md), which`).FindStringSubmatch(string(r.Body)); file != nil {
		steps = append(steps, modeltest.Use("write", map[string]any{"file_path": file[1], "content": "It is short."}))
	} else if r.Mentions("make the tests pass") {
		steps = append(steps, modeltest.Use("read", `{"file_path": "sum.sh"}`),
			modeltest.Use("write", map[string]any{"file_path": "sum.sh", "content": "echo $(($1 + $2))\n"}))
	}
	if strings.Contains(strings.Join(r.ToolNames(), " "), "structured_output") {
		steps = append(steps, modeltest.Use("structured_output",
			`{"status": "complete", "summary": "It adds.", "evidence": ["sum.sh"], "nextSteps": [], "blocker": ""}`))
	}
	if r.Step() < len(steps) {
		return steps[r.Step()]
	}
	return modeltest.Say("Done.")
}

// TestGuide does what each page of the guide says, in a new home.
func TestGuide(t *testing.T) {
	for _, program := range []string{"git", "make"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("install %s", program)
		}
	}
	pages, err := filepath.Glob(filepath.Join(dshtest.Root(t), "docs", "guide", "*.md"))
	require.NoError(t, err)
	require.NotEmpty(t, pages)
	for _, page := range pages {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			followGuide(t, filepath.Join("guide", filepath.Base(page)))
		})
	}
}

func followGuide(t *testing.T, page string) {
	home, err := os.MkdirTemp("/var/tmp", "dsh-test-") // Agents may write all of /tmp.
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(home)) })
	w := dshtest.NewWorld(t, guideModel)
	w.Env = append(w.Env, "HOME="+home, "PATH="+filepath.Dir(dshtest.Binary(t))+":"+os.Getenv("PATH"))
	runShell(t, w, "set -e"+brokenProject)

	for _, block := range codeBlocks(t, page) {
		if inHome, found := strings.CutPrefix(block.file, "~/.dsh/"); found {
			dshtest.WriteFile(t, filepath.Join(w.Home, inHome), block.text)
			continue
		} else if block.file != "" {
			dshtest.WriteFile(t, filepath.Join(w.Cwd, block.file), block.text)
			continue
		}
		require.Equal(t, "console", block.language, "this block is not tested:\n%s", block.text)
		for command, shown := range block.commands() {
			if command == "dsh web" {
				server := w.Start("web", "--port", "0", "--no-open")
				dshtest.Eventually(t, func() bool { return strings.Contains(server.Output(), "http://") }, "the link")
				continue
			}
			requireShown(t, runShell(t, w, command), shown)
		}
	}
}
