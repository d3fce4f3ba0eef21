package session

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/dsh-go/dsh/internal/jsonx"
)

// FormatVersion is the version of headers and events. Adding a type of event
// does not change it.
const FormatVersion = 0

// Header describes a session. It is fixed at creation.
type Header struct {
	Version         int    `json:"version"`
	ID              string `json:"id"`
	CreatedAt       int64  `json:"createdAt"` // Unix milliseconds
	Cwd             string `json:"cwd,omitzero"`
	ParentSession   string `json:"parentSession,omitzero"`
	SeedLength      int    `json:"seedLength,omitzero"` // how many leading events were inherited
	Origin          string `json:"origin,omitzero"`     // empty for a conversation with a person
	DelegationDepth int    `json:"delegationDepth,omitzero"`
}

// The origins of sessions that are not a person's conversations.
const (
	OriginSubagent = "subagent"  // a delegated child
	OriginToolCall = "tool-call" // what a tool acts for when it is called by hand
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
func (t Type[T]) Read(e Event) (T, error) {
	data, err := jsonx.Decode[T](e.Data)
	if err != nil {
		err = Corrupt.Errorf("event %d (%s) has a bad payload: %w", e.Seq, e.Type, err)
	}
	return data, err
}

// Add commits an event. A message goes to the end of the surface and cites sources.
func (t Type[T]) Add(tx *Tx, data T, sources ...int) (seq int, err error) {
	var op *SurfaceOp
	if onSurface(string(t)) {
		op = new(SurfaceOp)
	}
	return tx.add(string(t), data, op, sources)
}

// Replace commits a message in the place of the surface nodes from seq start
// through seq end, all of which sources must list.
func (t Type[T]) Replace(tx *Tx, data T, start, end int, sources []int) (seq int, err error) {
	return tx.add(string(t), data, &SurfaceOp{true, start, end}, sources)
}

// Append is [Type.Add] in a critical section of its own.
func (t Type[T]) Append(s *Session, data T, sources ...int) error {
	return s.Update(func(tx *Tx) error {
		_, err := t.Add(tx, data, sources...)
		return err
	})
}

// Last returns the payload of the latest event of this type.
func (t Type[T]) Last(s *Session) (data T, ok bool) {
	s.View(func(tx *Tx) { data, ok = t.LastIn(tx) })
	return data, ok
}

// LastIn is [Type.Last] inside a critical section.
func (t Type[T]) LastIn(tx *Tx) (data T, ok bool) {
	seqs := tx.Seqs(string(t))
	if len(seqs) == 0 {
		return data, false
	}
	data, err := t.Read(tx.Events()[seqs[len(seqs)-1]])
	return data, err == nil
}

// CheckVersion refuses a format that this release does not read, saying whether
// it is newer or older. what names the thing that has it.
func CheckVersion(what string, found, known int) error {
	switch {
	case found > known:
		return Unsupported.Errorf("%s has format %d, from a newer dsh (this one reads %d): upgrade dsh", what, found, known)
	case found < known:
		return Unsupported.Errorf("%s has format %d, which is older than this dsh reads (%d)", what, found, known)
	}
	return nil
}

// ParseHeader decodes a stored header. It looks at the version before the shape,
// so that a newer log is not taken for a damaged one.
func ParseHeader(what string, data []byte) (Header, error) {
	header, err := jsonx.Decode[Header](data)
	if err != nil {
		versioned, _ := jsonx.Decode[struct {
			Version int `json:"version"`
		}](data)
		header = Header{Version: versioned.Version}
	}
	if err := CheckVersion(what, header.Version, FormatVersion); err != nil {
		return header, err
	}
	if err = cmp.Or(err, CheckID(header.ID)); err != nil {
		return header, Corrupt.Errorf("%s has a damaged header: %w", what, err)
	}
	return header, nil
}
