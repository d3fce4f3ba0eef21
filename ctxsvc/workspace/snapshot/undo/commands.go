package undo

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

const (
	busy        fault.Code = "UNDO_BUSY"
	readOnly    fault.Code = "UNDO_READ_ONLY"
	noArguments fault.Code = "UNDO_ARGUMENTS"
	badTurn     fault.Code = "DIFF_ARGUMENTS"
	noSuchTurn  fault.Code = "NO_SUCH_TURN"
	notChanged  fault.Code = "NOTHING_TO_REVERT"
	notReverted fault.Code = "NOT_REVERTED"
	editedSince fault.Code = "EDITED_SINCE"
)

func ownCommands() []string { return []string{"diff", "undo", "redo"} }

func (s *service) addCommands(c *cordis.Context) error {
	registry := commands.Key.Use(c)
	return errors.Join(
		registry.Register(c, commands.Command{
			Name:        "diff",
			Description: "Show what this session, or one turn, has changed",
			Usage:       "[last | TURN]",
			Run:         s.diff,
		}),
		registry.Register(c, commands.Command{
			Name:        "undo",
			Description: "Take back the last turn: its changes to files, and its messages",
			Usage:       "[rest]",
			Run: func(ctx context.Context, a *agent.Agent, input string) (string, error) {
				if input == "rest" {
					return s.idleCommand((*restoration).undoRest)(ctx, a, "")
				}
				return s.idleCommand((*restoration).undo)(ctx, a, input)
			},
		}),
		registry.Register(c, commands.Command{
			Name:        "redo",
			Description: "Bring back the turn that was last undone",
			Run:         s.idleCommand((*restoration).redo),
		}),
	)
}

func (s *service) idleCommand(
	run func(*restoration) (fault.Message, error),
) func(context.Context, *agent.Agent, string) (string, error) {
	return func(ctx context.Context, a *agent.Agent, input string) (output string, err error) {
		if input != "" {
			return "", noArguments.Errorf("repeat the command to go further: the only argument is rest, for /undo")
		}
		err = s.whileIdle(ctx, a, func(r *restoration) error {
			said, err := run(r)
			output = commands.Say(ctx, said)
			return err
		})
		return output, err
	}
}

// undo restores the files first, so that one which is cut short can simply be repeated.
func (r *restoration) undo() (fault.Message, error) {
	if len(r.turns) == 0 {
		return fault.Code("NOTHING_TO_UNDO").Messagef("There is nothing to undo."), nil
	}
	last := r.turns[len(r.turns)-1]
	parts, gone := partsOf(r.store, []turn{last}, r.reverted)
	if err := r.beginUndo(last, parts); err != nil {
		return fault.Message{}, err
	}
	r.sparesUnsure = true
	if err := r.apply(reverse(parts)); err != nil {
		return fault.Message{}, err
	}
	err := r.agent.Session().Update(func(tx *session.Tx) error {
		if _, err := spared.Add(tx, r.untouched); err != nil {
			return err
		}
		_, err := session.Rewound.Add(tx, session.Rewind{To: last.start})
		return err
	})
	return r.undid(last, missed(last, gone)), err
}

// undoRest takes back what the last undo left because it may have been the person's own.
func (r *restoration) undoRest() (fault.Message, error) {
	if len(r.undone) == 0 {
		return nothingLeft(), nil
	}
	last := r.undone[len(r.undone)-1]
	parts, _ := partsOf(r.store, []turn{last}, r.reverted) // The undo has said if any are gone.
	unsure := map[string]bool{}
	for i, p := range parts {
		isSpared := last.spared.has(p.id)
		parts[i] = p.only(func(_ snapshot.Change, at int) bool { return isSpared(at) })
		for _, change := range parts[i].changes {
			for path := change.Path; isUnsure(change) && path != "/"; path = filepath.Dir(path) {
				unsure[path] = true // A directory stayed for the sake of the file.
			}
		}
	}
	if len(unsure) == 0 {
		return nothingLeft(), nil
	}
	for i, p := range parts {
		parts[i] = p.only(func(change snapshot.Change, at int) bool {
			if !unsure[change.Path] {
				r.untouched.add(p.id, at)
			}
			return unsure[change.Path]
		})
	}
	r.isRepeated = true // An earlier attempt may have been cut short.
	if err := r.apply(reverse(parts)); err != nil {
		return fault.Message{}, err
	}
	return r.undid(last, nil), stillSpared.Append(r.agent.Session(), r.untouched)
}

func nothingLeft() fault.Message {
	return fault.Code("NOTHING_LEFT").Messagef("No /undo has left an edit that may be yours.")
}

// beginUndo leaves a mark, by which a second attempt tells the files that the first restored from
// those that the person did. A redo must bring back only the former.
func (r *restoration) beginUndo(last turn, parts []part) error {
	r.isRepeated = last.halfUndone
	if len(parts) == 0 || r.policy.Mode == sandbox.ReadOnly {
		return nil
	}
	if err := undoing.Append(r.agent.Session(), struct{}{}); err != nil {
		return err
	}
	return r.agent.Session().Sync()
}

func (r *restoration) redo() (fault.Message, error) {
	if len(r.undone) == 0 {
		return fault.Code("NOTHING_TO_REDO").Messagef("There is nothing to redo."), nil
	}
	next := r.undone[len(r.undone)-1]
	for id, positions := range r.reverted.Changes {
		next.spared.add(id, positions...)
	}
	parts, gone := partsOf(r.store, []turn{next}, next.spared)
	if err := r.apply(parts); err != nil {
		return fault.Message{}, err
	}
	err := session.Rewound.Append(r.agent.Session(), session.Rewind{To: next.undoneAt})
	return r.redid(next, missed(turn{}, gone)), err
}

func (s *service) diff(ctx context.Context, a *agent.Agent, input string) (string, error) {
	here, err := s.worldOf(a)
	if err != nil {
		return "", err
	}
	if err := s.catchUp(ctx, a, here); err != nil {
		return "", err
	}
	t, number := timelineOf(a.Session().Events()), 0
	if input == "last" {
		number = len(t.turns)
	} else if input != "" {
		if number, err = strconv.Atoi(input); err != nil {
			return "", badTurn.Errorf("/diff takes nothing, last, or the number of a turn")
		}
	}
	turns, err := t.pick(number)
	if err != nil {
		return "", err
	}
	parts, gone := partsOf(here.Snapshots, turns, t.reverted)
	output := patchOf(diffsOf(here.Snapshots, here.Policies.Resolve(a).Workspace, parts))
	var gaps turn
	for _, each := range turns {
		gaps.gap = cmp.Or(each.gap, gaps.gap)
	}
	if unknown := missed(gaps, gone); len(unknown) > 0 {
		return strings.TrimSpace(output + "\nNot shown:\n" + commands.Lines(unknown...).Text), nil
	}
	if output == "" {
		return commands.Say(ctx, fault.Code("NO_CHANGES").Messagef("No files have been changed.")), nil
	}
	return output, nil
}
