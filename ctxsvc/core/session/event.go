package session

import (
	"encoding/json"
	"fmt"

	"github.com/dsh-go/dsh/internal/jsonx"
)

// Event is one entry of a log. It never changes once committed.
type Event struct {
	Type      string          `json:"type"`
	Seq       int             `json:"seq"`
	Time      int64           `json:"time"` // Unix milliseconds
	Data      json.RawMessage `json:"data"`
	SurfaceOp *SurfaceOp      `json:"surfaceOp,omitzero"`
	Sources   []int           `json:"sourceEventSeqs,omitzero"`
	Ignorable bool            `json:"ignorable,omitzero"`
}

// SurfaceOp says where an event's message goes in the model's history: at the
// end, or in the place of the nodes from seq Start through seq End.
type SurfaceOp struct {
	Replace    bool
	Start, End int
}

type replaceOp struct {
	Op    string `json:"op"`
	Start int    `json:"start"`
	End   int    `json:"end"`
}

const appendOp = `"append"`

// MarshalJSON writes "append" or {op: "replace", start, end}.
func (op SurfaceOp) MarshalJSON() ([]byte, error) {
	if !op.Replace {
		return []byte(appendOp), nil
	}
	return jsonx.Marshal(replaceOp{"replace", op.Start, op.End})
}

// UnmarshalJSON reads what MarshalJSON writes.
func (op *SurfaceOp) UnmarshalJSON(data []byte) error {
	if string(data) == appendOp {
		return nil
	}
	read, err := jsonx.Decode[replaceOp](data)
	if err != nil || read.Op != "replace" {
		return fmt.Errorf("unknown surfaceOp %.60s", data)
	}
	*op = SurfaceOp{true, read.Start, read.End}
	return nil
}

// Type is a type of event with payload T. Declare it once, as a constant. A type
// that this package does not list as required is logged as ignorable, so that
// removing a plugin never makes a log unreadable.
type Type[T any] string

// Is reports whether e has this type.
func (t Type[T]) Is(e Event) bool { return e.Type == string(t) }

// Read decodes the payload of e.
func (t Type[T]) Read(e Event) (payload T, err error) {
	err = e.decode(&payload)
	return payload, err
}

func (e *Event) decode(payload any) error {
	if err := jsonx.Unmarshal(e.Data, payload); err != nil {
		return Corrupt.Errorf("event %d (%s) has a bad payload: %w", e.Seq, e.Type, err)
	}
	return nil
}

// Add commits an event. A message goes to the end of the surface and cites sources.
func (t Type[T]) Add(tx *Tx, payload T, sources ...int) (seq int, err error) {
	return tx.add(string(t), payload, nil, sources)
}

// Replace commits a message in the place of the surface nodes from seq start
// through seq end, all of which sources must list.
func (t Type[T]) Replace(tx *Tx, payload T, start, end int, sources []int) (seq int, err error) {
	return tx.add(string(t), payload, &SurfaceOp{Replace: true, Start: start, End: end}, sources)
}

// Append is [Type.Add] in a critical section of its own.
func (t Type[T]) Append(s *Session, payload T, sources ...int) error {
	return s.append(string(t), payload, sources)
}

// Last returns the payload of the latest event of this type.
func (t Type[T]) Last(s *Session) (payload T, ok bool) {
	ok = s.decodeLast(string(t), &payload)
	return payload, ok
}

// LastIn is [Type.Last] inside a critical section.
func (t Type[T]) LastIn(tx *Tx) (payload T, ok bool) {
	ok = tx.decodeLast(string(t), &payload)
	return payload, ok
}
