package goal

import (
	"encoding/json"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// Logged records each verb.
const Logged session.Type[record] = "goal/change"

// record is the whole goal after a verb or, after a clear, its tombstone.
type record struct {
	Kind          string     `json:"kind"`
	Version       int        `json:"version"`
	Operation     Verb       `json:"operation"`
	Goal          *wire.Goal `json:"goal,omitzero"`
	RoundsStarted *int       `json:"roundsStarted,omitzero"`
	CreatedAt     *int64     `json:"createdAt,omitzero"`
	UpdatedAt     *int64     `json:"updatedAt,omitzero"`
	Cleared       *Ref       `json:"cleared,omitzero"`
	ClearedAt     *int64     `json:"clearedAt,omitzero"`
}

func newRecord(verb Verb, next View) record {
	r := record{Kind: string(Logged), Version: 1, Operation: verb}
	if verb == Clear {
		r.Cleared, r.ClearedAt = new(next.Ref()), &next.UpdatedAt
	} else {
		r.Goal, r.RoundsStarted = &next.Goal, &next.RoundsStarted
		r.CreatedAt, r.UpdatedAt = &next.CreatedAt, &next.UpdatedAt
	}
	return r
}

// wellFormed reports whether the record has our version, and exactly the keys of its operation.
func (r record) wellFormed() bool {
	snapshot := []bool{r.Goal != nil, r.RoundsStarted != nil, r.CreatedAt != nil, r.UpdatedAt != nil}
	tombstone := []bool{r.Cleared != nil, r.ClearedAt != nil}
	needed, forbidden := snapshot, tombstone
	if r.Operation == Clear {
		needed, forbidden = tombstone, snapshot
	}
	if r.Kind != string(Logged) || r.Version != 1 {
		return false
	}
	return !slices.Contains(needed, false) && !slices.Contains(forbidden, true)
}

// The events of a goal's account, which change no revision.
const (
	// Accounted logs the whole account, when its budget or its check changes.
	Accounted session.Type[Account] = "goal/account"
	// Spent logs only the tokens that have been spent.
	Spent session.Type[Account] = "goal/spent"
)

// Account is a goal's budget and check.
type Account struct {
	GoalID string `json:"goalId"`
	wire.GoalAccount
}

// Round is what the source of a round's prompt says.
type Round struct {
	GoalID   string `json:"goalId"`
	Revision int    `json:"revision"`
	Round    int    `json:"round"`
}

const sourceKind = "goal"

// RoundOf returns the round that a message starts, if it claims to start one.
func RoundOf(m *llm.Message) (round Round, claims bool) {
	if m == nil || m.Source.Kind != sourceKind {
		return round, false
	}
	round, _ = jsonx.Decode[Round](jsonx.Must(m.Source.Extra)) // A malformed one matches no goal.
	return round, true
}

func (r Round) source() llm.Source {
	extra, _ := jsonx.Decode[map[string]json.RawMessage](jsonx.Must(r))
	return llm.Source{Kind: sourceKind, Extra: extra}
}
