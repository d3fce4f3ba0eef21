// Package authority says who is behind an agent's open turn.
package authority

import (
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
)

// Human reports whether a is a top-level agent to which a person has spoken in its open turn.
func Human(a *agent.Agent) bool {
	input, _ := TurnInput(a)
	fromUser := func(m *llm.Message) bool { return m.Source.Kind == llm.FromUser }
	return a.Owner() == nil && slices.ContainsFunc(input, fromUser)
}

// TurnInput returns the messages of the open turn. It reads the log, not the
// surface, since compaction takes no authority away.
func TurnInput(a *agent.Agent) (input []*llm.Message, open bool) {
	a.Session().View(func(tx *session.Tx) {
		var start int
		if start, open = tx.OpenTurn(); !open {
			return
		}
		seqs := tx.Seqs(string(session.UserMessage))
		first, _ := slices.BinarySearch(seqs, start)
		for _, seq := range seqs[first:] {
			if m, err := session.UserMessage.Read(tx.Events()[seq]); err == nil {
				input = append(input, m)
			}
		}
	})
	return input, open
}
