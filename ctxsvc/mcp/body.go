package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
)

// body is a response whose messages are bounded, and pass through [keepVerbatim].
type body struct {
	io.Closer
	next func() ([]byte, error)

	unread []byte
	err    error
}

func (b *body) Read(p []byte) (int, error) {
	for len(b.unread) == 0 {
		if b.err != nil {
			return 0, b.err
		}
		b.unread, b.err = b.next()
	}
	n := copy(p, b.unread)
	b.unread = b.unread[n:]
	return n, nil
}

// plainBody reads a response that is one message.
func plainBody(l *link, source io.ReadCloser) *body {
	return &body{Closer: source, next: func() ([]byte, error) {
		message, err := io.ReadAll(io.LimitReader(source, maxMessageBytes+1))
		if err != nil {
			return nil, err
		}
		if len(message) > maxMessageBytes {
			return nil, l.lose(errTooLarge())
		}
		return keepVerbatim(message), io.EOF
	}}
}

// eventBody reads a stream of server-sent events.
func eventBody(l *link, source io.ReadCloser) *body {
	lines := bufio.NewScanner(source)
	lines.Buffer(nil, maxMessageBytes)
	return &body{Closer: source, next: func() ([]byte, error) { return nextEvent(l, lines) }}
}

func nextEvent(l *link, lines *bufio.Scanner) (event []byte, end error) {
	var data []byte
	for len(event)+len(data) <= maxMessageBytes {
		if !lines.Scan() {
			end = cmp.Or(lines.Err(), io.EOF)
			break
		}
		if len(lines.Bytes()) == 0 {
			break
		}
		if part, isData := bytes.CutPrefix(lines.Bytes(), []byte("data:")); isData {
			data = append(append(data, part...), '\n')
		} else {
			event = append(append(event, lines.Bytes()...), '\n')
		}
	}
	switch {
	case errors.Is(end, bufio.ErrTooLong) || len(event)+len(data) > maxMessageBytes:
		return nil, l.lose(errTooLarge())
	case lines.Err() != nil: // Half an event is no use, and the SDK may ask for it again.
		return nil, lines.Err()
	}
	for line := range bytes.Lines(keepVerbatim(data)) {
		event = fmt.Appendf(event, "data:%s\n", bytes.TrimSuffix(line, []byte("\n")))
	}
	return append(event, '\n'), end
}
