package owned_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent/defaultmodel"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/longwork/duty"
	"github.com/dsh-go/dsh/ctxsvc/longwork/owned"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/sandboxpolicy"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type server struct {
	*dshtest.Tree
	*owned.Sessions
	roster *duty.Roster
}

// serve boots a server whose roster has not begun. Its model hangs until it has seen the prompt "second".
func serve(t *testing.T, home, cwd string) server {
	tree := dshtest.Boot(t, dshtest.Options{
		Home: home, Cwd: cwd,
		Plugins: []plugin.Definition{defaultmodel.Plugin(), sandboxpolicy.Plugin(), fslocal.Plugin()},
		Model: func(r *modeltest.Request) modeltest.Reply {
			return modeltest.Reply{Text: "done", Hang: !r.Mentions("second")}
		},
	})
	roster := duty.NewRoster()
	require.NoError(t, duty.Key.Provide(tree.Context, roster))
	sessions, err := owned.New(tree.Context, owned.Owner{
		Plugin: "p",
		Rights: []owned.Right{{Mode: sandbox.ReadOnly, Dir: "."}},
		Ledger: owned.NewLedger(tree.Context, "p", []owned.Allowance{{Tokens: 1_000_000}}),
	})
	require.NoError(t, err)
	return server{tree, sessions, roster}
}

func (s server) prompt(t *testing.T, id, words string, steer bool) {
	message := llm.NewText(llm.Source{Kind: llm.FromPlugin, Plugin: "p", Form: wire.PromptForm}, words)
	_, err := s.Prompt(t.Context(), wire.Prompt{Session: id, Text: words, ID: words, Steer: steer}, message)
	require.NoError(t, err)
}

func (s server) awaitRequest(t *testing.T) {
	dshtest.Eventually(t, func() bool { return len(s.Model.Requests()) == 1 }, "a request")
}

func TestAWaitingPromptIsRunAfterARestart(t *testing.T) {
	for _, steer := range []bool{false, true} {
		for _, trigger := range []string{"the roster begins", "it is awaited", "it is sent again"} {
			home, cwd := t.TempDir(), t.TempDir()
			s := serve(t, home, cwd)
			created, err := s.Create(t.Context(), wire.NewSession{})
			require.NoError(t, err)
			id := created.Header.ID
			s.prompt(t, id, "first", false)
			s.awaitRequest(t)
			s.prompt(t, id, "second", steer)
			s.Close()

			s = serve(t, home, cwd)
			switch trigger {
			case "the roster begins":
				require.NoError(t, s.Go("roster", s.roster.Run))
				s.awaitRequest(t)
			case "it is sent again":
				s.prompt(t, id, "second", steer)
				s.awaitRequest(t)
			}
			outcome, err := s.Sessions.Wait(t.Context(), id, 0)
			require.NoError(t, err)
			assert.Equal(t, wire.SessionOutcome{Answer: "done", Ending: "completed"}, outcome, trigger)
			assert.Len(t, s.Model.Requests(), 1, trigger)
			s.Close()
		}
	}
}
