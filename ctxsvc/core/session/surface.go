package session

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
)

// Node is one message of the surface and the event that holds it.
type Node struct {
	Seq     int
	Message *llm.Message
}

// Surface is the part of a log that the model sees. A copy is a snapshot: its
// slices are only ever appended to or replaced. The zero value is empty.
type Surface struct {
	Nodes      []Node
	Messages   []*llm.Message // those of Nodes, less empty assistant messages
	Generation int            // how many replacements and rewinds there have been

	edits   []edit // all that has been done to it, which a snapshot lacks
	private bool   // there are no snapshots, so a replacement need not copy
}

// Fold checks the next event of a log and applies it.
func (s *Surface) Fold(e Event) error {
	var payload any
	var err error
	switch {
	case UserMessage.Is(e):
		payload, err = UserMessage.Read(e)
	case AssistantMessage.Is(e):
		payload, err = AssistantMessage.Read(e)
	case ToolResult.Is(e):
		payload, err = ToolResult.Read(e)
	}
	if err != nil {
		return err
	}
	return s.apply(e, messageOf(payload))
}

// admit is [Surface.Fold] for the nth event of the stored log of session id.
func (s *Surface) admit(id string, n int, e Event) error {
	if err := checkKnown(id, e); err != nil {
		return err
	}
	if e.Seq != n {
		return damaged(id, n, e, fmt.Errorf("it is numbered %d", e.Seq))
	}
	if err := s.Fold(e); err != nil {
		return damaged(id, n, e, err)
	}
	return nil
}

// apply puts the message that e holds, if any, where e says.
func (s *Surface) apply(e Event, message *llm.Message) error {
	if !onSurface(e.Type) {
		if e.SurfaceOp != nil || e.Sources != nil {
			return errors.New("only messages can be placed on the surface or cite sources")
		}
		if Rewound.Is(e) {
			return s.rewind(e)
		}
		return nil
	}
	if message == nil || e.SurfaceOp == nil {
		return errors.New("the message or its surfaceOp is missing")
	}
	sources := slices.Clone(e.Sources)
	slices.Sort(sources)
	for i, source := range sources {
		if source < 0 || source >= e.Seq || i > 0 && source == sources[i-1] {
			return errors.New("sources must be distinct, earlier events")
		}
	}
	node := Node{e.Seq, message}
	if !e.SurfaceOp.Replace {
		s.push(node)
	} else if err := s.replace(e, node, sources); err != nil {
		return err
	}
	s.edits = append(s.edits, edit{Node: node, op: e.SurfaceOp, after: len(s.edits) - 1})
	return nil
}

func messageOf(payload any) *llm.Message {
	switch payload := payload.(type) {
	case *llm.Message:
		return payload
	case Reply:
		return payload.Message
	case Result:
		return payload.Message
	}
	return nil
}

// Visible reports whether the model is sent the message: an empty reply is left out.
func (n Node) Visible() bool { return n.Message.Role != llm.Assistant || len(n.Message.Content) > 0 }

func (s *Surface) push(node Node) {
	s.Nodes = append(s.Nodes, node)
	if node.Visible() {
		s.Messages = append(s.Messages, node.Message)
	}
}

func (s *Surface) replace(e Event, node Node, sortedSources []int) error {
	first, last := position(s.Nodes, e.SurfaceOp.Start), position(s.Nodes, e.SurfaceOp.End)
	if first < 0 || last < first {
		return fmt.Errorf("events %d through %d are not a range of the surface", e.SurfaceOp.Start, e.SurfaceOp.End)
	}
	for _, shadowed := range s.Nodes[first : last+1] {
		if _, cited := slices.BinarySearch(sortedSources, shadowed.Seq); !cited {
			return fmt.Errorf("the replacement does not cite event %d, which it hides", shadowed.Seq)
		}
	}
	if ToolResult.Is(e) && (first != last || !sameResult(s.Nodes[first].Message, node.Message)) {
		return errors.New("a tool result may replace only the content of one tool result")
	}
	if !s.private {
		s.Nodes, s.Messages = slices.Clone(s.Nodes), slices.Clone(s.Messages)
	}
	s.Generation++
	allVisible := len(s.Nodes) == len(s.Messages) && node.Visible()
	nodes := slices.Replace(s.Nodes, first, last+1, node)
	if allVisible { // In this usual case, a message has the position of its node.
		s.Nodes, s.Messages = nodes, slices.Replace(s.Messages, first, last+1, node.Message)
		return nil
	}
	s.Nodes, s.Messages = nodes[:0], s.Messages[:0]
	for _, node := range nodes {
		s.push(node)
	}
	return nil
}

func position(nodes []Node, seq int) int {
	return slices.IndexFunc(nodes, func(n Node) bool { return n.Seq == seq })
}

// sameResult reports whether two tool results differ at most in their content.
func sameResult(a, b *llm.Message) bool {
	if a.ID != b.ID || !a.IsToolResult() || !b.IsToolResult() {
		return false
	}
	before, after := a.Content[0], b.Content[0]
	before.Content, after.Content = nil, nil
	return reflect.DeepEqual(before, after)
}
