package undo

import (
	"maps"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot"
	"github.com/dsh-go/dsh/runtime/fault"
)

func (r *restoration) undid(t turn, unknown []fault.Message) fault.Message {
	const format = "Undid “%s”. Files restored: %d."
	left := append(r.leftLines(), unknown...)
	if len(left) == 0 {
		return fault.Code("UNDONE").Messagef(format+" /redo brings it back.", t.prompt, len(r.restored))
	}
	if slices.Contains(slices.Collect(maps.Values(r.left)), snapshot.Unsure) {
		const advice = "If the agent's commands made those edits, /undo rest takes them back too."
		left = append(left, fault.Code("UNDO_REST").Messagef(advice))
	}
	lead := fault.Code("UNDID_IN_PART").Messagef(format+" Left as they are:", t.prompt, len(r.restored))
	return commands.Lines(slices.Insert(left, 0, lead)...)
}

func (r *restoration) redid(t turn, unknown []fault.Message) fault.Message {
	const format = "Redid “%s”. Files restored: %d."
	left := append(r.leftLines(), unknown...)
	if len(left) == 0 {
		return fault.Code("REDONE").Messagef(format, t.prompt, len(r.restored))
	}
	lead := fault.Code("REDID_IN_PART").Messagef(format+" Left as they are:", t.prompt, len(r.restored))
	return commands.Lines(slices.Insert(left, 0, lead)...)
}

// leftLines has a line for each file that was left.
func (r *restoration) leftLines() (lines []fault.Message) {
	const most = 20
	codes := map[snapshot.Outcome]fault.Code{
		snapshot.Edited: fault.Code("LEFT_EDITED"), snapshot.NotKept: fault.Code("LEFT_NOT_KEPT"),
		snapshot.Forbidden: fault.Code("LEFT_FORBIDDEN"), snapshot.Failed: fault.Code("LEFT_FAILED"),
		snapshot.Unsure: fault.Code("LEFT_UNSURE"), snapshot.Partial: fault.Code("LEFT_PARTIAL"),
	}
	for i, path := range slices.Sorted(maps.Keys(r.left)) {
		if i == most {
			return append(lines, fault.Code("LEFT_MORE").Messagef("  and %d more", len(r.left)-most))
		}
		lines = append(lines, codes[r.left[path]].Messagef("  %s (%s)", nameOf(r.policy.Workspace, path), r.left[path]))
	}
	return lines
}

// missed has a line for each reason why some changes of a turn are not known.
func missed(t turn, gone bool) (lines []fault.Message) {
	if gone {
		lines = append(lines, fault.Code("LEFT_GONE").Messagef("  changes whose copies are no longer kept"))
	}
	if t.gap != "" {
		const unrecorded = "  changes that were not recorded, because %s"
		lines = append(lines, fault.Code("LEFT_UNRECORDED").Messagef(unrecorded, t.gap))
	}
	return lines
}
