package main

import (
	"crypto/rand"
	"encoding/base64"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestChildWorksOnTheParentsFilesAndItsChangesAreMerged(t *testing.T) {
	f := parallelFixture(t, shell)
	origin := t.TempDir()
	f.git("init", "--quiet", "--bare", origin)
	f.git("remote", "add", "origin", origin)
	f.git("remote", "add", "carrier", f.exchange)
	f.write("notes.txt", "uncommitted\n")
	f.write(".gitignore", "*.log\n")
	f.write("src/ignored.log", "stays here\n")
	f.write("src/untracked.txt", "untracked\n")
	f.worker("east")
	exchange, top, head := f.exchange, f.user.Cwd, f.git("rev-parse", "HEAD")
	f.exchange, f.user.Cwd = "carrier", filepath.Join(top, "src")

	seen := output[[]string](t, f.start(`return [
		await agent("ls; cat ../notes.txt; mv untracked.txt moved.txt; printf '\\0\\1' > tool; chmod +x tool"),
		await agent("ls; test -x tool && echo second >> moved.txt", {isolation: 'worktree'}),
	]`))

	f.exchange, f.user.Cwd = exchange, top
	assert.Equal(t, []string{"untracked.txt\nuncommitted", "moved.txt\ntool"}, seen)
	assert.Equal(t, "untracked\nsecond\n", f.read("src/moved.txt"))
	assert.Equal(t, "\x00\x01", f.read("src/tool"))
	assert.Equal(t, " M notes.txt\n?? .gitignore\n?? src/moved.txt\n?? src/tool", f.git("status", "--short", "-uall"))
	assert.Equal(t, head, f.git("rev-parse", "HEAD"))
	assert.Empty(t, f.branches())
	assert.Empty(t, f.git("ls-remote", origin), "nothing is pushed to another remote")
	assert.Empty(t, f.user.Model.Requests())
	f.assertExchangeIsEmpty()
}

// The shipped review-changes relies on this.
func TestChildSeesUncommittedWorkAndTheRevisionsInItsPrompt(t *testing.T) {
	f := parallelFixture(t, shell)
	f.git("tag", "--annotate", "-m", "Release", "v1")
	f.git("update-ref", "refs/remotes/origin/main", "HEAD")
	f.git("branch", "private")
	f.git("commit", "--quiet", "--allow-empty", "-m", "Second")
	f.write("notes.txt", "uncommitted\n")
	f.write("new.txt", "untracked\n")
	f.worker("east")

	seen := output[[]string](t, f.start(`return await Promise.all([
		agent('echo begin; git status --short'),
		agent('echo begin; git status --short', {isolation: 'worktree'}),
		agent('git log --format=%s v1..HEAD; git log --format=%s origin/main; git for-each-ref | wc -l'),
	])`))

	assert.Equal(t, []string{"begin\n M notes.txt\n?? new.txt", "begin", "Second\nFirst\n2"}, seen)
	assert.Equal(t, " M notes.txt\n?? new.txt", f.git("status", "--short"))
	f.assertExchangeIsEmpty()
}

func TestChildsLogAndValueComeBack(t *testing.T) {
	f := parallelFixture(t, modeltest.Steps(
		bash("cat notes.txt"),
		modeltest.Use("structured_output", map[string]any{"lines": 1}),
	))
	east := f.worker("east")

	value := output[map[string]int](t, f.start(`return await agent('Count the lines.',
		{label: 'counter', schema: {type: 'object', properties: {lines: {type: 'integer'}}, required: ['lines']}})`))

	assert.Equal(t, map[string]int{"lines": 1}, value)
	child := f.lastRun().Children[0]
	assert.Regexp(t, `counter +on east`, f.user.Run("workflow", "show", "--last").Output())
	assert.Contains(t, f.user.Run("session", "show", child.ID).Output(), "cat notes.txt")
	requests := east.world.Model.Requests()
	require.Len(t, requests, 2)
	for _, r := range requests { // The log has another id in the user's store.
		r.Header.Set("X-Deepseek-Harness-Session-Id", child.ID)
	}
	assert.NoError(t, dshtest.Audit(t, f.user.Home, requests), "the user's log rebuilds the worker's requests")
}

func TestConflictIsKeptOnABranchThatAnotherChildCanRead(t *testing.T) {
	both := make(gate)
	f := parallelFixture(t, func(r *modeltest.Request) modeltest.Reply {
		both.pass(r)
		return shell(r)
	})
	east := f.worker("east")

	run := f.start(`
		const edit = word => agent('echo ' + word + ' > notes.txt').then(() => null, error => error)
		const [error] = (await Promise.all([edit('left'), edit('right')])).filter(Boolean)
		await agent('git show ' + error.branch + ':notes.txt >> notes.txt')
		await discard(error)
		return error.code`)
	awaitRequests(t, east, 2)
	close(both)

	assert.Equal(t, "MERGE_CONFLICT", output[string](t, run))
	assert.ElementsMatch(t, []string{"left", "right"}, strings.Fields(f.read("notes.txt")))
	assert.Empty(t, f.branches())
	f.assertExchangeIsEmpty()
}

func TestFailedChildsWorkIsKeptAndNotMerged(t *testing.T) {
	f := parallelFixture(t, modeltest.Steps(bash("echo half > notes.txt"), modeltest.Reply{Status: 400, Text: "no"}))
	east := f.worker("east")

	requireExit(t, f.start(`return await agent('Edit.')`), 2, "1 agent failed with INVALID_REQUEST", "(on east)")

	assert.Equal(t, "committed\n", f.read("notes.txt"))
	require.Len(t, f.branches(), 1)
	assert.Equal(t, "half", f.git("show", f.branches()[0]+":notes.txt"))
	assert.Len(t, east.world.Model.Requests(), 2, "a failure of the child's own is not tried again")
	f.assertExchangeIsEmpty()
}

func TestWithoutAnExchangeAChildHasAnEmptyDirectory(t *testing.T) {
	f := parallelFixture(t, shell)
	f.exchange = ""
	f.worker("east")

	run := f.start(`return await agent('ls -A | wc -l; touch new.txt')`)

	assert.Equal(t, "0", output[string](t, run))
	assert.Contains(t, run.Errors(), "there is no --exchange")
	assert.Empty(t, f.git("status", "--short"))
	assert.Contains(t, f.user.Run("session", "show", f.lastRun().Children[0].ID).Output(), "touch new.txt")
}

// noise returns text that cannot be compressed below 3/4 of its length.
func noise(length int) string {
	data := make([]byte, length*3/4)
	rand.Read(data)
	return base64.StdEncoding.EncodeToString(data)
}

func TestPromptsAndAnswersOverTemporalsLimit(t *testing.T) {
	answer := noise(3 << 20)
	f := parallelFixture(t, modeltest.Steps(modeltest.Say(answer)))
	east := f.worker("east")
	const script = `return await agent('Read: ' + 'word '.repeat(30000))`

	assert.True(t, answer == output[string](t, f.start(script)), "the answer comes back whole")
	assert.Less(t, len(f.histories(east)[0]), 10_000)
	f.assertExchangeIsEmpty()

	f.exchange = ""
	requireExit(t, f.start(script), 2, "PAYLOAD_TOO_LARGE", "use --exchange")
	for _, r := range east.world.Model.Requests() {
		assert.Equal(t, 30000, strings.Count(prompt(r), "word"))
	}
}
