package transport

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
)

const (
	maxEventBytes = 16 << 20
	readBytes     = 16 << 10 // This is one TLS record. Each connection holds two such buffers.
)

// Handler takes in one event or line of a reply, and says whether that was the last.
// The data is valid during the call only.
type Handler func(data []byte) (last bool, err error)

// Events passes the data of each server-sent event to handle, until the last or [DONE].
// It fails with [llm.StreamClosed] if the body ends first.
func (r *Reply) Events(handle Handler) error {
	lines := newLineScanner(flushingReader{r})
	var data, stray []byte
	for first := true; lines.Scan(); first = false {
		line := lines.Bytes()
		if first {
			line = bytes.TrimPrefix(line, []byte("\uFEFF"))
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch {
		case len(line) == 0:
			if last, err := r.deliver(data, handle); last || err != nil {
				return err
			}
			data = data[:0]
		case string(field) == "error": // Older llama.cpp servers report failures in a field of their own.
			return StreamError(value)
		case string(field) != "data":
			if len(field) > 0 && len(stray) < maxErrorBytes {
				stray = append(stray, line...)
			}
		case len(data) == 0 && string(bytes.TrimSpace(value)) == "[DONE]":
			return nil
		case len(data)+len(value) > maxEventBytes:
			return errLongEvent()
		default:
			data = append(data, value...)
			data = append(data, '\n')
		}
	}
	if lines.Err() == nil && json.Valid(data) { // The last event lacks only its blank line.
		if last, err := r.deliver(data, handle); last || err != nil {
			return err
		}
	}
	if e := parseError(stray); e.message != "" { // The body is no stream, but an error sent as a success.
		status := http.StatusBadRequest
		if e.says(overloadWording) {
			status = http.StatusServiceUnavailable
		}
		return &llm.Failure{Code: e.code(cmp.Or(e.status, status)), Message: e.message}
	}
	return cutShort(lines, "last event")
}

// Lines is [Reply.Events] for a body that has one JSON object on each line.
func (r *Reply) Lines(handle Handler) error {
	lines := newLineScanner(flushingReader{r})
	for lines.Scan() {
		line := bytes.TrimSpace(lines.Bytes())
		if r.ended && bytes.HasPrefix(line, []byte("{")) && !json.Valid(line) {
			break // The connection ended in the middle of this line.
		}
		if last, err := r.deliver(line, handle); last || err != nil {
			return err
		}
	}
	return cutShort(lines, "last line")
}

func (r *Reply) deliver(data []byte, handle Handler) (last bool, err error) {
	data = bytes.TrimSpace(data)
	if len(data) == 0 {
		return false, nil
	}
	last, err = handle(data)
	if err != nil {
		return false, err
	}
	return last, r.checkSize()
}

func newLineScanner(r io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, readBytes), maxEventBytes)
	lines.Split(new(lineSplitter).split)
	return lines
}

// cutShort says why lines ran out before the reply's terminator.
func cutShort(lines *bufio.Scanner, terminator string) error {
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return errLongEvent()
	} else if err != nil {
		return err
	}
	return llm.StreamClosed.Errorf("the model's reply ended before its %s", terminator)
}

func errLongEvent() error {
	return llm.MalformedResponse.Errorf("one event of the model's reply is over the limit of %d MiB", maxEventBytes>>20)
}

// lineSplitter ends lines at LF, CRLF or CR, and does not search the start of a
// long line again each time more of it arrives.
type lineSplitter struct {
	searched int
	afterCR  bool
}

func (s *lineSplitter) split(data []byte, atEOF bool) (advance int, line []byte, _ error) {
	start := 0
	if s.afterCR && len(data) > 0 && data[0] == '\n' {
		start = 1
	}
	from, end := max(start, s.searched), len(data)
	if i := bytes.IndexByte(data[from:], '\n'); i >= 0 {
		end = from + i
	}
	if i := bytes.IndexByte(data[from:end], '\r'); i >= 0 {
		end = from + i
	}
	switch {
	case end < len(data):
		s.searched, s.afterCR = 0, data[end] == '\r'
		return end + 1, data[start:end], nil
	case atEOF && end > start:
		s.searched = 0
		return end, data[start:], nil
	}
	s.searched = end
	return 0, nil, nil
}
