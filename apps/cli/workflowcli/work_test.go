package workflowcli_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestFailedChildrenExitWithTwoAndAResumeSaysWhatRunsAgain(t *testing.T) {
	var mended atomic.Bool
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		if r.Mentions("EDIT b") && !mended.Load() {
			return modeltest.Reply{Status: 400}
		}
		return modeltest.Say("ok")
	})
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "w.js"), `await pipeline(['a', 'b'], f => agent('EDIT ' + f)); return agent('TEST')`)
	for _, args := range [][]string{{"workflow", "run", "w.js"}, {"workflow", "resume", "--last"}} {
		p := w.Run(args...)
		assert.Equal(t, 2, p.Exit(), p.Errors())
		assert.JSONEq(t, `"ok"`, p.Output())
		assert.Contains(t, p.Errors(), "every step that awaited them")
	}
	assert.Contains(t, w.Run("workflow", "list").Output(), "children-failed")

	mended.Store(true)
	p := w.Run("workflow", "resume", "--last")
	assert.Zero(t, p.Exit(), p.Errors())
	assert.Contains(t, p.Errors(), `"EDIT b" runs again: it failed`)
	assert.Contains(t, p.Errors(), `"TEST" runs again: its result is older`)
	assert.Contains(t, p.Errors(), "3 agents (1 reused)")
}

func TestAWorkflowIsCheckedAtTheEndOfEveryResume(t *testing.T) {
	w := dshtest.NewWorld(t, modeltest.Steps(modeltest.Say("ok")))
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "w.js"), `return agent('work')`)
	p := w.Run("workflow", "run", "w.js", "--verify", "ls done")
	assert.Equal(t, 1, p.Exit())
	assert.JSONEq(t, `"ok"`, p.Output())
	assert.Contains(t, p.Errors(), "the check failed")
	assert.Contains(t, p.Errors(), "No such file")
	assert.NotContains(t, w.Run("workflow", "list").Output(), "completed")

	dshtest.WriteFile(t, filepath.Join(w.Cwd, "done"), "")
	p = w.Run("workflow", "resume", "--last")
	assert.Zero(t, p.Exit(), p.Errors())
	assert.Contains(t, p.Errors(), "verified by: ls done")

	require.NoError(t, os.Remove(filepath.Join(w.Cwd, "done")))
	assert.Equal(t, 1, w.Run("workflow", "resume", "--last").Exit())
	assert.Zero(t, w.Run("workflow", "resume", "--last", "--verify", "true").Exit())
	assert.Len(t, w.Model.Requests(), 1)
}

func TestChangeFilesFailsIfAFileOrTheProjectDoes(t *testing.T) {
	for objectsTo, says := range map[string]string{"Read a.go": "failed in 1 of 1 files", "Build the project": "fails its check: broken"} {
		w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
			if r.Mentions("Make this change") {
				return modeltest.Say("changed")
			}
			return modeltest.Use("structured_output", map[string]any{"ok": !r.Mentions(objectsTo), "detail": "broken"})
		})
		const args = `{"change": "rename", "files": ["a.go"]}`
		p := w.Run("workflow", "run", "change-files", "--args", args)
		assert.Equal(t, 2, p.Exit(), p.Errors())
		assert.Contains(t, p.Errors(), says)
		assert.Contains(t, p.Output(), `"project"`)

		p = w.Run("tool", "call", "workflow", `{"name": "change-files", "args": `+args+`}`)
		assert.Contains(t, p.Errors(), says)
		assert.Contains(t, p.Errors(), `"project"`)
	}
}

func TestAThrowInAFanOutIsShown(t *testing.T) {
	w := dshtest.NewWorld(t, nil)
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "typo.js"), "return await parallel([() => 1, () => agnet('x'), () => agnet('y')])")
	p := w.Run("workflow", "run", "typo.js")
	assert.JSONEq(t, "[1, null, null]", p.Output())
	assert.Equal(t, 1, strings.Count(p.Errors(), "agnet is not defined"), p.Errors())
}
