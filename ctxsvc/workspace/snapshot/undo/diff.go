package undo

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot"
	"github.com/dsh-go/dsh/internal/text"
)

const (
	maxFileBytes = 2 << 20 // It bounds each version that is compared.
	maxDiffBytes = 1 << 20 // It bounds the diffs of all files together.
	maxPatched   = 500     // files in the output of /diff
)

// Turns implements [snapshot.History].
func (s *service) Turns(a *agent.Agent, header session.Header, log []session.Event) (turns []snapshot.Turn, _ error) {
	here, err := s.worldOfSession(a, header)
	if err != nil {
		return nil, err
	}
	t := timelineOf(log)
	for i, each := range t.turns {
		if parts, _ := partsOf(here.Snapshots, []turn{each}, t.reverted); len(spansOf(parts)) > 0 {
			turns = append(turns, snapshot.Turn{Number: i + 1, Prompt: each.prompt})
		}
	}
	return turns, nil
}

// Diff implements [snapshot.History].
func (s *service) Diff(
	a *agent.Agent, header session.Header, log []session.Event, number int,
) ([]snapshot.FileDiff, error) {
	here, err := s.worldOfSession(a, header)
	if err != nil {
		return nil, err
	}
	_, dir := launch.SplitPlace(header.Cwd)
	workspace, err := here.Files.Resolve(context.Background(), here.Cwd, dir)
	if err != nil {
		return nil, err
	}
	t := timelineOf(log)
	turns, err := t.pick(number)
	parts, _ := partsOf(here.Snapshots, turns, t.reverted) // What is gone can be neither shown nor reverted.
	return diffsOf(here.Snapshots, workspace.Key, parts), err
}

// span is a path's way from the first change to it through the last.
type span struct {
	snapshot.Change
	first, last snapshot.ID
}

// spansOf leaves out directories, and files that ended as they began.
func spansOf(parts []part) map[string]span {
	spans := map[string]span{}
	for _, p := range parts {
		for _, change := range p.changes {
			whole, ok := spans[change.Path]
			if !ok {
				whole = span{Change: change, first: p.id}
			}
			whole.After, whole.last = change.After, p.id
			spans[change.Path] = whole
		}
	}
	maps.DeleteFunc(spans, func(_ string, s span) bool {
		unknown := s.After.Kind == fs.File && s.After.Hash == ""
		return isDirectory(s.Change) || s.Before == s.After && !unknown
	})
	return spans
}

func diffsOf(store snapshot.Store, workspace string, parts []part) (diffs []snapshot.FileDiff) {
	spans, room := spansOf(parts), maxDiffBytes
	for _, path := range slices.Sorted(maps.Keys(spans)) {
		s := spans[path]
		diff := snapshot.FileDiff{Name: nameOf(workspace, path), Status: "modified", Opaque: true}
		from, to := "a/"+diff.Name, "b/"+diff.Name
		switch before, after := modeOf(s.Before), modeOf(s.After); {
		case before == "":
			diff.Status, from = "added", "/dev/null"
		case after == "":
			diff.Status, to = "deleted", "/dev/null"
		case before != after:
			diff.Modes = before + " → " + after
		}
		if room > 0 {
			if unified, ok := s.unified(store, from, to); ok && len(unified) <= maxDiffBytes/2 {
				diff.Unified, diff.Opaque = unified, false
				diff.Added, diff.Removed = text.CountChanges(unified)
				room -= len(unified)
			}
		}
		diffs = append(diffs, diff)
	}
	return diffs
}

func (s span) unified(store snapshot.Store, from, to string) (unified string, ok bool) {
	before, ok := textOf(store, s.first, s.Before)
	if !ok {
		return "", false
	}
	after, ok := textOf(store, s.last, s.After)
	if !ok {
		return "", false
	}
	return udiff.Unified(from, to, before, after), true
}

// textOf gives a link its target as its text, as git does.
func textOf(store snapshot.Store, id snapshot.ID, state snapshot.State) (string, bool) {
	if state.Kind != fs.File {
		return state.Target, utf8.ValidString(state.Target)
	}
	content, err := store.Content(id, state)
	if err != nil || len(content) > maxFileBytes {
		return "", false
	}
	return string(content), utf8.Valid(content) && !bytes.Contains(content, []byte{0})
}

// modeOf is empty for what a diff takes as missing.
func modeOf(state snapshot.State) string {
	switch state.Kind {
	case fs.Absent, fs.Directory:
		return ""
	case fs.Link:
		return "link"
	default:
		return fmt.Sprintf("%03o", state.Permissions)
	}
}

func nameOf(workspace, path string) string {
	name := strings.TrimPrefix(path, workspace+"/")
	if quoted := strconv.Quote(name); quoted != `"`+name+`"` {
		return quoted
	}
	return name
}

// patchOf lists the files, and then gives their diffs.
func patchOf(diffs []snapshot.FileDiff) string {
	var list, patch strings.Builder
	for i, diff := range diffs {
		if i == maxPatched {
			fmt.Fprintf(&list, "and %d more files\n", len(diffs)-i)
			break
		}
		fmt.Fprintf(&list, "%-8s %s", diff.Status, diff.Name)
		if diff.Opaque {
			list.WriteString("  (binary, or too large to show)")
		} else if diff.Unified != "" {
			fmt.Fprintf(&list, "  +%d -%d", diff.Added, diff.Removed)
		}
		if diff.Modes != "" {
			fmt.Fprintf(&list, "  (mode %s)", diff.Modes)
		}
		list.WriteString("\n")
		patch.WriteString(diff.Unified)
	}
	return strings.TrimRight(list.String()+"\n"+patch.String(), "\n")
}
