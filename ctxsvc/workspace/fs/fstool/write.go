package fstool

import (
	"context"
	"io"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

type writeArgs struct {
	FilePath string `json:"file_path"`
	Content  string `json:"content"`
	sandbox.Escalation
}

type written struct {
	Path      string  `json:"path"`
	Operation string  `json:"operation"`
	Before    *string `json:"before"`
	After     string  `json:"after"`
}

// writtenSchema is spelt out because tags cannot say that a value may be null.
const writtenSchema = `{"type":"object","properties":{"path":{"type":"string"},` +
	`"operation":{"type":"string","enum":["create","update"]},` +
	`"before":{"oneOf":[{"type":"string"},{"type":"null"}]},"after":{"type":"string"}},` +
	`"required":["path","operation","before","after"],"additionalProperties":false}`

func (t *toolset) writeTool() tools.Tool {
	return tools.Define(tools.Tool{
		Name:    "write",
		Display: wire.ToolDisplay{Kind: wire.EditTool, Path: "file_path", NewText: "content"},
		Description: "Create a text file, with any missing directories, or replace all of a file that you have read. " +
			"An existing file keeps its line ends.",
		Output: []byte(writtenSchema),
	}, t.write, func(_ writeArgs, w written) string {
		if w.Operation == "create" {
			return envelope(w.Path, "Created file")
		}
		return envelope(w.Path, "Updated file")
	})
}

func (t *toolset) write(ctx context.Context, call *tools.Call, args writeArgs) (w written, err error) {
	overwrite := func(old io.Reader, size int64) (string, error) {
		w = written{Operation: "create", After: args.Content}
		if old == nil {
			return w.After, nil
		}
		w.Operation = "update"
		// The start of a large file is enough to tell how it was saved.
		const sampleBytes = 1 << 20
		basis, ok := fs.DiffBasisKey.Get(t.c)
		if !ok {
			basis = fs.DefaultDiffBasis
		}
		data, err := io.ReadAll(io.LimitReader(old, int64(max(basis, sampleBytes))))
		if err != nil {
			return "", err
		}
		before := string(data)
		w.After = savedLike(before, w.After)
		if max(int(size), len(w.After)) < basis && isText(before) { // What is replaced need not be text.
			w.Before = &before
		}
		return w.After, nil
	}
	path, err := t.update(ctx, call, args.FilePath, args.Escalation, fs.WriteIntent, overwrite)
	w.Path = path
	if w.Before != nil {
		call.Meta = diffOf(w.Path, *w.Before, w.After)
	} else if w.Operation == "create" {
		call.Meta = diffOf(w.Path, "", w.After)
	}
	return w, err
}

// savedLike gives content the byte order mark and the line ends of the old text, neither of which
// read shows. Where those ends are mixed, a line that was there keeps its own.
func savedLike(old, content string) string {
	if content == "" || strings.Contains(old, "\x00") {
		return content
	}
	var out strings.Builder
	old, marked := strings.CutPrefix(old, bom)
	if marked {
		out.WriteString(bom)
		content = strings.TrimPrefix(content, bom)
	}
	if !strings.Contains(old, "\r\n") {
		return out.String() + content
	}
	ends := map[string][]string{}
	for line := range strings.Lines(old) {
		if text, end := cutLineEnd(line); end != "" {
			ends[text] = append(ends[text], end)
		}
	}
	usual := lineEnd(old)
	for line := range strings.Lines(content) {
		text, end := cutLineEnd(line)
		if had := ends[text]; end == "\n" && len(had) > 0 {
			end, ends[text] = had[0], had[1:]
		} else if end == "\n" {
			end = usual
		}
		out.WriteString(text + end)
	}
	return out.String()
}

func cutLineEnd(line string) (text, end string) {
	text, ended := strings.CutSuffix(line, "\n")
	if ended {
		text = strings.TrimSuffix(text, "\r")
	}
	return text, line[len(text):]
}
