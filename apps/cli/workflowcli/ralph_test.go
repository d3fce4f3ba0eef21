package workflowcli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func reporting(t *testing.T, status string, evidence, nextSteps []string) *dshtest.World {
	return dshtest.NewWorld(t, modeltest.Steps(modeltest.Use("structured_output",
		map[string]any{"status": status, "summary": "the same", "evidence": evidence, "nextSteps": nextSteps, "blocker": ""})))
}

func TestCompletionInTheLastRoundIsSuccess(t *testing.T) {
	p := reporting(t, "complete", []string{"it works"}, []string{}).Run("ralph", "work", "--max-rounds", "1")
	assert.Zero(t, p.Exit(), p.Errors())
	assert.Contains(t, p.Output(), "completion after 1 round")
}

func TestALoopSaysHowToUndoIt(t *testing.T) {
	w := dshtest.NewWorld(t, modeltest.Steps(
		modeltest.Use("write", `{"file_path": "made", "content": "x"}`),
		modeltest.Use("structured_output", `{"status": "complete", "summary": "s", "evidence": ["e"], "nextSteps": [], "blocker": ""}`)))
	said := regexp.MustCompile(`--session-id (\S+) /diff`).FindStringSubmatch(w.Run("ralph", "work").Errors())
	require.NotNil(t, said)
	assert.FileExists(t, filepath.Join(w.Cwd, "made"))
	assert.Zero(t, w.Run("-p", "--session-id", said[1], "/undo").Exit())
	assert.NoFileExists(t, filepath.Join(w.Cwd, "made"))
}

func TestRalphRunsInCodeMode(t *testing.T) {
	report := `{status: 'complete', summary: 'done', evidence: ['it works'], nextSteps: [], blocker: ''}`
	w := dshtest.NewWorld(t, modeltest.Steps(modeltest.Use("run_code", map[string]any{"description": "Report", "code": "await tools.structured_output(" + report + ")"})))
	w.Env = append(w.Env, "DSH_TOOLS_MODE=code")
	p := w.Run("ralph", "work")
	assert.Zero(t, p.Exit(), p.Errors())
}

func TestALoopThatNeverFinishesIsBounded(t *testing.T) {
	w := reporting(t, "continue", []string{}, []string{"go on"})
	for flag, says := range map[string]string{"--max-rounds=0": "from 1 to 256", "--max-round=3": "unknown flag"} {
		assert.Contains(t, w.Run("ralph", "work", flag).Errors(), says)
	}
	assert.Empty(t, w.Model.Requests())

	p := w.Run("ralph", "work")
	assert.Equal(t, 1, p.Exit())
	assert.Contains(t, p.Errors(), "at most 256 rounds, no token budget")
	assert.Contains(t, p.Errors(), "stalled")
	assert.Len(t, w.Model.Requests(), 5)
}

func TestALoopKeepsTheCheckThatItBeganWith(t *testing.T) {
	w := reporting(t, "complete", []string{"it works"}, []string{})
	configure := func(check string) {
		dshtest.WriteFile(t, filepath.Join(w.Home, "cordis.patch.yml"), "- {id: tool-ralph, merge: {verify: '"+check+"'}}")
	}
	configure("test -f done")
	assert.Equal(t, 1, w.Run("ralph", "work").Exit())
	configure("true")
	for range 2 {
		p := w.Run("workflow", "resume", "--last")
		assert.Equal(t, 1, p.Exit())
		assert.Contains(t, p.Errors(), "checked by: test -f done")
	}
	assert.Zero(t, w.Run("workflow", "resume", "--last", "--verify", "test -d .").Exit())
}

func TestAResumeChecksACompleteLoopAgain(t *testing.T) {
	w := reporting(t, "complete", []string{"it works"}, []string{})
	done := filepath.Join(w.Cwd, "done")
	dshtest.WriteFile(t, done, "")
	assert.Zero(t, w.Run("ralph", "work", "--verify", "test -f done").Exit())
	assert.Zero(t, w.Run("workflow", "resume", "--last").Exit())
	assert.Len(t, w.Model.Requests(), 1)
	assert.NoError(t, os.Remove(done))
	assert.Equal(t, 1, w.Run("workflow", "resume", "--last").Exit())
}
