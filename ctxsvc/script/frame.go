package script

import (
	"bufio"
	"encoding/binary"
	"io"
	"os"

	"github.com/dsh-go/dsh/runtime/fault"
)

// The kinds of frame. A worker answers compile with ready or end, and run with
// any number of logs and calls and then end.
const (
	kindCompile   byte = iota // data is an order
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
	Job
	SyncNames, AsyncNames []string
}

// frame is a message between the host and a worker.
type frame struct {
	kind byte
	id   uint32
	name string
	data []byte
}

// outcome holds a value, or a code as its name and a message as its data.
func outcome(kind byte, id uint32, value []byte, err error) frame {
	if err != nil {
		return frame{kind, id, string(fault.CodeOf(err)), []byte(err.Error())}
	}
	return frame{kind, id, "", value}
}

func (f frame) err() error {
	if f.name == "" {
		return nil
	}
	return &fault.Error{Code: fault.Code(f.name), Message: string(f.data)}
}

// link is one end of the pipes between the host and a worker.
type link struct {
	in  *bufio.Reader
	out *os.File
}

const headerSize = 1 + 4 + 4 + 4

func (l link) write(f frame) error {
	b := append(make([]byte, 0, headerSize+len(f.name)+len(f.data)), f.kind)
	b = binary.LittleEndian.AppendUint32(b, f.id)
	b = binary.LittleEndian.AppendUint32(b, uint32(len(f.name)))
	b = binary.LittleEndian.AppendUint32(b, uint32(len(f.data)))
	_, err := l.out.Write(append(append(b, f.name...), f.data...)) // one Write is never interleaved with another
	return err
}

func (l link) read() (frame, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(l.in, header[:]); err != nil {
		return frame{}, err
	}
	if header[0] > kindEnd { // text from a program that is no worker
		return frame{}, io.ErrUnexpectedEOF
	}
	field := func(i int) uint32 { return binary.LittleEndian.Uint32(header[1+4*i:]) }
	body := make([]byte, int(field(1))+int(field(2)))
	_, err := io.ReadFull(l.in, body)
	return frame{header[0], field(0), string(body[:field(1)]), body[field(1):]}, err
}
