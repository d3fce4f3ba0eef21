package approval_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/shelltest"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestMain(m *testing.M) {
	subprocesslocal.ServeIfHelper()
	m.Run()
}

func escalated() string {
	return shelltest.Args("touch approved", "sandbox_permissions", "workspace-write", "justification", "to save the result")
}

func TestEscalation(t *testing.T) {
	for name, test := range map[string]struct {
		policy string
		answer approval.Outcome
		err    error
		cancel bool
		want   approval.Outcome
	}{
		"allowed":   {policy: "ask", answer: approval.AllowedOnce, want: approval.AllowedOnce},
		"rejected":  {policy: "ask", answer: approval.Rejected, want: approval.Rejected},
		"nobody":    {policy: "ask", answer: approval.Unavailable, want: approval.Unavailable},
		"failing":   {policy: "ask", answer: approval.AllowedOnce, err: errors.New("no terminal"), want: approval.Unavailable},
		"nonsense":  {policy: "ask", answer: "always", want: approval.Unavailable},
		"cancelled": {policy: "ask", answer: approval.AllowedOnce, cancel: true, want: approval.Cancelled},
		"never":     {policy: "never", answer: approval.AllowedOnce, want: approval.Rejected},
	} {
		t.Run(name, func(t *testing.T) {
			tree := shelltest.Boot(t, dshtest.Options{
				Patch: "- {id: sandbox-policy, config: {mode: read-only}}\n- {id: user-approval, config: {policy: " + test.policy + "}}",
				Model: modeltest.Steps(modeltest.Use("bash", escalated()), modeltest.Use("bash", shelltest.Args("touch later")), modeltest.Say("done")),
			})
			require.NoError(t, approval.Answer(tree.Context, func(_ context.Context, request approval.Request) (approval.Outcome, error) {
				assert.JSONEq(t, escalated(), string(request.Arguments))
				assert.Contains(t, request.Reason, "to save the result")
				if test.cancel {
					request.Agent.Cancel(session.Cause{Kind: agent.ByUser}, false)
				}
				return test.answer, test.err
			}))
			a := tree.Agent()
			tree.Ask(a, "go")
			asked := dshtest.Logged(t, a.Session(), approval.Asked)
			require.Len(t, asked, 1)
			assert.Equal(t, []approval.Decision{{ID: asked[0].ID, Outcome: test.want}}, dshtest.Logged(t, a.Session(), approval.Decided))
			_, err := os.Stat(filepath.Join(tree.Cwd, "approved"))
			assert.Equal(t, test.want == approval.AllowedOnce, err == nil)
			assert.NoFileExists(t, filepath.Join(tree.Cwd, "later"), "a grant covers one call")
		})
	}
}

func TestApprovalNeedsATurn(t *testing.T) {
	tree := shelltest.Boot(t, dshtest.Options{Patch: "- {id: sandbox-policy, config: {mode: read-only}}"})
	assert.ErrorContains(t, tree.Call(tree.Agent(), "bash", escalated()).Err, "only during a turn")
	assert.ErrorContains(t, tree.Call(nil, "bash", escalated()).Err, "only an agent")
}
