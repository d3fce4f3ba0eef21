package main

import (
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
)

// codeBlock is a fenced block of a page that a test follows.
type codeBlock struct {
	language, text string
	file           string // The sentence before the block may say where to save it.
}

func codeBlocks(t *testing.T, name string) (blocks []codeBlock) {
	page, err := os.ReadFile(filepath.Join(dshtest.Root(t), "docs", name))
	require.NoError(t, err)
	fence := regexp.MustCompile("(?ms)(?:this as `([^`]+)`:\n\n)?^```(\\w*)\n(.*?)^```$")
	for _, match := range fence.FindAllStringSubmatch(string(page), -1) {
		blocks = append(blocks, codeBlock{file: match[1], language: match[2], text: match[3]})
	}
	require.NotEmpty(t, blocks)
	return blocks
}

// commands gives each command of a console block, with the output that is shown for it.
func (b codeBlock) commands() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, step := range strings.Split("\n"+b.text, "\n$ ")[1:] {
			if command, shown, _ := strings.Cut(step, "\n"); !yield(command, shown) {
				return
			}
		}
	}
}

// runShell has no time limit, since Go's cache may be cold.
func runShell(t *testing.T, w *dshtest.World, command string) string {
	cmd := exec.Command("sh", "-c", "exec 2>&1; "+command)
	cmd.Dir, cmd.Env = w.Cwd, w.Env
	p := w.Launch(cmd)
	require.NoError(t, p.Wait(), "%s\n%s", command, p.Output())
	return p.Output()
}

// requireShown finds each shown line in the output. An ellipsis stands for any text.
func requireShown(t *testing.T, output, shown string) {
	for line := range strings.Lines(shown) {
		pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSuffix(line, "\n")), "…", ".*")
		require.Regexp(t, "(?m)^"+pattern+"$", output)
	}
}
