package session

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dsh-go/dsh/internal/jsonx"
)

// The event that leaves an imported session read-only until a person says otherwise.
const (
	sandboxMode  = "sandbox/mode"
	importedMode = `{"mode":"read-only","source":"import"}`
)

func confines(e Event) bool { return e.Type == sandboxMode && string(e.Data) == importedMode }

func confine(events []Event, at int64) []Event {
	return append(slices.Clip(events), Event{Type: sandboxMode, Seq: len(events), Time: at, Data: []byte(importedMode)})
}

// Import stores a log from anyone as history alone. Its permissions, queued input
// and check commands have no effect, and the session is read-only, because the log
// also chooses the directory that a wider sandbox would open.
func (s *Service) Import(header Header, events []Event, images ...[]byte) error {
	events, err := adopt(header, events)
	if err != nil {
		return err
	}
	for i := range events {
		if err := disarm(&events[i]); err != nil {
			return fmt.Errorf("%s: %w", header.ID, err)
		}
	}
	// A time in the future would keep it the latest session of its directory.
	at := min(events[len(events)-1].Time, time.Now().UnixMilli())
	return s.put(header, confine(events, at), readerOf(images))
}

// disarm takes away whatever an event would grant or run. The types are spelt out
// because they belong to plugins, which need not be mounted when a log is imported.
func disarm(e *Event) error {
	switch e.Type {
	case sandboxMode, "permission/preset", "approval/policy", approvalRules, "agent/inbox/spliced":
		e.Type, e.Ignorable = "imported/"+e.Type, true
	case "goal/account":
		var withoutCheck struct {
			GoalID string `json:"goalId"`
			Budget int    `json:"tokenBudget,omitzero"`
			Tokens int    `json:"tokens,omitzero"`
		}
		if err := e.decode(&withoutCheck); err != nil {
			return err
		}
		e.Data = jsonx.Must(withoutCheck)
	}
	if strings.HasPrefix(e.Type, "run/") {
		return errors.New("it is the journal of a workflow run, which holds code to run: it is imported only on trust")
	}
	return nil
}

// ImportTrusted stores one of the user's own logs with all that it grants and holds.
func (s *Service) ImportTrusted(header Header, events []Event, images ...[]byte) error {
	events, err := adopt(header, events)
	if err != nil {
		return err
	}
	return s.put(header, events, readerOf(images))
}

// adopt returns a copy of a log that passes [Verify]. Events that this version
// does not know become ignorable, unless they would change the history.
func adopt(header Header, events []Event) ([]Event, error) {
	if len(events) == 0 {
		return nil, Corrupt.Errorf("session %s has no events", header.ID)
	}
	events = slices.Clone(events)
	for i := range events {
		if e := &events[i]; !Required(e.Type) {
			e.Ignorable = e.SurfaceOp == nil
		}
	}
	_, err := Verify(header, events)
	return events, err
}
