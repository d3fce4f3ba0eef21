package tool

import (
	"context"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/dsh-go/dsh/ctxsvc/fs"
	"github.com/dsh-go/dsh/ctxsvc/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/tools"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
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
		if w.Operation = "update"; max(int(size), len(w.After)) < t.files.DiffBasisMaxBytes() {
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

// update is what write and edit share. It returns the path to show.
func (t *toolset) update(ctx context.Context, call *tools.Call, path string, escalation sandbox.Escalation,
	intent cordis.Waterfall[fs.Access, fs.Guard], change fs.Change) (string, error) {
	policy, err := escalation.Resolve(ctx, t.c, call, t.policies)
	if err != nil {
		return "", err
	}
	target, err := fs.Locate(t.files, call.Agent, policy, path)
	if err != nil {
		return "", err
	}
	access := fs.Access{Agent: call.Agent, Target: target}
	guard, err := intent.Run(ctx, t.scope(call), access, func(context.Context) (fs.Guard, error) { return fs.Guard{}, nil })
	if err != nil {
		return "", err
	}
	version, err := t.files.Update(ctx, policy, target, guard, change)
	if err == nil {
		fs.Observed.Notify(t.scope(call), fs.Observation{Access: access, Version: version, Wrote: true})
	}
	return target.Path, err
}

func readText(file io.Reader, size int64) (string, error) {
	var content strings.Builder
	content.Grow(int(size))
	if _, err := io.Copy(&content, io.LimitReader(file, maxEditBytes)); err != nil {
		return "", err
	}
	if !utf8.ValidString(content.String()) || strings.Contains(content.String(), "\x00") {
		return "", fs.NotText.Errorf(notText)
	}
	return content.String(), nil
}

// diff is logged with the result of a write or an edit, for front ends to show.
type diff struct {
	Path string `json:"path"`
	Diff string `json:"diff"` // unified, and ending with … if it was cut
}

func diffOf(path, before, after string) any {
	const maxBasis, maxShown = 4 << 20, 16 << 10
	if len(before)+len(after) > maxBasis {
		return nil
	}
	return diff{path, text.Clip(udiff.Unified(path, path, before, after), maxShown)}
}
