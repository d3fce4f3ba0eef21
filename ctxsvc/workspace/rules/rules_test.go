package rules_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fstool"
	"github.com/dsh-go/dsh/ctxsvc/workspace/presets"
	"github.com/dsh-go/dsh/ctxsvc/workspace/rules"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/shelltest"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func TestMain(m *testing.M) {
	subprocesslocal.ServeIfHelper()
	m.Run()
}

const full = "danger-full-access"

// desk has a model that makes the call which it is given, and a person who gives the answer that is set.
type desk struct {
	*dshtest.Tree
	t      *testing.T
	calls  chan modeltest.Reply
	answer approval.Outcome
	asked  approval.Request
}

func newDesk(t *testing.T, env ...string) *desk {
	d := &desk{t: t, calls: make(chan modeltest.Reply, 1)}
	d.Tree = shelltest.Boot(t, dshtest.Options{
		Env:     env,
		Plugins: []plugin.Definition{rules.Plugin(), presets.Plugin(), fslocal.Plugin(), fstool.Plugin()},
		Model: func(*modeltest.Request) modeltest.Reply {
			select {
			case call := <-d.calls:
				return call
			default:
				return modeltest.Say("done")
			}
		},
	})
	require.NoError(t, approval.Answer(d.Context, func(_ context.Context, r approval.Request) (approval.Outcome, error) {
		d.asked = r
		return d.answer, nil
	}))
	return d
}

// try returns how a call was decided. Later ones are rejected, unless the answer is set again.
func (d *desk) try(a *agent.Agent, mode, tool string, args map[string]string) approval.Outcome {
	args["sandbox_permissions"], args["justification"] = mode, "It must."
	d.calls <- modeltest.Use(tool, args)
	d.Ask(a, "go")
	d.answer = approval.Rejected
	decision, _ := approval.Decided.Last(a.Session())
	assert.Equal(d.t, decision.Outcome.Allows() && decision.Outcome != approval.AllowedOnce, decision.Rule != nil)
	return decision.Outcome
}

func (d *desk) run(a *agent.Agent, mode, workdir string) approval.Outcome {
	return d.try(a, mode, "bash", map[string]string{"command": "touch a", "workdir": workdir})
}

func (d *desk) write(a *agent.Agent, path, content string) approval.Outcome {
	return d.try(a, full, "write", map[string]string{"file_path": path, "content": content})
}

func (d *desk) permission(a *agent.Agent, input string) string {
	output, err := dshtest.Service(d.Tree, commands.Key).Run(d.t.Context(), a, "/permission "+input)
	require.NoError(d.t, err)
	return output
}

func TestSessionRulesSurviveAResumeButNotARemoval(t *testing.T) {
	d := newDesk(t)
	a := d.Agent()
	d.answer = approval.AllowedForSession
	require.Equal(t, approval.AllowedForSession, d.run(a, full, ""))
	assert.Equal(t, approval.Rejected, d.run(d.Agent(), full, ""))
	a.Dispose()
	a = d.Resume(a.ID())
	assert.Equal(t, approval.AllowedByRule, d.run(a, full, "."))
	require.NoError(t, os.Symlink(t.TempDir(), filepath.Join(d.Cwd, "link")))
	assert.Equal(t, approval.Rejected, d.run(a, full, "link"))

	var boundary int
	a.Session().View(func(tx *session.Tx) { boundary = len(tx.Events()) - 1 })
	fork := func(id string) *agent.Agent {
		require.NoError(t, a.Session().Flush())
		_, err := dshtest.Service(d.Tree, session.Key).Fork(a.ID(), session.ForkOptions{ID: id, Boundary: &boundary})
		require.NoError(t, err)
		return d.Resume(id)
	}
	assert.Contains(t, d.permission(fork("before"), ""), "1. session: `touch a` in ")
	assert.NotContains(t, d.permission(a, "remove 1"), "touch")
	assert.NotContains(t, d.permission(fork("after"), ""), "touch")
	assert.Equal(t, approval.Rejected, d.run(a, full, ""))
}

func TestProjectRulesKeepToTheirModesAndPolicy(t *testing.T) {
	d := newDesk(t)
	a, b := d.Agent(), d.Agent()
	d.permission(a, "read-only")
	d.answer = approval.AllowedInProject
	require.Equal(t, approval.AllowedInProject, d.run(a, "workspace-write", ""))
	assert.Equal(t, approval.AllowedByRule, d.run(a, "workspace-write", ""))
	assert.Equal(t, approval.Rejected, d.run(a, full, ""), "the mode is wider")

	d.answer = approval.AllowedInProject
	require.Equal(t, approval.AllowedInProject, d.run(b, full, ""))
	assert.Equal(t, approval.AllowedByRule, d.run(d.Agent(), full, ""))
	assert.Equal(t, approval.Rejected, d.run(a, full, ""), "the session is narrower")
	assert.Equal(t, approval.Rejected, d.run(d.Start(agent.Spec{Owner: b}), full, ""), "it is a child")
	require.NoError(t, approval.PolicySet.Append(b.Session(), approval.PolicyChange{Policy: approval.Never}))
	assert.Equal(t, approval.Rejected, d.run(b, full, ""))

	_, err := dshtest.Service(d.Tree, commands.Key).Run(t.Context(), a, "/permission remove 3")
	assert.ErrorContains(t, err, "there is no rule")
	d.permission(a, "remove all")
	assert.Equal(t, approval.Rejected, d.run(d.Agent(), full, ""))
}

func TestADirectoryRuleLeavesTheGuardsUp(t *testing.T) {
	d := newDesk(t)
	a, dir := d.Agent(), t.TempDir()
	dshtest.WriteFile(t, filepath.Join(dir, "a"), "kept\nold\n")
	d.answer = approval.AllowedForSession
	require.Equal(t, approval.AllowedForSession, d.write(a, filepath.Join(dir, "a"), "kept\nnew\n"))
	assert.Contains(t, d.asked.Change.Diff, " kept\n-old\n+new\n")
	assert.Equal(t, approval.AllowedByRule, d.write(a, filepath.Join(dir, "deep", "b"), "b"))
	assert.FileExists(t, filepath.Join(dir, "deep", "b"))

	require.NoError(t, os.Symlink(t.TempDir(), filepath.Join(dir, "link")))
	assert.Equal(t, approval.Rejected, d.write(a, filepath.Join(dir, "link", "c"), "c"))
	assert.Equal(t, approval.Rejected, d.write(a, dir+"-sibling/c", "c"))
	assert.Equal(t, approval.Rejected, d.run(a, full, dir))
	for _, guarded := range []string{filepath.Join(dir, ".git", "hooks", "pre-commit"), filepath.Join(d.Home, "approvals.yaml")} {
		assert.Equal(t, approval.Rejected, d.write(a, guarded, "x"), guarded)
		assert.Nil(t, d.asked.Offer, guarded)
	}
}

func TestABrokenFileAllowsNothingAndIsKept(t *testing.T) {
	d := newDesk(t)
	a, path := d.Agent(), filepath.Join(d.Home, "approvals.yaml")
	dshtest.WriteFile(t, path, "a: [")
	d.answer = approval.AllowedInProject
	assert.Equal(t, approval.AllowedOnce, d.run(a, full, ""))
	assert.Contains(t, d.permission(a, ""), path)
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "a: [", string(content))

	d.answer = approval.AllowedForSession
	require.Equal(t, approval.AllowedForSession, d.run(a, full, ""))
	assert.Contains(t, d.permission(a, "remove 1"), path)
	assert.Equal(t, approval.Rejected, d.run(a, full, ""))
}

func TestAnImportHasNoRules(t *testing.T) {
	d := newDesk(t)
	a := d.Agent()
	d.answer = approval.AllowedForSession
	require.Equal(t, approval.AllowedForSession, d.run(a, full, ""))
	require.NoError(t, a.Session().Flush())
	sessions := dshtest.Service(d.Tree, session.Key)
	header, events, err := sessions.Read(a.ID())
	require.NoError(t, err)
	header.ID = "imported"
	require.NoError(t, sessions.Import(header, events))

	imported := d.Resume(header.ID)
	assert.NotContains(t, d.permission(imported, "workspace-write"), "touch")
	assert.Equal(t, approval.Rejected, d.run(imported, full, ""))
}

func TestNoRuleIsOfferedForTheHomeOrItsConfig(t *testing.T) {
	for _, isLinked := range []bool{false, true} {
		home := t.TempDir()
		if isLinked {
			require.NoError(t, os.Symlink(t.TempDir(), filepath.Join(home, ".config")))
		}
		d := newDesk(t, "HOME="+home)
		a := d.Agent()
		for path, isOffered := range map[string]bool{
			"~/a": false, "~/../a": false, "~/.config/a": false, "~/.local/a": false,
			"~/notes/a": true, "~/.config/app/a": true,
		} {
			d.asked, d.answer = approval.Request{}, approval.Rejected
			require.Equal(t, approval.Rejected, d.write(a, path, "x"))
			require.NotEmpty(t, d.asked.ID, path)
			assert.Equal(t, isOffered, d.asked.Offer != nil, "%s, linked: %t", path, isLinked)
		}
	}
}

func TestAPrefixDoesNotFollowALinkOut(t *testing.T) {
	d := newDesk(t)
	a := d.Agent()
	run := func(command string) approval.Outcome {
		return d.try(a, full, "bash", map[string]string{"command": command})
	}
	require.NoError(t, os.Symlink(t.TempDir(), filepath.Join(d.Cwd, "link")))
	d.answer = approval.AllowedForSession
	require.Equal(t, approval.AllowedForSession, run("git diff"))
	assert.Equal(t, approval.AllowedByRule, run("git diff a deep/b"))
	assert.Equal(t, approval.Rejected, run("git diff a link/b"))
	assert.Nil(t, d.asked.Offer)
}
