package fstool

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"unicode/utf8"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
)

const (
	bom = "\uFEFF"
	// A NUL among this many leading bytes marks a file as binary.
	sniffBytes = 8192
	notText    = "not UTF-8 text: the file is binary or in another encoding"
)

// window is some of the lines of a file.
type window struct {
	Path       string `json:"path"`
	Offset     int    `json:"offset"`
	Lines      []line `json:"lines"`
	TotalLines int    `json:"totalLines"`

	capped bool // The limit on bytes ended it.
}

type line struct {
	Number int    `json:"number"`
	Text   string `json:"text"`
}

// bounds are the most that a window holds.
type bounds struct {
	lines     int
	bytes     int // The first line is taken even if it has more bytes.
	lineChars int
}

// fill takes the window's lines from a file and counts the others, in constant memory.
func (w *window) fill(file io.Reader, size int64, most bounds) (err error) {
	// A line that fills the buffer is certainly one to cut.
	lines := bufio.NewReaderSize(file, max(utf8.UTFMax*(most.lineChars+2), int(min(size, 256<<10))))
	if w.TotalLines, err = skipLines(lines, w.Offset-1); err != nil {
		return err
	}
	for used := 0; len(w.Lines) < most.lines && !w.capped; used += len("\n") {
		raw, err := lines.ReadSlice('\n')
		if w.TotalLines == 0 {
			raw = bytes.TrimPrefix(raw, []byte(bom))
		}
		text := clip(raw, most.lineChars)
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = lines.ReadSlice('\n')
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		} else if len(raw) == 0 {
			return nil
		}
		w.TotalLines++
		used += len(text)
		w.capped = used > most.bytes && len(w.Lines) > 0
		if !w.capped {
			w.Lines = append(w.Lines, line{w.TotalLines, text})
		}
	}
	rest, err := skipLines(lines, math.MaxInt)
	w.TotalLines += rest
	return err
}

// clip returns a line without its end, and cut to some characters.
func clip(raw []byte, chars int) string {
	raw = bytes.TrimSuffix(bytes.TrimSuffix(raw, []byte("\n")), []byte("\r"))
	if len(raw) <= chars {
		return string(raw)
	}
	end := 0
	for range chars {
		_, size := utf8.DecodeRune(raw[end:])
		end += size
	}
	if end == len(raw) {
		return string(raw)
	}
	return fmt.Sprintf("%s... (line truncated to %d chars)", raw[:end], chars)
}

// skipLines passes over n lines, or as many as there are.
func skipLines(lines *bufio.Reader, n int) (skipped int, err error) {
	for unfinished := false; skipped < n; {
		if _, err := lines.Peek(1); errors.Is(err, io.EOF) {
			if unfinished {
				skipped++
			}
			break
		} else if err != nil {
			return skipped, err
		}
		chunk, _ := lines.Peek(lines.Buffered())
		ends := bytes.Count(chunk, []byte("\n"))
		if skipped+ends >= n {
			for ; skipped < n; skipped++ {
				_, _ = lines.ReadSlice('\n') // It is in the buffer.
			}
			break
		}
		skipped, unfinished = skipped+ends, chunk[len(chunk)-1] != '\n'
		_, _ = lines.Discard(len(chunk))
	}
	return skipped, nil
}

// textReader fails as soon as a file proves not to be text.
type textReader struct {
	ctx     context.Context
	file    io.Reader
	path    string
	offset  int
	partial []byte // It is the start of a character that the last read cut.
}

func (r *textReader) Read(p []byte) (int, error) {
	if r.ctx.Err() != nil {
		return 0, fs.Aborted.Errorf("reading %s was cancelled", r.path)
	}
	n, err := r.file.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, fs.IOError.Errorf("%s: %w", r.path, err)
	}
	binary := r.offset < sniffBytes && bytes.IndexByte(p[:min(n, sniffBytes-r.offset)], 0) >= 0
	r.offset += n
	if binary || !r.valid(p[:n]) || err != nil && len(r.partial) > 0 {
		return 0, fs.NotText.Errorf("%s: %s", r.path, notText)
	}
	return n, err
}

func (r *textReader) valid(chunk []byte) bool {
	for ; len(r.partial) > 0 && !utf8.FullRune(r.partial); chunk = chunk[1:] {
		if len(chunk) == 0 {
			return true
		}
		r.partial = append(r.partial, chunk[0])
	}
	whole := max(len(chunk)-utf8.UTFMax+1, 0)
	for whole < len(chunk) && utf8.FullRune(chunk[whole:]) {
		whole++
	}
	valid := utf8.Valid(r.partial) && utf8.Valid(chunk[:whole])
	r.partial = append(r.partial[:0], chunk[whole:]...)
	return valid
}
