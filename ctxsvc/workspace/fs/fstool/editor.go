package fstool

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type editorConfig struct {
	MaxOutputChars int `json:"maxOutputChars,omitzero" min:"1" doc:"characters that view shows of a file or a directory"`
}

// editor is read, write and edit as one tool, in a form that many models were trained on.
type editor struct {
	editorConfig
	workspace
}

type editorArgs struct {
	Command    string  `json:"command" enum:"view,create,str_replace,insert" doc:"What to do."`
	Path       string  `json:"path" doc:"The absolute path of a file, or for view also of a directory."`
	FileText   *string `json:"file_text,omitzero" doc:"For create: the whole of the new file."`
	OldStr     string  `json:"old_str,omitzero" doc:"For str_replace: the exact text to replace, which must occur once."`
	NewStr     *string `json:"new_str,omitzero" doc:"For str_replace: what to put in its place. For insert: the lines to add."`
	InsertLine *int    `json:"insert_line,omitzero" doc:"For insert: the line after which to add; 0 is the top."`
	ViewRange  []int   `json:"view_range,omitzero" doc:"For view: the first and the last line, counted from 1; -1 is the end."`
	sandbox.Escalation
}

// EditorPlugin registers str_replace_editor.
func EditorPlugin() plugin.Definition {
	defaults := editorConfig{MaxOutputChars: 16000}
	return plugin.Define("tool-str-replace-editor", defaults, func(c *cordis.Context, config editorConfig) error {
		e := &editor{config, workspace{c}}
		return tools.Key.Use(c).Register(c, tools.Define(tools.Tool{
			Name:    "str_replace_editor",
			Display: wire.ToolDisplay{Kind: wire.EditTool, Path: "path"},
			Description: "View a text file with line numbers or a directory two levels deep, create a file that " +
				"does not exist, or change one that you have viewed: replace a unique piece of text, or " +
				"insert lines.",
		}, e.run, func(_ editorArgs, result string) string { return result }))
	}, fs.Key, sandbox.PolicyKey, tools.Key)
}

func (e *editor) run(ctx context.Context, call *tools.Call, args editorArgs) (string, error) {
	if !filepath.IsAbs(args.Path) && !fs.StartsAtHome(args.Path) {
		return "", tools.InvalidArgs.Errorf("path must be absolute, and %.200q is not", args.Path)
	}
	var change func(content string) (string, error)
	switch args.Command {
	case "view":
		return e.view(ctx, call, args)
	case "create":
		return e.create(ctx, call, args)
	case "insert":
		if args.InsertLine == nil || args.NewStr == nil {
			return "", tools.InvalidArgs.Errorf("insert needs insert_line and new_str")
		}
		change = func(content string) (string, error) { return insert(content, *args.InsertLine, *args.NewStr) }
	default:
		if args.OldStr == "" {
			return "", tools.InvalidArgs.Errorf("str_replace needs an old_str that is not empty")
		}
		replacement := *cmp.Or(args.NewStr, new(""))
		change = func(content string) (string, error) { return replace(content, args.OldStr, replacement, false) }
	}
	done, err := e.rewrite(ctx, call, args.Path, args.Escalation, change)
	return "Updated " + done.Path + ".", err
}

func (e *editor) create(ctx context.Context, call *tools.Call, args editorArgs) (string, error) {
	if args.FileText == nil {
		return "", tools.InvalidArgs.Errorf("create needs file_text")
	}
	createOnly := func(old io.Reader, _ int64) (string, error) {
		if old != nil {
			return "", tools.InvalidArgs.Errorf("the file already exists, and create does not overwrite: use " +
				"str_replace or insert")
		}
		return *args.FileText, nil
	}
	path, err := e.update(ctx, call, args.Path, args.Escalation, fs.WriteIntent, createOnly)
	if err == nil {
		call.Meta = diffOf(path, "", *args.FileText)
	}
	return "Created " + path + ".", err
}

func (e *editor) view(ctx context.Context, call *tools.Call, args editorArgs) (string, error) {
	here, err := e.world(call)
	if err != nil {
		return "", err
	}
	target, err := here.Files.Resolve(ctx, "", args.Path)
	if err != nil {
		return "", err
	}
	if info, err := here.Files.Stat(ctx, target.Key); err == nil && info.IsDir {
		listing, err := e.list(ctx, here.Files, here.Policies.Resolve(call.Agent), target.Path, 2)
		const heading = "The files (f) and directories (d) two levels deep, less hidden ones, node_modules and " +
			"__pycache__:\n"
		return heading + text.Clip(listing, e.MaxOutputChars), err
	}
	first, most := 1, bounds{lines: math.MaxInt, bytes: utf8.UTFMax * e.MaxOutputChars, lineChars: e.MaxOutputChars}
	if span := args.ViewRange; len(span) > 0 {
		if len(span) != 2 || span[0] < 1 || span[1] < span[0] && span[1] != -1 {
			return "", tools.InvalidArgs.Errorf("view_range must be a first line, from 1, and a last line or -1")
		}
		first = span[0]
		if span[1] != -1 {
			most.lines = span[1] - first + 1
		}
	}
	w, err := e.look(ctx, call, args.Path, first, most)
	var out strings.Builder
	fmt.Fprintf(&out, "%s has %d lines:\n", w.Path, w.TotalLines)
	next, room := first, e.MaxOutputChars
	for _, l := range w.Lines {
		numbered := fmt.Sprintf("%6d  %s\n", l.Number, l.Text)
		room -= utf8.RuneCountInString(numbered)
		if room < 0 && next > first {
			break
		}
		out.WriteString(numbered)
		next++
	}
	if w.capped || next < first+len(w.Lines) {
		fmt.Fprintf(&out, "(Output capped by size. Use view_range [%d, -1] to continue.)", next)
	}
	return out.String(), err
}

// list describes what a directory holds, to some depth.
func (e *editor) list(ctx context.Context, files fs.FS, policy sandbox.Policy, dir string, depth int) (string, error) {
	target, err := files.Resolve(ctx, "", dir)
	if err != nil {
		return "", err
	}
	entries, err := files.List(ctx, policy, target)
	var out strings.Builder
	for _, entry := range entries {
		name := entry.Name
		if name[0] == '.' || name == "node_modules" || name == "__pycache__" {
			continue
		} else if out.Len() > utf8.UTFMax*e.MaxOutputChars {
			break
		}
		path := filepath.Join(dir, name)
		if info, _ := files.Stat(ctx, path); !info.IsDir {
			out.WriteString("f\t" + path + "\n")
			continue
		}
		out.WriteString("d\t" + path + "\n")
		if depth > 1 {
			below, _ := e.list(ctx, files, policy, path, depth-1) // One that cannot be listed is still named.
			out.WriteString(below)
		}
	}
	return out.String(), err
}
