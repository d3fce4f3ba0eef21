package session

import (
	"cmp"
	"fmt"
	"slices"
)

// Rewound is logged between turns, and makes the surface what it was at an earlier point.
// To rewind to a Rewound event is to reverse it.
const Rewound Type[Rewind] = "session/rewound"

// Rewind names a point of a log.
type Rewind struct {
	To int `json:"to"` // The point is just before the event with this seq.
}

// Rewrites reports whether an event changes the surface other than by adding to its end.
func Rewrites(e Event) bool { return Rewound.Is(e) || e.SurfaceOp != nil && e.SurfaceOp.Replace }

// edit is what one event did to a surface. That of a rewind has no message and no op.
type edit struct {
	Node
	op    *SurfaceOp
	after int // This is the index of the edit whose outcome it started from, or -1.
}

func (s *Surface) rewind(e Event) error {
	rewind, err := Rewound.Read(e)
	if err != nil {
		return err
	}
	if rewind.To < 0 || rewind.To > e.Seq {
		return fmt.Errorf("there is no event %d to rewind to", rewind.To)
	}
	bySeq := func(done edit, seq int) int { return cmp.Compare(done.Seq, seq) }
	count, _ := slices.BinarySearchFunc(s.edits, rewind.To, bySeq)
	s.Nodes, s.Messages = nil, nil
	for _, node := range s.nodesAfter(count - 1) {
		s.push(node)
	}
	s.Generation++
	s.edits = append(s.edits, edit{Node: Node{Seq: e.Seq}, after: count - 1})
	return nil
}

// nodesAfter returns the nodes that the surface had after one of its edits.
func (s *Surface) nodesAfter(index int) (nodes []Node) {
	var chain []edit
	for ; index >= 0; index = s.edits[index].after {
		chain = append(chain, s.edits[index])
	}
	for _, done := range slices.Backward(chain) {
		switch {
		case done.op == nil:
		case done.op.Replace:
			nodes = slices.Replace(nodes, position(nodes, done.op.Start), position(nodes, done.op.End)+1, done.Node)
		default:
			nodes = append(nodes, done.Node)
		}
	}
	return nodes
}
