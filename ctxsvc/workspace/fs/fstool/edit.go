package fstool

import (
	"context"
	"errors"
	"fmt"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

type editArgs struct {
	FilePath   string `json:"file_path"`
	OldString  string `json:"old_string" doc:"Exact, with its indentation and without line numbers."`
	NewString  string `json:"new_string"`
	ReplaceAll bool   `json:"replace_all,omitzero"`
	sandbox.Escalation
}

func (t *toolset) editTool() tools.Tool {
	return tools.Define(tools.Tool{
		Name:    "edit",
		Display: wire.ToolDisplay{Kind: wire.EditTool, Path: "file_path", OldText: "old_string", NewText: "new_string"},
		Description: "Replace literal text in a file that you have read. Unless replace_all is set, old_string " +
			"must occur exactly once: include just enough of the lines around it to make it unique. The " +
			"file keeps its line ends.",
	}, t.edit, func(args editArgs, e edited) string {
		if args.ReplaceAll {
			return "Updated " + e.Path + ": every occurrence was replaced."
		}
		return "Updated " + e.Path + "."
	})
}

func (t *toolset) edit(ctx context.Context, call *tools.Call, args editArgs) (edited, error) {
	if args.OldString == "" {
		return edited{}, tools.InvalidArgs.Errorf("old_string must not be empty: to create a file, use write")
	}
	if args.OldString == args.NewString {
		return edited{}, tools.InvalidArgs.Errorf("old_string and new_string must differ")
	}
	return t.rewrite(ctx, call, args.FilePath, args.Escalation, func(content string) (string, error) {
		content, err := replace(content, args.OldString, args.NewString, args.ReplaceAll)
		if errors.Is(err, fs.AmbiguousEdit) {
			err = fmt.Errorf("%w, or set replace_all", err)
		}
		return content, err
	})
}
