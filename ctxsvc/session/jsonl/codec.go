package jsonl

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// MaxImportBytes bounds what [Decode] accepts, both before and after decompression.
const MaxImportBytes = 512 << 20

// Log is the content of one file.
type Log struct {
	Header session.Header
	Events []session.Event
	Torn   error // why the end of the file was dropped, if it was
}

type headerLine struct {
	Type string `json:"type"`
	session.Header
	DelegationDepth int `json:"delegationDepth"` // written even when it is 0
}

// Encode writes a log as plain text: the header, then one event on each line.
func Encode(w io.Writer, header session.Header, events []session.Event) error {
	data, err := appendEvents(encodeHeader(header), events, false)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

func encodeHeader(header session.Header) []byte {
	return append(jsonx.Must(headerLine{"session", header, header.DelegationDepth}), '\n')
}

func appendEvents(data []byte, events []session.Event, packChunks bool) ([]byte, error) {
	for len(events) > 0 {
		var record any = &events[0]
		taken := 1
		if packChunks {
			if row, n := pack(events); n > 0 {
				record, taken = row, n
			}
		}
		line, err := jsonx.Marshal(record)
		if err != nil {
			return nil, fmt.Errorf("cannot encode event %d: %w", events[0].Seq, err)
		}
		data, events = append(append(data, line...), '\n'), events[taken:]
	}
	return data, nil
}

// Decode reads a log, compressed or not, that dsh or DeepSeek Harness wrote. name
// is what errors call it. With [session.Corrupt] come the events before the damage.
func Decode(name string, r io.Reader) (Log, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), MaxImportBytes+1))
	if err == nil && len(data) > MaxImportBytes {
		err = errTooLarge
	}
	if err != nil {
		return Log{}, fmt.Errorf("cannot read %s: %w", name, err)
	}
	return decode(name, data, MaxImportBytes)
}

var (
	errTooLarge   = errors.New("it is larger than the limit of 512 MiB")
	errUnfinished = errors.New("its last frame is unfinished")
)

func decode(name string, data []byte, limit int) (Log, error) {
	var frameErr error
	if bytes.HasPrefix(data, []byte(frameMagic)) {
		if data, frameErr = decompress(data, limit); errors.Is(frameErr, zstd.ErrDecoderSizeExceeded) {
			return Log{}, fmt.Errorf("cannot read %s: %w", name, errTooLarge)
		}
	}
	log, err := decodeLines(name, data)
	if errors.Is(frameErr, errUnfinished) {
		log.Torn = frameErr
	} else if frameErr != nil && !errors.Is(err, session.Unsupported) {
		err = session.Corrupt.Errorf("%s is damaged at event %d: %w", name, len(log.Events), frameErr)
	}
	return log, err
}

func decodeHeader(name string, line []byte) (session.Header, error) {
	header, err := session.ParseHeader(name, line)
	if !errors.Is(err, session.Unsupported) && typeOf(line) != "session" {
		err = session.Corrupt.Errorf(`%s does not start with a session header, {"type":"session",...}`, name)
	}
	return header, err
}

func typeOf(line []byte) string {
	record, _ := jsonx.Decode[struct {
		Type string `json:"type"`
	}](line)
	return record.Type
}

// decodeLines drops a bad record and all after it as a torn tail, unless a turn
// ends there: a crash cannot have cut short what was followed by more.
func decodeLines(name string, data []byte) (log Log, err error) {
	number := 0
	for line := range bytes.Lines(data) {
		number++
		whole := bytes.HasSuffix(line, []byte("\n"))
		switch line = bytes.TrimSpace(line); {
		case len(line) == 0:
		case log.Header.ID == "":
			if log.Header, err = decodeHeader(name, line); err != nil {
				return log, err
			}
		default:
			if log.Torn == nil {
				if log.Events, err = appendRecord(log.Events, line); err != nil {
					log.Torn = fmt.Errorf("line %d: %w", number, err)
				}
			}
			if log.Torn != nil && whole && typeOf(line) == string(session.TurnEnd) {
				return log, session.Corrupt.Errorf("%s is damaged at event %d, %w", name, len(log.Events), log.Torn)
			}
		}
	}
	if log.Header.ID == "" {
		return log, session.Corrupt.Errorf("%s is empty", name)
	}
	return log, nil
}

func appendRecord(events []session.Event, line []byte) ([]session.Event, error) {
	e := session.Event{Seq: -1}
	if err := jsonx.Unmarshal(line, &e); err != nil {
		return events, err
	}
	switch {
	case e.Seq == -1 && deltaType(e.Type) != "":
		return unpack(events, line)
	case e.Type == "" || e.Data == nil:
		return events, errors.New("an event needs a type and data")
	case e.Seq != len(events):
		return events, fmt.Errorf("event %d is due, not %d", len(events), e.Seq)
	}
	return append(events, e), nil
}
