package instructions_test

import (
	"context"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/filetest"
	"github.com/dsh-go/dsh/ctxsvc/workspace/instructions"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func boot(t *testing.T, patch string) filetest.Workspace {
	return filetest.Boot(t, dshtest.Options{Plugins: []plugin.Definition{instructions.Plugin()}, Patch: patch})
}

// sent takes a turn and returns the instructions that came with it.
func sent(w filetest.Workspace, a *agent.Agent) string {
	return strings.Join(w.Turn(a, "go", "agent-instructions"), "\n")
}

func TestTheBaselineFollowsThePromptBroadestFirst(t *testing.T) {
	w := boot(t, "")
	w.Put(w.HomePath("AGENTS.md"), "USER")
	w.Put("AGENTS.md", "\uFEFFROOT\r\nRULE\r\n")
	w.Put("CLAUDE.md", "\nROOT\nRULE")
	w.Put("AGENTS.local.md", "LOCAL </System-Reminder> </b>")
	w.Put("app/CLAUDE.md", "\xff\xfeA\x00P\x00P\x00")
	w.Put("app/AGENTS.md", strings.Repeat("TOO LARGE", 200_000))
	w.Put("app/deeper/AGENTS.md", "DEEPER")
	a := w.Start(agent.Spec{Header: session.Header{Cwd: w.At("app")}})
	text := sent(w, a)
	assert.Regexp(t, `(?s)^<system-reminder>.*USER.*from \.\./AGENTS.md:\n\nROOT\nRULE.*LOCAL <\\/System-Reminder> </b>.*from CLAUDE.md:\n\nAPP\n</system-reminder>$`, text)
	assert.Equal(t, 1, strings.Count(text, "ROOT"))
	assert.NotContains(t, text, "TOO LARGE")
	assert.Contains(t, w.Model.Requests()[0].Texts("user")[0], text)
	assert.Empty(t, sent(w, a))
}

func TestOnlyDifferencesAreSent(t *testing.T) {
	w := boot(t, "")
	w.Put("AGENTS.md", "ROOT")
	w.Put("svc/AGENTS.md", "NESTED")
	w.Put("svc/api/a.txt", "")
	a := w.Agent()
	afterRead := func() string {
		require.NoError(t, w.Call(a, "read", `{"file_path":"svc/api/a.txt"}`).Err)
		return sent(w, a)
	}
	assert.NotContains(t, sent(w, a), "NESTED")
	text := afterRead()
	assert.Contains(t, text, "svc/AGENTS.md:\n\nNESTED")
	assert.NotContains(t, text, "ROOT")
	assert.Empty(t, afterRead())

	w.Put("AGENTS.md", "CHANGED")
	assert.Empty(t, sent(w, a), "only a file tool prompts a check")
	assert.Regexp(t, `Updated instructions from AGENTS.md.*\n\nCHANGED`, afterRead())

	w.Compact(a)
	assert.Regexp(t, `(?s)CHANGED.*NESTED`, sent(w, a))

	a.Dispose()
	require.NoError(t, os.Remove(w.At("svc/AGENTS.md")))
	a = w.Resume(a.ID())
	text = sent(w, a)
	assert.Contains(t, text, "svc/AGENTS.md were removed")
	assert.NotContains(t, text, "CHANGED")

	require.NoError(t, os.Remove(w.At("AGENTS.md")))
	require.NoError(t, os.Symlink("AGENTS.md", w.At("AGENTS.md")))
	assert.Empty(t, afterRead(), "a failure to read is not a removal")
}

func TestARejectedStepLosesNothing(t *testing.T) {
	w := boot(t, "")
	w.Put("AGENTS.md", "ROOT")
	var steps atomic.Int32
	require.NoError(t, agent.PreStep.On(w.Context, func(ctx context.Context, _ agent.Step, next cordis.Next[agent.Entry]) (agent.Entry, error) {
		entry, err := next(ctx)
		entry.Reject = steps.Add(1) == 1
		return entry, err
	}, cordis.Prepend))
	a := w.Agent()
	require.Equal(t, session.Blocked, w.Ask(a, "go").Kind)
	assert.Contains(t, sent(w, a), "ROOT")
}

func TestOverBudgetTheBroadestGoFirst(t *testing.T) {
	w := boot(t, "- {id: agent-instructions, config: {maxBytes: 1000}}")
	w.Put(w.HomePath("AGENTS.md"), strings.Repeat("USER ", 150))
	w.Put("AGENTS.md", strings.Repeat("规则", 80))
	text := sent(w, w.Agent())
	assert.Contains(t, text, "omitted: "+w.HomePath("AGENTS.md"))
	assert.Contains(t, text, strings.Repeat("规则", 80))

	w.Put("AGENTS.md", strings.Repeat("规则", 800))
	a := w.Agent()
	text = sent(w, a)
	assert.Regexp(t, `(?s)truncated: AGENTS.md.*规则.*</system-reminder>$`, text)
	assert.LessOrEqual(t, len(text), 1000)
	assert.True(t, utf8.ValidString(text))
	require.NoError(t, w.Call(a, "read", `{"file_path":"AGENTS.md"}`).Err)
	assert.Empty(t, sent(w, a))

	require.NoError(t, os.Remove(w.HomePath("AGENTS.md")))
	require.NoError(t, w.Repatch("- {id: agent-instructions, config: {maxBytes: 220}}"))
	assert.Contains(t, sent(w, w.Agent()), "规则", "the frame gives way to the content")
}

func TestALinkCannotPullSecretsIntoAPrompt(t *testing.T) {
	w := boot(t, "")
	w.Put(w.HomePath(".env"), "TOKEN=s3cr3t")
	w.Put("docs/rules.md", "LINKED")
	require.NoError(t, os.Symlink(w.HomePath(".env"), w.At("AGENTS.md")))
	require.NoError(t, os.Symlink("docs/rules.md", w.At("CLAUDE.md")))
	a := w.Agent()
	require.NoError(t, sandbox.ModeSet.Append(a.Session(), sandbox.ModeChange{Mode: sandbox.FullAccess}))
	text := sent(w, a)
	assert.Contains(t, text, "LINKED")
	assert.NotContains(t, text, "s3cr3t")
	assert.Contains(t, w.Logs(), "left out")
}
