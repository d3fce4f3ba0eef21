package journal

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// FuzzReplay takes a record from each line: its type, a space, and its data.
func FuzzReplay(f *testing.F) {
	f.Add(`run/began {"version":1,"name":"w","request":{"script":"1","loop":{}}}
run/terms {"tokenBudget":5,"verify":"true"}
run/result {"key":"a#1","childId":"c","cause":{"code":"X"}}
run/clock [["",1,1]]
run/tokens 3
run/result {"key":"a#1","childId":"d","value":[1]}
run/round {"number":1,"report":{}}
run/ended {"stopReason":"completed","value":1}`)
	f.Add(`run/result {"key":"a#1"}`)
	f.Fuzz(func(t *testing.T, lines string) {
		var events []session.Event
		for line := range strings.Lines(lines) {
			kind, data, _ := strings.Cut(line, " ")
			events = append(events, session.Event{Type: kind, Seq: len(events), Data: []byte(data)})
		}
		history, err := replay(session.Header{}, events)
		if err != nil {
			return
		}
		_, err = jsonx.Marshal(history.Run)
		require.NoError(t, err)
		places := map[int]bool{0: true} // which stands for none
		for _, result := range history.Results {
			require.False(t, places[result.Place], "a resume needs each result in a place of its own")
			places[result.Place] = true
		}
	})
}
