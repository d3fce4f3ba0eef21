package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

// Each child appends to a line of its own, so that a merge which is lost or repeated shows.
func TestKilledWorktreesAreMergedOnceEach(t *testing.T) {
	t.Parallel()
	const children, kills = 6, 4
	answered := make(chan struct{}, 1000)
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		switch r.Step() {
		case 0:
			return modeltest.Use("scripted", "{}")
		case 1:
			assert.Equal(t, "from the script", r.LastResult())
			return shell(fmt.Sprintf("sed -i '%[1]s0s/$/ edited/' lines; echo once >> file-%[1]s", promptPart(r, `child (\d+), echoed`)))
		}
		answered <- struct{}{}
		return modeltest.Say("done")
	})
	mixIn(t, w)
	dshtest.WriteFile(t, filepath.Join(w.Home, "cordis.patch.yml"), echoRow)
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "edit.js"), fmt.Sprintf(`
		const edit = async n => agent('child ' + n + ', ' + await agent('say', {provider: 'echo', model: 'echo'}), {isolation: 'worktree'})
		await parallel([1, 2].map(first => async () => { for (let n = first; n <= %d; n += 2) await edit(n) }))`, children))
	index := inWorkspace(t, w, "cksum .git/index; git rev-parse HEAD")

	random, args := seeded(), []string{"workflow", "run", "edit.js"}
	for range kills {
		p, ended := w.Start(args...), make(chan int, 1)
		go func() { ended <- p.Exit() }()
		select {
		case <-answered:
			time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond) // The work is being committed and merged.
			_ = p.Process.Kill()                                           // It may have finished.
		case code := <-ended:
			ended <- code
		}
		require.LessOrEqual(t, <-ended, 0, p.Errors())
		for len(answered) > 0 {
			<-answered
		}
		args = []string{"workflow", "resume", "--last"}
	}
	requireExit(t, w.Run(args...), 0)
	assert.Equal(t, children, strings.Count(w.Run(args...).Errors(), "(before this resume, and not done again)"))

	lines := strings.Split(inWorkspace(t, w, "cat lines"), "\n")
	require.Len(t, lines, 100)
	for n := 1; n <= children; n++ {
		assert.Equal(t, fmt.Sprint(n*10, " edited"), lines[n*10-1])
		assert.Equal(t, "once", inWorkspace(t, w, fmt.Sprint("cat file-", n)))
	}
	assert.Equal(t, index, inWorkspace(t, w, "cksum .git/index; git rev-parse HEAD"))
	assert.Empty(t, inWorkspace(t, w, "git branch --list 'dsh/*'"))
	assert.Len(t, strings.Split(inWorkspace(t, w, "git status --porcelain"), "\n"), children+2, "there are no stray files")
}

func TestKilledUndoCanBeRepeated(t *testing.T) {
	t.Parallel()
	const files = 200
	w := dshtest.NewWorld(t, modeltest.Steps(shell("for file in d/*; do echo new > $file; done"), modeltest.Say("done")))
	for n := range files {
		dshtest.WriteFile(t, fmt.Sprintf("%s/d/%03d", w.Cwd, n), "old\n")
	}
	requireExit(t, w.Headless("change them"), 0)
	contents := func() string { return inWorkspace(t, w, "find d -type f -exec cat {} + | sort | uniq -c | xargs") }
	random := seeded()
	for _, step := range []struct{ command, want string }{{"/undo", "old"}, {"/redo", "new"}} {
		p, reached := w.Start("-p", "--continue", step.command), fmt.Sprintf("%s/d/%03d", w.Cwd, random.IntN(files))
		require.Eventually(t, func() bool {
			content, _ := os.ReadFile(reached)
			return string(content) == step.want+"\n" || p.Output() != ""
		}, dshtest.Timeout, 200*time.Microsecond)
		_ = p.Process.Kill() // It may have finished.
		p.Exit()
		again := w.Run("-p", "--continue", step.command)
		requireExit(t, again, 0)
		assert.NotContains(t, again.Output(), "Left as they are")
		require.Equal(t, fmt.Sprint(files, " ", step.want), contents(), again.Output())
	}
}
