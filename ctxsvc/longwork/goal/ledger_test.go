package goal_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/goal"
)

// FuzzLedger takes an event from each line: its type, a space, and its data.
func FuzzLedger(f *testing.F) {
	const change = `goal/change {"kind":"goal/change","version":1,"operation":`
	f.Add(change + `"create","goal":{"id":"g","revision":1,"objective":"a","phase":"active","maxGoalRounds":2},"roundsStarted":0,"createdAt":5,"updatedAt":5}
goal/account {"goalId":"g","tokenBudget":9,"verify":"true"}
user/message {"id":"m","role":"user","content":[],"source":{"kind":"goal","goalId":"g","revision":1,"round":1}}
goal/spent {"goalId":"g","tokens":3}
` + change + `"block","goal":{"id":"g","revision":2,"objective":"a","phase":"blocked","maxGoalRounds":2,"blockedReason":{"code":"a-1","message":"b"}},"roundsStarted":1,"createdAt":5,"updatedAt":6}
` + change + `"clear","cleared":{"id":"g","revision":3},"clearedAt":6}`)
	f.Fuzz(func(t *testing.T, lines string) {
		var ledger goal.Ledger
		for line := range strings.Lines(lines) {
			kind, data, _ := strings.Cut(line, " ")
			if err := ledger.Fold(session.Event{Type: kind, Data: []byte(data)}); err != nil {
				require.ErrorIs(t, err, session.Corrupt)
				return
			}
			if view := ledger.Goal; view != nil {
				require.Contains(t, []string{goal.Active, goal.Paused, goal.Blocked, goal.Complete}, view.Phase)
				require.Equal(t, view.Phase == goal.Blocked, view.BlockedReason != nil)
				require.True(t, view.Revision > 0 && view.RoundsStarted >= 0 && view.UpdatedAt >= view.CreatedAt && !view.Armed)
			}
		}
	})
}
