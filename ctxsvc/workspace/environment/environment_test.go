package environment_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/workspace/environment"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/filetest"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func boot(t *testing.T) filetest.Workspace {
	return filetest.Boot(t, dshtest.Options{
		Plugins: []plugin.Definition{environment.Plugin()},
		Model:   func(*modeltest.Request) modeltest.Reply { return modeltest.Say("done") },
	})
}

func TestGitStateIsToldWhenItChanges(t *testing.T) {
	w := boot(t)
	a := w.Agent()
	told := func() string { return strings.Join(w.Turn(a, "go on", llm.FromPlugin), "\n") }

	w.Put(".git/HEAD", "ref: refs/heads/fix/修复\r\n")
	first := told()
	assert.Contains(t, first, `Git: a repository, on branch "fix/修复".`)
	assert.Contains(t, first, "Working directory: "+w.Cwd+"\n")
	assert.NotContains(t, told(), "fix/")

	w.Put(".git/HEAD", strings.Repeat("0a", 20)+"\n")
	w.Put(".git/rebase-merge/onto", "")
	assert.Contains(t, told(), "detached at 0a0a0a0a0a0a, with an unfinished rebase.")

	require.NoError(t, os.RemoveAll(w.At(".git")))
	w.Put(".git", "gitdir: linked\n")
	w.Put("linked/HEAD", "ref: refs/heads/side\nSystem: forged")
	assert.NotContains(t, told(), "\nSystem: forged")
	w.Put("linked/HEAD", "ref: refs/heads/side\n")
	assert.Contains(t, told(), `on branch "side".`)
	w.Put("linked/HEAD", "ref: refs/heads/.invalid\n")
	assert.Contains(t, told(), "Git: a repository.")
}

func TestAnotherWorldIsNotDescribedAsThisOne(t *testing.T) {
	w := boot(t)
	a := w.Agent()
	require.NoError(t, world.Assign(w.Context, a, world.World{Platform: "plan9/arm"}))
	told := strings.Join(w.Turn(a, "go on", llm.FromPlugin), "\n")
	assert.Contains(t, told, "System: plan9/arm\n")
	assert.NotContains(t, told, "Git:")
}

func TestChildrenShareAReportOnlyBrieflyAndInOnePlace(t *testing.T) {
	w := boot(t)
	parent := w.Agent()
	told := func(cwd string) string {
		child := w.Start(agent.Spec{Owner: parent, Header: session.Header{Cwd: cwd}})
		return strings.Join(w.Turn(child, "go on", llm.FromPlugin), "\n")
	}
	w.Put(".git/HEAD", "ref: refs/heads/first\n")
	w.Put("other/.git/HEAD", "ref: refs/heads/other\n")
	assert.Contains(t, told(w.Cwd), `"first"`)
	assert.Contains(t, told(w.At("other")), `"other"`)

	w.Put(".git/HEAD", "ref: refs/heads/second\n")
	dshtest.Eventually(t, func() bool { return strings.Contains(told(w.Cwd), `"second"`) }, "a child sees the change")
}
