package web

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// FuzzTabMessages answers any two messages of a tab, about a live and a stored session.
func FuzzTabMessages(f *testing.F) {
	f.Add(`{"session": "live", "from": 1, "trajectory": true}`, `{"session": "live", "from": -9223372036854775808, "visit": 1}`)
	f.Add(`{"session": "stored", "from": 9223372036854775807}`, `{"session": "stored", "from": 2}`)
	f.Add(`{"session": "../\u0000", "plugins": true}`, `[`)
	tree := dshtest.Boot(f, dshtest.Options{Model: modeltest.Steps(modeltest.Use("absent", "{}"), modeltest.Say("*done*"))})
	stored := tree.Start(agent.Spec{Header: session.Header{ID: "stored"}})
	tree.Ask(stored, "go")
	stored.Dispose()
	tree.Ask(tree.Start(agent.Spec{Header: session.Header{ID: "live"}}), "go")
	s := newServer()
	require.NoError(f, s.attach(tree.Context, config{}))
	f.Fuzz(func(t *testing.T, first, second string) {
		tab := newTab(t.Context())
		for _, message := range []string{first, second} {
			if tab.receive([]byte(message)) != nil {
				return
			}
			sent := s.nextFrame(tab)
			require.True(t, json.Valid(jsonx.Must(sent)))
			if sent.Session != nil {
				for _, item := range sent.Session.Items {
					require.GreaterOrEqual(t, item.At, sent.Session.From)
				}
			}
		}
	})
}
