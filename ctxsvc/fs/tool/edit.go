package tool

import (
	"context"
	"io"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/dsh-go/dsh/ctxsvc/fs"
	"github.com/dsh-go/dsh/ctxsvc/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/tools"
)

// maxEditBytes bounds a file before and after an edit, which holds both in memory.
const maxEditBytes = 64 << 20

type editArgs struct {
	FilePath   string `json:"file_path" doc:"Absolute, or relative to the working directory."`
	OldString  string `json:"old_string" doc:"The exact text to replace, with its indentation and without the line numbers that read shows."`
	NewString  string `json:"new_string" doc:"What to put in its place. Empty deletes it."`
	ReplaceAll bool   `json:"replace_all,omitzero" doc:"Replace every occurrence."`
	sandbox.Escalation
}

type edited struct {
	Path   string `json:"path"`
	Before string `json:"before"`
	After  string `json:"after"`
}

func (t *toolset) editTool() tools.Tool {
	return tools.Define(tools.Tool{
		Name: "edit",
		Description: "Replace literal text in a file that you have read. Unless replace_all is set, old_string must occur " +
			"exactly once: include just enough of the lines around it to make it unique. The file keeps its line ends.",
	}, t.edit, func(args editArgs, e edited) string {
		if args.ReplaceAll {
			return "Updated " + e.Path + ": every occurrence was replaced."
		}
		return "Updated " + e.Path + "."
	})
}

func (t *toolset) edit(ctx context.Context, call *tools.Call, args editArgs) (e edited, err error) {
	if args.OldString == "" {
		return e, tools.InvalidArgs.Errorf("old_string must not be empty: to create a file, use write")
	}
	if args.OldString == args.NewString {
		return e, tools.InvalidArgs.Errorf("old_string and new_string must differ")
	}
	e.Path, err = t.update(ctx, call, args.FilePath, args.Escalation, fs.EditIntent, func(old io.Reader, size int64) (_ string, err error) {
		if old == nil {
			return "", fs.NotFound.Errorf("not found")
		} else if size >= maxEditBytes {
			return "", errTooLarge()
		}
		if e.Before, err = readText(old, size); err == nil {
			e.After, err = replace(e.Before, args.OldString, args.NewString, args.ReplaceAll)
		}
		return e.After, err
	})
	if err == nil {
		call.Meta = diffOf(e.Path, e.Before, e.After)
	}
	return e, err
}

func errTooLarge() error {
	return fs.TooLarge.Errorf("edit handles files of less than %d MiB: use a command such as sed", maxEditBytes>>20)
}

func withLF(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }

// replace matches as if every line ended with LF. It then changes only what differs
// between the two strings, so each line end that was there stays as it was. New
// ones are of the kind that the file has most of.
func replace(content, old, replacement string, all bool) (string, error) {
	if rest, ok := strings.CutPrefix(old, bom); ok && rest != "" { // leave the mark out of the match
		old, replacement = rest, strings.TrimPrefix(replacement, bom)
	}
	plain, old, replacement := withLF(content), withLF(old), withLF(replacement)
	count := strings.Count(plain, old)
	switch {
	case count == 0:
		return "", fs.EditNotFound.Errorf("old_string was not found: it must match the file exactly, white space included")
	case count > 1 && !all:
		return "", fs.AmbiguousEdit.Errorf("old_string occurs %d times: add surrounding lines to single one out, or set replace_all", count)
	case len(plain)+count*(len(replacement)-len(old)) >= maxEditBytes:
		return "", errTooLarge()
	case len(plain) == len(content):
		return strings.ReplaceAll(content, old, replacement), nil
	}
	edits := udiff.Strings(old, replacement)
	if crlfs := len(content) - len(plain); 2*crlfs > strings.Count(plain, "\n") {
		for i := range edits {
			edits[i].New = strings.ReplaceAll(edits[i].New, "\n", "\r\n")
		}
	}
	var out strings.Builder
	done := 0 // how much of plain has been taken from content
	take := func(until int) (taken string) {
		n := 0
		for ; done < until; done, n = done+1, n+1 {
			if strings.HasPrefix(content[n:], "\r\n") {
				n++
			}
		}
		taken, content = content[:n], content[n:]
		return taken
	}
	for from := 0; count > 0; count-- {
		at := from + strings.Index(plain[from:], old)
		for _, edit := range edits {
			out.WriteString(take(at+edit.Start) + edit.New)
			take(at + edit.End)
		}
		from = at + len(old)
	}
	return out.String() + content, nil
}
