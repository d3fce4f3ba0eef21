package script

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/script/internal/js"
	"github.com/dsh-go/dsh/runtime/fault"
)

// The kinds of frame. A worker answers compile with ready or end, and run with
// any number of logs and calls and then end.
const (
	kindCompile   byte = iota // data is an order, and name its prelude, which is long and slow to quote
	kindRun                   // starts what was compiled last
	kindInterrupt             // may come at any time
	kindReturn                // the outcome of a synchronous call
	kindSettle                // the outcome of the asynchronous call id

	kindReady
	kindLog  // data is the text
	kindCall // name is the function, data its argument
	kindEnd  // the outcome of the job; id is reusable or spent
)

// What is left of a worker after a job.
const (
	spent uint32 = iota
	reusable
)

// order is a job as a worker gets it.
type order struct {
	Program js.Program
	Limits  Limits
}

// frame is a message between the host and a worker.
type frame struct {
	kind byte
	id   uint32
	name string
	data []byte
}

// outcomeFrame holds a value, or a code as its name and a message as its data.
func outcomeFrame(kind byte, id uint32, value []byte, err error) frame {
	if err != nil {
		return frame{kind, id, string(fault.CodeOf(err)), []byte(err.Error())}
	}
	return frame{kind, id, "", value}
}

func (f frame) outcome() (value []byte, err error) {
	switch {
	case f.name != "":
		return nil, &fault.Error{Code: fault.Code(f.name), Message: string(f.data)}
	case len(f.data) == 0:
		return nil, nil
	}
	return f.data, nil
}

// header comes before a frame's name and data.
type header struct {
	Kind                   byte
	ID, NameSize, DataSize uint32
}

// link is one end of the pipes between the host and a worker.
type link struct {
	in  *bufio.Reader
	out io.WriteCloser
}

func (l link) write(f frame) error {
	prefix, _ := binary.Append(nil, binary.LittleEndian, header{f.kind, f.id, uint32(len(f.name)), uint32(len(f.data))})
	_, err := l.out.Write(slices.Concat(prefix, []byte(f.name), f.data)) // one Write is never interleaved with another
	return err
}

func (l link) read() (frame, error) {
	var h header
	if err := binary.Read(l.in, binary.LittleEndian, &h); err != nil {
		return frame{}, err
	}
	if h.Kind > kindEnd { // text from a program that is no worker
		return frame{}, io.ErrUnexpectedEOF
	}
	size := int64(h.NameSize) + int64(h.DataSize)
	body, _ := io.ReadAll(io.LimitReader(l.in, size)) // which takes no size on trust
	if int64(len(body)) < size {
		return frame{}, io.ErrUnexpectedEOF
	}
	return frame{h.Kind, h.ID, string(body[:h.NameSize]), body[h.NameSize:]}, nil
}
