package subprocess

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/dsh-go/dsh/ctxsvc/workspace/spill"
)

// Output is what a program wrote to one stream, or its beginning and its end.
type Output struct {
	Text string `json:"text"`
	// Truncated says that the middle of Text is missing, as a line in it does.
	Truncated bool `json:"truncated"`
	// SpillPath then names the file that holds all of both streams.
	SpillPath string `json:"spillPath,omitzero"`
	// Base64 has the exact bytes if they are not UTF-8, and none are missing.
	Base64 string `json:"base64,omitzero"`
}

// TempFiles is a [Service] that can keep output in the temporary directory of its machine.
type TempFiles interface {
	// CreateTemp returns a new file whose path ends with name. The caller removes it.
	CreateTemp(name string) (spill.File, error)
}

// Capture keeps the two ends of a program's two streams. It is safe for concurrent use.
type Capture struct {
	Limit       int // Limit bounds the bytes that Take returns of one stream.
	SharedLimit int // SharedLimit, if not zero, bounds those that it returns of both together.
	// Spill, if set, creates the file that gets both streams, line by line as they come,
	// once a limit is passed. The file is removed if it would exceed SpillLimit or a write fails.
	Spill      func() (spill.File, error)
	SpillLimit int64

	mu             sync.Mutex
	stdout, stderr captured
	early          []byte // early is what the file will begin with.
	overflowed     bool
	file           spill.File
	closed         bool
}

// captured is one stream.
type captured struct {
	head, tail    []byte // These are the two ends of what has not been taken.
	total, unread int64
	// openLine is held back from the file, so that the other stream does not split it.
	openLine []byte
}

type captureWriter struct {
	capture *Capture
	stream  *captured
}

// Stdout returns the writer of the first stream.
func (c *Capture) Stdout() io.Writer { return captureWriter{c, &c.stdout} }

// Stderr returns the writer of the second stream.
func (c *Capture) Stderr() io.Writer { return captureWriter{c, &c.stderr} }

func (w captureWriter) Write(p []byte) (int, error) {
	const maxOpenLine = 64 << 10
	c, s := w.capture, w.stream
	c.mu.Lock()
	defer c.mu.Unlock()
	s.total += int64(len(p))
	s.keep(p, c.Limit)
	s.openLine = append(s.openLine, p...)
	end := bytes.LastIndexByte(s.openLine, '\n') + 1
	if len(s.openLine)-end > maxOpenLine {
		end = len(s.openLine)
	}
	c.save(s.openLine[:end])
	s.openLine = slices.Delete(s.openLine, 0, end)
	return len(p), nil
}

func (s *captured) keep(p []byte, limit int) {
	s.unread += int64(len(p))
	room := min(len(p), max(limit-len(s.head), 0))
	s.head = append(s.head, p[:room]...)
	s.tail = append(s.tail, p[room:]...)
	if len(s.tail) > 2*limit {
		s.tail = slices.Delete(s.tail, 0, len(s.tail)-limit)
	}
}

func (c *Capture) save(p []byte) {
	total := c.stdout.total + c.stderr.total
	if !c.overflowed {
		c.early = append(c.early, p...)
		longest := max(c.stdout.total, c.stderr.total)
		c.overflowed = longest > int64(c.Limit) || c.SharedLimit > 0 && total > int64(c.SharedLimit)
		if !c.overflowed {
			return
		}
		p, c.early = c.early, nil
		if c.Spill != nil {
			c.file, _ = c.Spill() // Without a file the output is only cut.
		}
	}
	if c.file == nil {
		return
	}
	if total <= c.SpillLimit {
		if _, err := c.file.Write(p); err == nil {
			return
		}
	}
	c.file.Close()
	_ = c.file.Remove() // It is only a leftover.
	c.file = nil
}

// flush saves the lines that have not ended.
func (c *Capture) flush() {
	for _, s := range []*captured{&c.stdout, &c.stderr} {
		if len(s.openLine) > 0 {
			c.save(s.openLine)
			s.openLine = nil
		}
	}
}

// Close marks the end of both streams. The file stays.
func (c *Capture) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flush()
	c.closed = true
	if c.file == nil {
		return nil
	}
	return c.file.Close()
}

// Take returns what was written since it was last called, in whole characters.
func (c *Capture) Take() (stdout, stderr Output) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flush()
	outLimit, errLimit := c.limitBeside(&c.stderr), c.limitBeside(&c.stdout)
	return c.take(&c.stdout, outLimit), c.take(&c.stderr, errLimit)
}

// limitBeside gives a stream half of the shared limit, and what the other leaves of its own half.
func (c *Capture) limitBeside(other *captured) int {
	if c.SharedLimit == 0 {
		return c.Limit
	}
	return min(c.Limit, c.SharedLimit-int(min(other.unread, int64(c.SharedLimit/2))))
}

func (c *Capture) take(s *captured, limit int) (output Output) {
	data, unread := slices.Concat(s.head, s.tail), s.unread
	s.head, s.tail, s.unread = nil, nil, 0
	if !c.closed {
		whole := wholeCharacters(data)
		s.keep(data[len(whole):], c.Limit)
		data, unread = whole, unread-s.unread
	}
	if unread > int64(limit) {
		output.Truncated = true
		data = cutMiddle(data, min(limit, len(data)), unread)
		if c.file != nil {
			output.SpillPath = c.file.Name()
		}
	} else if !utf8.Valid(data) {
		output.Base64 = base64.StdEncoding.EncodeToString(data)
	}
	output.Text = strings.ToValidUTF8(string(data), "\uFFFD")
	return output
}

// cutMiddle keeps limit bytes from the ends of a stream that had size, in whole lines if those are short.
func cutMiddle(data []byte, limit int, size int64) []byte {
	head, tail := wholeCharacters(data[:limit/2]), data[len(data)-limit/2:]
	if end := bytes.LastIndexByte(head, '\n'); end > len(head)/2 {
		head = head[:end+1]
	}
	if end := bytes.IndexByte(tail, '\n'); end < len(tail)/2 {
		tail = tail[end+1:]
	}
	tail = fromCharacter(tail)
	omitted := size - int64(len(head)+len(tail))
	return fmt.Appendf(nil, "%s\n[... %d bytes omitted ...]\n%s", bytes.TrimSuffix(head, []byte("\n")), omitted, tail)
}

// wholeCharacters drops a last character that has not been written in full.
func wholeCharacters(data []byte) []byte {
	for n := min(utf8.UTFMax-1, len(data)); n > 0; n-- {
		if !utf8.FullRune(data[len(data)-n:]) {
			return data[:len(data)-n]
		}
	}
	return data
}

// fromCharacter drops a first character whose start is missing.
func fromCharacter(data []byte) []byte {
	for range utf8.UTFMax - 1 {
		if len(data) > 0 && !utf8.RuneStart(data[0]) {
			data = data[1:]
		}
	}
	return data
}
