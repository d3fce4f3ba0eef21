package tool

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dsh-go/dsh/ctxsvc/fs"
	"github.com/dsh-go/dsh/ctxsvc/tools"
)

const (
	bom = "\uFEFF"
	// A NUL among this many leading bytes marks a file as binary.
	sniffBytes = 8192
)

type readArgs struct {
	FilePath string `json:"file_path" doc:"Absolute, or relative to the working directory."`
	Offset   *int   `json:"offset,omitzero" doc:"The first line to show, counted from 1."`
	Limit    *int   `json:"limit,omitzero" doc:"How many lines to show."`
}

type window struct {
	Path       string `json:"path"`
	Offset     int    `json:"offset"`
	Lines      []line `json:"lines"`
	TotalLines int    `json:"totalLines"`

	capped bool // the limit on bytes ended it
}

type line struct {
	Number int    `json:"number"`
	Text   string `json:"text"`
}

func (t *toolset) readTool() tools.Tool {
	return tools.Define(tools.Tool{
		Name: "read",
		Description: fmt.Sprintf("Read a UTF-8 text file, at most %d lines at a time. Each line is shown as `<number>: <text>`, "+
			"and a footer says where to continue. Give offset and limit only to see one part of a long file.", t.ReadLimit),
		ReadOnly:   true,
		Concurrent: tools.Always,
	}, t.read, renderWindow)
}

func (t *toolset) read(ctx context.Context, call *tools.Call, args readArgs) (window, error) {
	w, limit := window{Offset: 1}, t.ReadLimit
	if args.Offset != nil {
		w.Offset = *args.Offset
	}
	if args.Limit != nil {
		limit = *args.Limit
	}
	if w.Offset < 1 || limit < 1 || limit > t.ReadLimit {
		return w, tools.InvalidArgs.Errorf("offset must be at least 1, and limit from 1 to %d", t.ReadLimit)
	}
	policy := t.policies.Resolve(call.Agent)
	target, err := fs.Locate(t.files, call.Agent, policy, args.FilePath)
	if err != nil {
		return w, err
	}
	file, info, err := t.files.Open(policy, target)
	if err == nil {
		defer file.Close()
		w.Path = target.Path
		err = t.fill(&w, limit, &textReader{ctx: ctx, file: file, path: target.Path}, info.Size)
	}
	if err == nil && w.Offset > max(w.TotalLines, 1) {
		return w, fs.NotFound.Errorf("offset %d is past the end of %s, which has %d lines", w.Offset, w.Path, w.TotalLines)
	}
	if err == nil || errors.Is(err, fs.NotFound) {
		fs.Observed.Notify(t.scope(call), fs.Observation{Access: fs.Access{Agent: call.Agent, Target: target}, Version: info.Version})
	}
	return w, err
}

// fill takes the window's lines from a file and counts the others, in constant memory.
func (t *toolset) fill(w *window, limit int, file io.Reader, size int64) error {
	// A line that fills the buffer is certainly one to cut.
	lines := bufio.NewReaderSize(file, max(utf8.UTFMax*(t.ReadMaxLineLength+2), int(min(size, 256<<10))))
	var err error
	if w.TotalLines, err = skipLines(lines, w.Offset-1); err != nil {
		return err
	}
	for room := t.ReadMaxBytes; len(w.Lines) < limit && !w.capped; {
		raw, err := lines.ReadSlice('\n')
		if w.TotalLines == 0 {
			raw = bytes.TrimPrefix(raw, []byte(bom))
		}
		text := t.clip(raw)
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = lines.ReadSlice('\n')
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		} else if len(raw) == 0 {
			return nil
		}
		w.TotalLines++
		room -= len(text) + 1
		if w.capped = room < -1 && len(w.Lines) > 0; !w.capped {
			w.Lines = append(w.Lines, line{w.TotalLines, text})
		}
	}
	rest, err := skipLines(lines, math.MaxInt)
	w.TotalLines += rest
	return err
}

func (t *toolset) clip(raw []byte) string {
	raw = bytes.TrimSuffix(bytes.TrimSuffix(raw, []byte("\n")), []byte("\r"))
	if len(raw) <= t.ReadMaxLineLength {
		return string(raw)
	}
	end := 0
	for range t.ReadMaxLineLength {
		_, size := utf8.DecodeRune(raw[end:])
		end += size
	}
	if end == len(raw) {
		return string(raw)
	}
	return fmt.Sprintf("%s... (line truncated to %d chars)", raw[:end], t.ReadMaxLineLength)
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
				_, _ = lines.ReadSlice('\n') // it is in the buffer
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
	partial []byte // the start of a character that the last read cut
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
	if r.offset += n; binary || !r.valid(p[:n]) || err != nil && len(r.partial) > 0 {
		return 0, fs.NotText.Errorf("%s: %s", r.path, notText)
	}
	return n, err
}

const notText = "not UTF-8 text: the file is binary or in another encoding"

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

func renderWindow(_ readArgs, w window) string {
	var out strings.Builder
	for _, l := range w.Lines {
		out.WriteString(strconv.Itoa(l.Number) + ": " + l.Text + "\n")
	}
	if len(w.Lines) > 0 {
		out.WriteByte('\n')
	}
	last, reason := w.Offset+len(w.Lines)-1, ""
	if w.capped {
		reason = "Output capped by size. "
	}
	if last < w.TotalLines {
		fmt.Fprintf(&out, "(%sShowing lines %d-%d of %d. Use offset=%d to continue.)", reason, w.Offset, last, w.TotalLines, last+1)
	} else {
		fmt.Fprintf(&out, "(End of file - total %d lines)", w.TotalLines)
	}
	return envelope(w.Path, out.String())
}
