package sqlite

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
)

// A run is consecutive events in one row. Its data is one byte for the encoding,
// then for each event: flags, type, the change in time, the range it replaces,
// the changes from source to source, and its payload. Numbers are varints and
// strings follow their lengths.
type run struct {
	seq     int
	data    []byte
	payload []byte // a request header, which many sessions repeat, kept apart
	hash    [sha256.Size]byte
}

const (
	encodingPlain = iota
	encodingZstd
)

const (
	flagIgnorable = 1 << iota
	flagAppend
	flagReplace
	flagSources
	flagShared // the payload is the run's
	flagSameType
)

const (
	maxRunBytes  = 128 << 10
	compressFrom = 4 << 10
	shareFrom    = 1 << 10
)

// runID orders the rows of runs by session, and then by their first event.
func runID(key int64, seq int) int64 { return key<<32 + int64(seq) }

// checksum covers where a run belongs and which payload it uses, so that a row
// that is intact but misplaced is damage too.
func (r *run) checksum(id string) int64 {
	sum := uint32(r.seq)
	for _, part := range [][]byte{[]byte(id), r.hash[:], r.data} {
		sum = crc32.Update(sum, crc32.IEEETable, part)
	}
	return int64(sum)
}

// encodeRun takes as many events as belong in one row. A run ends with its turn,
// so that damage to it costs no earlier turn.
func (s *Store) encodeRun(events []session.Event, scratch *[]byte) (r run, rest []session.Event) {
	r.seq = events[0].Seq
	data := (*scratch)[:0]
	data = append(data, encodingPlain)
	var last session.Event
	for rest = events; len(rest) > 0 && len(data) < maxRunBytes && !session.TurnEnd.Is(last); rest = rest[1:] {
		e := rest[0]
		shared := session.RequestHeader.Is(e) && len(e.Data) >= shareFrom
		if shared && r.payload != nil {
			break
		} else if shared {
			r.payload = e.Data
			r.hash = s.hashes.Get(e.Data, bytes.Equal, sha256.Sum256)
		}
		data = appendEvent(data, e, last, shared)
		last = e
	}
	*scratch = data
	if len(data) >= compressFrom {
		if packed := s.compress([]byte{encodingZstd}, data[1:]); len(packed) < len(data) {
			data = packed
		}
	}
	r.data = bytes.Clone(data)
	return r, rest
}

func appendEvent(data []byte, e, last session.Event, shared bool) []byte {
	at := len(data)
	data = append(data, 0)
	flag := func(bit byte, set bool) bool {
		if set {
			data[at] |= bit
		}
		return set
	}
	number := func(n int) { data = binary.AppendVarint(data, int64(n)) }
	flag(flagIgnorable, e.Ignorable)
	if !flag(flagSameType, e.Type == last.Type) {
		number(len(e.Type))
		data = append(data, e.Type...)
	}
	data = binary.AppendVarint(data, e.Time-last.Time)
	flag(flagAppend, e.SurfaceOp != nil && !e.SurfaceOp.Replace)
	if flag(flagReplace, e.SurfaceOp != nil && e.SurfaceOp.Replace) {
		number(e.SurfaceOp.Start)
		number(e.SurfaceOp.End)
	}
	if flag(flagSources, e.Sources != nil) {
		number(len(e.Sources))
		previous := 0
		for _, source := range e.Sources {
			number(source - previous)
			previous = source
		}
	}
	if !flag(flagShared, shared) {
		number(len(e.Data))
		data = append(data, e.Data...)
	}
	return data
}

// cursor reads a run's data. Past the end it yields zeros and is marked bad.
type cursor struct {
	data []byte
	bad  bool
}

func (c *cursor) number() int64 {
	n, size := binary.Varint(c.data)
	if size <= 0 {
		c.bad = true
		return 0
	}
	c.data = c.data[size:]
	return n
}

// count reads how many things follow, each of which takes at least a byte.
func (c *cursor) count() int {
	n := c.number()
	if n < 0 || n > int64(len(c.data)) {
		c.bad = true
		return 0
	}
	return int(n)
}

func (c *cursor) bytes() []byte {
	n := c.count()
	taken := c.data[:n:n]
	c.data = c.data[n:]
	return taken
}

// decodeEvents appends the events of a plain run, which point into data.
func decodeEvents(events []session.Event, seq int, data, payload []byte) ([]session.Event, error) {
	before, c := len(events), cursor{data: data}
	var last session.Event
	for ; len(c.data) > 0; seq++ {
		flags := c.data[0]
		c.data = c.data[1:]
		e := session.Event{Type: last.Type, Seq: seq, Data: payload, Ignorable: flags&flagIgnorable != 0}
		if flags&flagSameType == 0 {
			e.Type = string(c.bytes())
		}
		e.Time = last.Time + c.number()
		if flags&flagReplace != 0 {
			e.SurfaceOp = &session.SurfaceOp{Replace: true, Start: int(c.number()), End: int(c.number())}
		} else if flags&flagAppend != 0 {
			e.SurfaceOp = new(session.SurfaceOp)
		}
		if flags&flagSources != 0 {
			e.Sources = make([]int, c.count())
			source := 0
			for i := range e.Sources {
				source += int(c.number())
				e.Sources[i] = source
			}
		}
		if flags&flagShared == 0 {
			e.Data = c.bytes()
		}
		if c.bad || e.Data == nil {
			return events[:before], errors.New("its record is incomplete")
		}
		events = append(events, e)
		last = e
	}
	return events, nil
}
