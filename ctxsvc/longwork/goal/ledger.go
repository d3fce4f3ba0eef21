package goal

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// Ledger replays a log's goal. It is strict: a record that the service could not
// have written is an error, never skipped. The zero value is an empty log's.
type Ledger struct {
	Goal *View    // nil if there is none; never armed
	ids  []string // of every goal so far
	// sameSince is the first revision that differs from the present one in nothing but its round limit.
	sameSince int
}

// accepts reports whether a caller that saw ref may apply a verb. A new round limit
// says nothing of whether the objective is met or blocked, so it voids neither report.
func (l *Ledger) accepts(verb Verb, ref Ref) bool {
	if verb == Finish || verb == Block {
		return ref.ID == l.Goal.ID && l.sameSince <= ref.Revision && ref.Revision <= l.Goal.Revision
	}
	return ref == l.Goal.Ref()
}

// Fold applies the next event of the log.
func (l *Ledger) Fold(e session.Event) (err error) {
	switch {
	case Logged.Is(e):
		err = l.foldRecord(e.Data)
	case Accounted.Is(e), Spent.Is(e):
		err = l.foldAccount(e)
	case session.UserMessage.Is(e) && bytes.Contains(e.Data, []byte(`"`+sourceKind+`"`)):
		m, _ := session.UserMessage.Read(e)
		if round, claims := RoundOf(m); claims {
			err = l.foldRound(round)
		}
	}
	if err != nil {
		return session.Corrupt.Errorf("the goal's history is damaged at event %d: %s", e.Seq, err)
	}
	return nil
}

// nextRound returns the only round that may start now, if any may.
func (l *Ledger) nextRound() (Round, bool) {
	if l.Goal == nil || l.Goal.Phase != Active || l.Goal.RoundsStarted >= l.Goal.MaxGoalRounds {
		return Round{}, false
	}
	return Round{l.Goal.ID, l.Goal.Revision, l.Goal.RoundsStarted + 1}, true
}

func (l *Ledger) foldRound(round Round) error {
	if due, ok := l.nextRound(); !ok || round != due {
		return fmt.Errorf("round %d of revision %d was not due", round.Round, round.Revision)
	}
	l.Goal.RoundsStarted++
	return nil
}

func (l *Ledger) foldAccount(e session.Event) error {
	account, err := Accounted.Read(e)
	switch {
	case err != nil || l.Goal == nil || l.Goal.ID != account.GoalID:
	case Spent.Is(e):
		l.Goal.Tokens = account.Tokens
	default:
		l.Goal.GoalAccount = account.GoalAccount
	}
	return err
}

func (l *Ledger) foldRecord(data []byte) error {
	var r record
	if err := jsonx.Strict(data, &r); err != nil {
		return err
	}
	switch {
	case !r.wellFormed():
		return errors.New("the record has another version, or not the keys of its operation")
	case r.Operation != Create && l.Goal == nil:
		return fmt.Errorf("there is no goal to %s", r.Operation)
	case r.Operation != Clear:
		snapshot := View{Goal: *r.Goal, RoundsStarted: *r.RoundsStarted}
		snapshot.CreatedAt, snapshot.UpdatedAt = *r.CreatedAt, *r.UpdatedAt
		return l.foldSnapshot(r.Operation, snapshot)
	case *r.Cleared != Ref{l.Goal.ID, l.Goal.Revision + 1}, *r.ClearedAt < l.Goal.UpdatedAt:
		return errors.New("the tombstone does not follow the current goal")
	}
	l.Goal = nil
	return nil
}

func (l *Ledger) foldSnapshot(verb Verb, got View) error {
	want, err := l.expect(verb, got)
	if err = errors.Join(err, checkContent(got.Goal)); err != nil {
		return err
	}
	got.GoalAccount = want.GoalAccount // The account has events of its own.
	want.UpdatedAt = max(want.UpdatedAt, got.UpdatedAt)
	if !reflect.DeepEqual(got, want) {
		return fmt.Errorf("%s cannot lead to this goal", verb)
	}
	if verb != Edit || got.Objective != l.Goal.Objective {
		l.sameSince = got.Revision
	}
	l.Goal = &got
	if verb == Create {
		l.ids = append(l.ids, got.ID)
	}
	return nil
}

// expect returns what verb leads to, taking from got only what the verb may choose.
func (l *Ledger) expect(verb Verb, got View) (want View, err error) {
	switch {
	case verb != Create:
		want, err = l.Goal.after(verb)
	case got.ID == "", got.CreatedAt < 0, slices.Contains(l.ids, got.ID), l.Goal != nil && l.Goal.Phase != Complete:
		err = errors.New("the new goal reuses an id or replaces an unfinished goal")
	default:
		want.Goal = wire.Goal{ID: got.ID, Revision: 1, Phase: Active}
		want.CreatedAt, want.UpdatedAt = got.CreatedAt, got.CreatedAt
	}
	switch verb {
	case Create, Edit:
		want.Objective, want.MaxGoalRounds = got.Objective, got.MaxGoalRounds
	case Block:
		want.BlockedReason = got.BlockedReason
	}
	return want, err
}

// after is the table of transitions, for the service and for replay alike.
func (v View) after(verb Verb) (View, error) {
	from, allowed := v.Phase, false
	switch verb {
	case Edit, Clear:
		allowed = true
	case Pause:
		v.Phase, allowed = Paused, from == Active
	case Block:
		v.Phase, allowed = Blocked, from == Active
	case Finish:
		v.Phase, allowed = Complete, from != Complete
	case Resume:
		v.Phase, allowed = Active, from != Complete
		if allowed && v.RoundsStarted >= v.MaxGoalRounds {
			return v, InvalidTransition.Errorf("the goal has used all %d of its rounds: "+
				"raise maxGoalRounds to resume it", v.MaxGoalRounds)
		}
	}
	if !allowed {
		return v, InvalidTransition.Errorf("cannot %s a goal that is %s", verb, from)
	}
	v.Revision++
	if v.Phase != Blocked {
		v.BlockedReason = nil
	}
	return v, nil
}

func checkContent(goal wire.Goal) error {
	trimmed := func(s string) bool { return s != "" && s == strings.TrimSpace(s) }
	switch blocker := goal.BlockedReason; {
	case !trimmed(goal.Objective):
		return InvalidObjective.Errorf("the objective must not be blank")
	case goal.MaxGoalRounds < 1 || goal.MaxGoalRounds >= 1<<53:
		return InvalidMaxRounds.Errorf("the round limit (maxGoalRounds) must be a positive integer")
	case goal.Phase == Blocked && (blocker == nil || !trimmed(blocker.Message) || !kebabCase(blocker.Code)):
		return InvalidBlockReason.Errorf("a blocker needs a message and a kebab-case code")
	}
	return nil
}

func kebabCase(code string) bool {
	malformed := func(word string) bool {
		return word == "" || strings.Trim(word, "abcdefghijklmnopqrstuvwxyz0123456789") != ""
	}
	return !slices.ContainsFunc(strings.Split(code, "-"), malformed) && code[0] >= 'a'
}
