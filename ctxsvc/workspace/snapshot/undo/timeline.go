package undo

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot"
	"github.com/dsh-go/dsh/internal/text"
)

// The events of a top-level session. An undo logs undoing before it changes a file. Before its
// rewind, spared says which changes it did not take back, and stillSpared says the same after /undo rest.
const (
	began       session.Type[recording] = "snapshot/began"
	gapped      session.Type[gap]       = "snapshot/gap"
	undoing     session.Type[struct{}]  = "snapshot/undoing"
	spared      session.Type[selection] = "snapshot/spared"
	stillSpared session.Type[selection] = "snapshot/still-spared"
	reverted    session.Type[selection] = "snapshot/reverted"
)

type recording struct {
	ID snapshot.ID `json:"id"`
}

// gap says why some changes went unrecorded.
type gap struct {
	Reason  string       `json:"reason"`
	Display wire.Display `json:"display,omitzero"`
}

// selection picks changes by their positions in their recordings.
type selection struct {
	Changes map[snapshot.ID][]int `json:"changes"`
}

func (s *selection) add(id snapshot.ID, positions ...int) {
	if s.Changes == nil {
		s.Changes = map[snapshot.ID][]int{}
	}
	s.Changes[id] = append(s.Changes[id], positions...)
}

// has returns a test for the positions of one recording.
func (s selection) has(id snapshot.ID) func(position int) bool {
	sorted := slices.Sorted(slices.Values(s.Changes[id]))
	return func(position int) bool {
		_, found := slices.BinarySearch(sorted, position)
		return found
	}
}

// turn is what a person asked for, with the goal rounds and background work that it led to.
type turn struct {
	start      int // a seq
	prompt     string
	recordings []snapshot.ID
	gap        string
	halfUndone bool // An undo began, and was cut short.

	// These are set while it is undone.
	undoneAt int
	spared   selection
}

// timeline is the turns of a log.
type timeline struct {
	turns    []turn
	undone   []turn // The last is the next to redo.
	reverted selection
}

func timelineOf(log []session.Event) *timeline {
	t := new(timeline)
	var command string // This was typed since the last turn, and may be the cause of what follows.
	var lastSpared selection
	opened, asked := -1, false // These are the start of the open turn, and whether a person spoke in it.
	for _, e := range log {
		// An event that cannot be read counts as an empty one.
		switch e.Type {
		case string(commands.Began):
			if use, _ := commands.Began.Read(e); opened < 0 && !slices.Contains(ownCommands(), use.Name) {
				command = strings.TrimSpace("/" + use.Name + " " + use.Input)
			}
		case string(session.TurnStart):
			opened, asked = e.Seq, false
			t.work(e.Seq, command)
			command = ""
		case string(session.TurnEnd):
			opened = -1
		case string(session.UserMessage):
			if opened < 0 || asked || session.Rewrites(e) {
				continue
			}
			if message, _ := session.UserMessage.Read(e); message != nil && message.Source.Kind == llm.FromUser {
				asked = true
				t.ask(opened, message.Text())
			}
		case string(began):
			started, _ := began.Read(e)
			current := t.work(e.Seq, command)
			current.recordings, command = append(current.recordings, started.ID), ""
			asked = true // Steering that comes later cannot part a turn from its changes.
		case string(gapped):
			if missed, _ := gapped.Read(e); len(t.turns) > 0 {
				t.turns[len(t.turns)-1].gap = missed.Reason
			}
		case string(reverted):
			picked, _ := reverted.Read(e)
			for id, positions := range picked.Changes {
				t.reverted.add(id, positions...)
			}
		case string(undoing):
			if len(t.turns) > 0 {
				t.turns[len(t.turns)-1].halfUndone = true
			}
		case string(spared):
			lastSpared, _ = spared.Read(e)
		case string(stillSpared):
			if len(t.undone) > 0 {
				t.undone[len(t.undone)-1].spared, _ = stillSpared.Read(e)
			}
		case string(session.Rewound):
			rewind, _ := session.Rewound.Read(e)
			t.rewind(e.Seq, rewind.To, lastSpared)
		}
	}
	return t
}

// work returns the turn that new work belongs to. After it, nothing can be redone.
func (t *timeline) work(seq int, command string) *turn {
	if command != "" || len(t.turns) == 0 || len(t.undone) > 0 {
		t.ask(seq, cmp.Or(command, "(no prompt)"))
	}
	t.undone = nil
	return &t.turns[len(t.turns)-1]
}

func (t *timeline) ask(start int, prompt string) {
	if len(t.turns) == 0 || t.turns[len(t.turns)-1].start != start {
		t.turns = append(t.turns, turn{start: start})
	}
	t.turns[len(t.turns)-1].prompt = text.Line(text.Clip(prompt, 400), 60)
}

func (t *timeline) rewind(seq, to int, left selection) {
	if last := len(t.undone) - 1; last >= 0 && t.undone[last].undoneAt == to {
		t.turns, t.undone = append(t.turns, t.undone[last]), t.undone[:last]
		return
	}
	for last := len(t.turns) - 1; last >= 0 && t.turns[last].start >= to; last-- {
		undone := t.turns[last]
		undone.undoneAt, undone.spared, undone.halfUndone = seq, left, false
		t.turns, t.undone = t.turns[:last], append(t.undone, undone)
	}
}

// pick returns one turn by its number, or all for 0.
func (t *timeline) pick(number int) ([]turn, error) {
	if number < 0 || number > len(t.turns) {
		return nil, noSuchTurn.Errorf("there is no turn %d: this session has %d", number, len(t.turns))
	}
	if number == 0 {
		return t.turns, nil
	}
	return t.turns[number-1 : number], nil
}
