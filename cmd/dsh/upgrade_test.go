package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/session/logfile"
	"github.com/dsh-go/dsh/ctxsvc/core/session/sqlite"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

// Release 0.2.0 wrote this journal, of a run that was out of quota at its fourth child.
// The first prompts hold Math.random() and Date.now(), and the third call has a schema,
// so their results are found only if all of those still give the same keys.
// Never regenerate it: add another beside it.
func TestARunThatAnEarlierReleaseHaltedResumes(t *testing.T) {
	file, err := os.Open("../../ctxsvc/longwork/workflow/journal/testdata/halted-0.2.0.jsonl")
	require.NoError(t, err)
	defer file.Close()
	journal, err := logfile.Decode(file.Name(), file)
	require.NoError(t, err)

	w := dshtest.NewWorld(t, modeltest.Steps(modeltest.Say("all is well")))
	journal.Header.Cwd = w.Cwd // A run resumes only in its own directory.
	store := sqlite.New(sessionDatabase(w))
	writer, err := store.Acquire(journal.Header.ID)
	require.NoError(t, err)
	require.NoError(t, writer.Append(journal.Header, journal.Events, true))
	require.NoError(t, writer.Close())
	require.NoError(t, store.Close())

	resumed := w.Run("workflow", "resume", "--last")
	requireExit(t, resumed, 0, "(3 reused)")
	assert.JSONEq(t, `"all is well"`, resumed.Output())
	requests := w.Model.Requests()
	require.Len(t, requests, 1)
	assert.True(t, requests[0].Mentions("sum up alpha, beta and 2"))
	run := lastRun(t, w)
	assert.Equal(t, 900_000, run.TokenBudget)
	assert.Greater(t, run.Tokens, 315, "what was spent before still counts")
}
