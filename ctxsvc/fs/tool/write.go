package tool

import (
	"context"
	"io"

	"github.com/dsh-go/dsh/ctxsvc/fs"
	"github.com/dsh-go/dsh/ctxsvc/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/tools"
)

type writeArgs struct {
	FilePath string `json:"file_path" doc:"Absolute, or relative to the working directory."`
	Content  string `json:"content" doc:"The whole of the file."`
	sandbox.Escalation
}

type written struct {
	Path      string  `json:"path"`
	Operation string  `json:"operation"`
	Before    *string `json:"before"`
	After     string  `json:"after"`
}

// writtenSchema is spelt out because tags cannot say that a value may be null.
const writtenSchema = `{"type":"object","properties":{"path":{"type":"string"},"operation":{"type":"string","enum":["create","update"]},` +
	`"before":{"oneOf":[{"type":"string"},{"type":"null"}]},"after":{"type":"string"}},` +
	`"required":["path","operation","before","after"],"additionalProperties":false}`

func (t *toolset) writeTool() tools.Tool {
	return tools.Define(tools.Tool{
		Name:        "write",
		Description: "Create a text file, with any missing directories, or replace all of a file that you have read.",
		Output:      []byte(writtenSchema),
	}, t.write, func(_ writeArgs, w written) string {
		if w.Operation == "create" {
			return envelope(w.Path, "Created file")
		}
		return envelope(w.Path, "Updated file")
	})
}

func (t *toolset) write(ctx context.Context, call *tools.Call, args writeArgs) (w written, err error) {
	w = written{Operation: "create", After: args.Content}
	w.Path, err = t.update(ctx, call, args.FilePath, args.Escalation, fs.WriteIntent, func(old io.Reader, size int64) (string, error) {
		if old == nil {
			return w.After, nil
		}
		w.Operation = "update"
		if max(int(size), len(w.After)) < t.files.DiffBasisMaxBytes() {
			if before, err := readText(old, size); err == nil { // what is replaced need not be text
				w.Before = &before
			}
		}
		return w.After, nil
	})
	if w.Before != nil {
		call.Meta = diffOf(w.Path, *w.Before, w.After)
	} else if w.Operation == "create" {
		call.Meta = diffOf(w.Path, "", w.After)
	}
	return w, err
}
