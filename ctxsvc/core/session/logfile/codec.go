// Package logfile is a session's log as a file of JSON lines, which DeepSeek Harness also reads
// and writes. Exports, imports and the JSONL store all use it.
package logfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
)

// maxImportBytes bounds what [Decode] accepts: as it comes, decompressed, and as events.
const maxImportBytes = 512 << 20

// Log is the content of one file.
type Log struct {
	Header session.Header
	Events []session.Event
	Images [][]byte // Only an export has these.
	Torn   error    // why the end of the file was dropped, if it was
}

type headerLine struct {
	Type string `json:"type"`
	session.Header
	DelegationDepth int `json:"delegationDepth"` // written even when it is 0
}

// Encode writes a log as plain text: the header, then one event on each line.
func Encode(w io.Writer, header session.Header, events []session.Event) error {
	data, err := AppendEvents(EncodeHeader(header), events, false)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// EncodeHeader returns the first line of a file.
func EncodeHeader(header session.Header) []byte {
	return append(jsonx.Must(headerLine{"session", header, header.DelegationDepth}), '\n')
}

// AppendEvents adds the lines of events to data. With packChunks, a run of chunks shares a line.
func AppendEvents(data []byte, events []session.Event, packChunks bool) ([]byte, error) {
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
	data, err := text.ReadUpTo(r, maxImportBytes)
	if err != nil {
		return Log{}, fmt.Errorf("cannot read %s: %w", name, err)
	}
	return DecodeBytes(name, data, maxImportBytes)
}

var (
	errTooLarge   = errors.New("it unpacks to more than the limit of 512 MiB")
	errUnfinished = errors.New("its last frame is unfinished")
)

// DecodeBytes is [Decode] for a file that is in memory and may unpack to limit bytes.
func DecodeBytes(name string, data []byte, limit int) (Log, error) {
	var frameErr error
	if bytes.HasPrefix(data, []byte(frameMagic)) {
		if data, frameErr = decompress(data, limit); errors.Is(frameErr, zstd.ErrDecoderSizeExceeded) {
			return Log{}, fmt.Errorf("cannot read %s: %w", name, errTooLarge)
		}
	}
	log, err := decodeLines(name, data, limit)
	if errors.Is(err, errTooLarge) {
		return Log{}, fmt.Errorf("cannot read %s: %w", name, err)
	}
	if errors.Is(frameErr, errUnfinished) {
		log.Torn = frameErr
	} else if frameErr != nil && !errors.Is(err, session.Unsupported) {
		err = session.Corrupt.Errorf("%s is damaged at event %d: %w", name, len(log.Events), frameErr)
	}
	return log, err
}

// DecodeHeader reads the first line of a file.
func DecodeHeader(name string, line []byte) (session.Header, error) {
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
func decodeLines(name string, data []byte, limit int) (log Log, err error) {
	events, number := &eventList{room: limit}, 0
	defer func() { log.Events, log.Images = events.all, events.images }()
	for line := range bytes.Lines(data) {
		number++
		whole := bytes.HasSuffix(line, []byte("\n"))
		line = bytes.TrimSpace(line)
		if len(line) == 0 {
			continue
		}
		if log.Header.ID == "" {
			if log.Header, err = DecodeHeader(name, line); err != nil {
				return log, err
			}
			continue
		}
		if log.Torn == nil {
			if err := events.addRecord(line); errors.Is(err, errTooLarge) {
				return log, fmt.Errorf("at line %d %w", number, err)
			} else if err != nil {
				log.Torn = fmt.Errorf("line %d: %w", number, err)
			}
		}
		if log.Torn != nil && whole && typeOf(line) == string(session.TurnEnd) {
			return log, session.Corrupt.Errorf("%s is damaged at event %d, %w", name, len(events.all), log.Torn)
		}
	}
	if log.Header.ID == "" {
		return log, session.Corrupt.Errorf("%s is empty", name)
	}
	return log, nil
}

// eventList gathers the events of a log within a limit on the memory that they take,
// which can be a hundred times the size of a row of chunks.
type eventList struct {
	all    []session.Event
	images [][]byte
	room   int // in bytes
}

// eventBytes is about what an event takes besides its data.
const eventBytes = 128

func (l *eventList) addRecord(line []byte) error {
	e := session.Event{Seq: -1}
	if err := jsonx.Unmarshal(line, &e); err != nil {
		return err
	}
	switch {
	case e.Seq == -1 && deltaType(e.Type) != "":
		return l.unpack(line)
	case e.Seq == -1 && e.Type == imageLineType:
		return l.addImage(line)
	case e.Type == "" || e.Data == nil:
		return errors.New("an event needs a type and data")
	}
	return l.add(e)
}

func (l *eventList) add(e session.Event) error {
	if e.Seq != len(l.all) {
		return fmt.Errorf("event %d is due, not %d", len(l.all), e.Seq)
	}
	l.room -= eventBytes + len(e.Data) + 8*len(e.Sources)
	if l.room < 0 {
		return errTooLarge
	}
	l.all = append(l.all, e)
	return nil
}
