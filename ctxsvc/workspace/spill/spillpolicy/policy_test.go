package spillpolicy_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/filetest"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/shelltest"
	"github.com/dsh-go/dsh/ctxsvc/workspace/spill/spilllocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/spill/spillpolicy"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func TestMain(m *testing.M) {
	subprocesslocal.ServeIfHelper()
	m.Run()
}

func boot(t *testing.T, limit int) (w filetest.Workspace, long string) {
	w = filetest.Boot(t, dshtest.Options{
		Plugins: []plugin.Definition{spilllocal.Plugin(), spillpolicy.Plugin()},
		Patch:   fmt.Sprintf("- {id: spill-policy, config: {maxInlineBytes: %d}}", limit),
	})
	long = "first\n" + strings.Repeat("长长长\n", 200) + "middle\n" + strings.Repeat("长长长\n", 200) + "last"
	require.NoError(t, dshtest.Service(w.Tree, tools.Key).Register(w.Context, tools.Define(tools.Tool{Name: "talk"},
		func(context.Context, *tools.Call, struct{}) (string, error) { return long, nil }, func(_ struct{}, s string) string { return s })))
	return w, long
}

func TestALongResultIsSavedAndItsEndsAreShown(t *testing.T) {
	w, long := boot(t, 600)
	a := w.Agent()
	text := w.Call(a, "talk", "{}").Text
	assert.LessOrEqual(t, len(text), 600)
	assert.True(t, utf8.ValidString(text))
	parts := regexp.MustCompile(`(?s)^(first.*)\n\[\.\.\.\]\n(.*last)\n\n\(Omitted (\d+) bytes.* at (\S+-talk.txt)\. `).FindStringSubmatch(text)
	require.NotNil(t, parts, text)
	assert.Equal(t, fmt.Sprint(len(long)-len(parts[1])-len(parts[2])), parts[3])
	path := parts[4]
	assert.Equal(t, long, w.Content(path))
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	assert.Contains(t, w.Call(a, "read", `{"file_path":"`+path+`"}`).Text, "202: middle", "read is exempt")
	assert.Contains(t, w.Call(a, "grep", `{"pattern":"middle","path":"`+path+`"}`).Text, "Line 202: middle")

	nested := tools.NewCall(a, "nested", "talk", "{}")
	nested.Parent = tools.NewCall(a, "outer", "run_code", "{}")
	assert.Equal(t, long, dshtest.Service(w.Tree, tools.Key).Run(t.Context(), nested).Text)
}

func TestALongCommandHasOneFileThatItCanRead(t *testing.T) {
	tree := shelltest.Boot(t, dshtest.Options{
		Plugins: []plugin.Definition{spilllocal.Plugin(), spillpolicy.Plugin()},
		Patch:   "- {id: spill-policy, config: {maxInlineBytes: 3000}}",
	})
	a := tree.Agent()
	const command = "seq 40000; seq -f 'error %g' 40000 >&2"
	shelltest.Bash(t, tree, a, command, "run_in_background", true)
	job := tree.Call(a, "job_output", `{"job_id":"bash-1","wait":true}`).Text
	for _, text := range []string{job, shelltest.Bash(t, tree, a, command)} {
		assert.LessOrEqual(t, len(text), 3000)
		assert.Regexp(t, `(?s)^1\n2\n.*\n40000\n\[stderr]\nerror 1\n.*\nerror 40000\n`, text)
		paths := regexp.MustCompile(`/\S+/spill/[^\s\]]+`).FindAllString(text, -1)
		require.Len(t, paths, 1, text)
		assert.Equal(t, "80000\n", shelltest.Bash(t, tree, a, "grep -cE '^(error )?[0-9]+$' "+paths[0]))
	}
}

func TestTheResultStaysIfTheNoticeCannotFit(t *testing.T) {
	w, long := boot(t, 20)
	assert.Equal(t, long, w.Call(w.Agent(), "talk", "{}").Text)
}

func TestOnlyOldSpillFilesAreRemoved(t *testing.T) {
	w, _ := boot(t, 600)
	old, recent, foreign := w.HomePath("spill/session-0123456789ab/ABCDEFGHIJKL-a.txt"), w.HomePath("spill/session-ba9876543210/ABCDEFGHIJKL-a.txt"), w.HomePath("spill/notes/a.txt")
	for path, days := range map[string]int{old: 8, recent: 6, foreign: 8} {
		w.Put(path, "")
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().AddDate(0, 0, -days)))
	}
	require.NoError(t, os.Mkdir(w.HomePath("spill/session-emptiedalone"), 0o700))
	w.Call(w.Agent(), "talk", "{}")
	assert.NoDirExists(t, w.HomePath("spill/session-emptiedalone"))
	assert.NoDirExists(t, w.HomePath("spill/session-0123456789ab"))
	assert.FileExists(t, recent)
	assert.FileExists(t, foreign)
}

func TestSavedResultsBelongToTheirConversation(t *testing.T) {
	w, _ := boot(t, 600)
	save := func(a *agent.Agent) string {
		return regexp.MustCompile(`stored at (\S+)\. `).FindStringSubmatch(w.Call(a, "talk", "{}").Text)[1]
	}
	read := func(a *agent.Agent, path string) error { return w.Call(a, "read", `{"file_path":"`+path+`"}`).Err }
	subagentOf := func(parent *agent.Agent) *agent.Agent {
		return w.Start(agent.Spec{Owner: parent, Header: session.Header{ParentSession: parent.ID(), Origin: session.OriginSubagent}})
	}
	sessions := dshtest.Service(w.Tree, session.Key)
	forkOf := func(id string) string {
		forked, err := sessions.Fork(id, session.ForkOptions{})
		require.NoError(t, err)
		return forked.Header.ID
	}
	parent, stranger := w.Agent(), w.Agent()
	w.Ask(parent, "hello")
	child := subagentOf(parent)
	w.Ask(child, "hello")
	fork := w.Resume(forkOf(forkOf(parent.ID()))) // the one between them is only stored
	parents, childs, forks, strangers := save(parent), save(child), save(fork), save(stranger)
	for _, path := range []string{parents, childs} {
		for _, a := range []*agent.Agent{parent, child, fork, subagentOf(fork)} {
			assert.NoError(t, read(a, path))
		}
		assert.ErrorIs(t, read(stranger, path), fs.SandboxDenied)
		assert.ErrorIs(t, read(nil, path), fs.SandboxDenied)
	}
	assert.ErrorIs(t, read(parent, forks), fs.SandboxDenied)
	assert.Equal(t, "No matches found", w.Call(stranger, "grep", `{"pattern":"middle","path":"`+w.Home+`"}`).Text)

	w.SkipAudit()
	child.Dispose()
	require.NoError(t, sessions.Delete(child.ID()))
	assert.NoFileExists(t, childs)
	assert.FileExists(t, parents)
	parent.Dispose()
	require.NoError(t, sessions.Delete(parent.ID()))
	assert.NoDirExists(t, filepath.Dir(parents))
	assert.FileExists(t, forks)
	assert.FileExists(t, strangers)
}

func TestSavedResultsCanLieOnAnotherDisk(t *testing.T) {
	w, _ := boot(t, 600)
	require.NoError(t, os.Symlink(t.TempDir(), w.HomePath("spill")))
	a := w.Agent()
	path := regexp.MustCompile(`stored at (\S+)\. `).FindStringSubmatch(w.Call(a, "talk", "{}").Text)[1]
	assert.NoError(t, w.Call(a, "read", `{"file_path":"`+path+`"}`).Err)
	assert.ErrorIs(t, w.Call(w.Agent(), "read", `{"file_path":"`+path+`"}`).Err, fs.SandboxDenied)
}
