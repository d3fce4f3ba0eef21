// Package abi is what a WASM guest and its host agree on. docs/abi.md
// describes it for other languages.
package abi

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
)

// Version is the ABI that this package describes.
const Version = 1

// The functions that a guest exports.
const (
	Describe = "dsh_describe" // config in, Manifest out; called first on every instance
	Setup    = "dsh_setup"    // config in; optional, and called instead of Describe once the manifest is known
	Dispatch = "dsh_dispatch" // frames in, frames out; never blocks
)

// MaxFrameBytes bounds one frame in either direction.
const MaxFrameBytes = 32 << 20

// Method describes a call from a guest to the host.
type Method[Request, Reply any] string

// Stream is a [Method] whose reply follows any number of items.
type Stream[Request, Item, Reply any] string

// Paced is a [Stream] whose caller sets the pace: after the first item, it is sent
// only as many as it has asked for with [More].
type Paced[Request, Item, Reply any] string

// Hook describes something that a guest registers, and the call that the host
// then makes to it.
type Hook[Spec, Request, Reply any] string

// StreamHook is a [Hook] whose reply follows any number of items. They are paced as in [Paced].
type StreamHook[Spec, Request, Item, Reply any] string

// None stands for a request or reply that carries nothing.
type None struct{}

// Sleep answers after the given number of milliseconds.
const Sleep Method[int64, None] = "sleep"

// Start has the guest loaded and called once, for no agent, as soon as its row is running.
const Start Hook[None, None, None] = "instance.start"

// Stop is called once on an instance that is being unloaded, when its other calls have ended. It has a second.
const Stop Hook[None, None, None] = "instance.stop"

// Revise changes the guest's registrations, whole or not at all, for as long as this instance runs.
const Revise Method[Revision, None] = "instance.revise"

// Revision is a change to a guest's registrations.
type Revision struct {
	Remove []int      `json:"remove,omitzero" doc:"their refs; those in the manifest are their indexes"`
	Add    []Addition `json:"add,omitzero"`
}

// Addition is a [Registration] that the manifest does not have.
type Addition struct {
	Ref     int             `json:"ref" doc:"what calls to it will carry; it comes after the manifest's indexes"`
	Method  string          `json:"method"`
	Payload json.RawMessage `json:"payload"`
}

// Manifest says what a guest adds. It depends on the guest's config alone, and
// Inject not even on that.
type Manifest struct {
	ABI           int             `json:"abi"`
	Config        json.RawMessage `json:"config,omitzero"` // the schema that the host holds the config to
	Name          string          `json:"name"`
	Version       string          `json:"version,omitzero"`
	Description   string          `json:"description,omitzero"`
	MinDsh        string          `json:"minDsh,omitzero"` // the earliest release of dsh that can run it
	Inject        []string        `json:"inject,omitzero"`
	Registrations []Registration  `json:"registrations,omitzero"`
	Error         string          `json:"error,omitzero"` // why the config was refused
}

// Registration is one use of a [Hook].
type Registration struct {
	Method  string          `json:"method"`
	Payload json.RawMessage `json:"payload"`
}

// Kind says what a frame does.
type Kind string

// The kinds of frame. Each carries the id of the call that it concerns.
const (
	Call   Kind = "call"
	Item   Kind = "item"   // one item of a stream, from the side that was called
	More   Kind = "more"   // the caller has room for as many more items as the body says
	OK     Kind = "ok"     // the body is the reply
	Error  Kind = "error"  // the body is {code, message}
	Cancel Kind = "cancel" // the caller has lost interest, but still expects an answer
)

// Frame is one message. It travels as the line "kind id ref name body", so that
// routing it never means parsing its JSON body.
type Frame struct {
	Kind Kind
	ID   uint64 // chosen by the caller
	// Ref, in a call to the guest, is the index of the registration in the
	// manifest. In a call to the host it is the id of the call being served.
	Ref  uint64
	Name string // the method of a call
	Body []byte // JSON on one line
}

// AskFor returns the frame that asks a call for n more items.
func AskFor(id uint64, n int) Frame { return Frame{Kind: More, ID: id, Body: []byte(strconv.Itoa(n))} }

// Count returns how many items a [More] frame asks for, or 0 if it is malformed.
func (f Frame) Count() int64 {
	n, err := strconv.ParseInt(string(f.Body), 10, 32)
	if err != nil {
		return 0
	}
	return max(n, 0)
}

// Append adds the frame's line to a batch.
func (f Frame) Append(batch []byte) []byte {
	batch = slices.Grow(batch, len(f.Name)+len(f.Body)+64)
	batch = append(append(batch, f.Kind...), ' ')
	batch = append(strconv.AppendUint(batch, f.ID, 10), ' ')
	batch = append(strconv.AppendUint(batch, f.Ref, 10), ' ')
	if f.Name == "" {
		f.Name = "-"
	}
	batch = append(append(batch, f.Name...), ' ')
	return append(append(batch, f.Body...), '\n')
}

// Parse splits a batch into frames, whose bodies point into it.
func Parse(batch []byte) ([]Frame, error) {
	var frames []Frame
	for line := range bytes.Lines(batch) {
		frame, ok := parseLine(line)
		if !ok || len(line) > MaxFrameBytes {
			return nil, fmt.Errorf("frame %d is not a line of the form \"kind id ref name body\" within %d MiB: %.60q",
				len(frames)+1, MaxFrameBytes>>20, line)
		}
		frames = append(frames, frame)
	}
	return frames, nil
}

func parseLine(line []byte) (_ Frame, ok bool) {
	var head [4][]byte
	for i := range head {
		if head[i], line, ok = bytes.Cut(line, []byte(" ")); !ok {
			return Frame{}, false
		}
	}
	id, idErr := strconv.ParseUint(string(head[1]), 10, 64)
	ref, refErr := strconv.ParseUint(string(head[2]), 10, 64)
	body := bytes.TrimSuffix(line, []byte("\n"))
	return Frame{Kind(head[0]), id, ref, string(head[3]), body}, idErr == nil && refErr == nil
}
