package fstool

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
)

type readArgs struct {
	FilePath string `json:"file_path" doc:"Absolute, or relative to the working directory."`
	Offset   *int   `json:"offset,omitzero" doc:"The first line to show, counted from 1."`
	Limit    *int   `json:"limit,omitzero" doc:"How many lines to show."`
}

func (t *toolset) readTool() tools.Tool {
	return tools.Define(tools.Tool{
		Name:    "read",
		Display: wire.ToolDisplay{Kind: wire.ReadTool, Path: "file_path", Line: "offset"},
		Description: fmt.Sprintf("Read a UTF-8 text file, at most %d lines at a time. Each line is shown as "+
			"`<number>: <text>`, and a footer says where to continue. Give offset and limit only to see "+
			"one part of a long file.", t.ReadLimit),
		ReadOnly:   true,
		Concurrent: tools.Always,
	}, t.read, renderWindow)
}

func (t *toolset) read(ctx context.Context, call *tools.Call, args readArgs) (window, error) {
	offset, limit := *cmp.Or(args.Offset, new(1)), *cmp.Or(args.Limit, &t.ReadLimit)
	if offset < 1 || limit < 1 || limit > t.ReadLimit {
		return window{}, tools.InvalidArgs.Errorf("offset must be at least 1, and limit from 1 to %d", t.ReadLimit)
	}
	most := bounds{lines: limit, bytes: t.ReadMaxBytes, lineChars: t.ReadMaxLineLength}
	return t.look(ctx, call, args.FilePath, offset, most)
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
		const footer = "(%sShowing lines %d-%d of %d. Use offset=%d to continue.)"
		fmt.Fprintf(&out, footer, reason, w.Offset, last, w.TotalLines, last+1)
	} else {
		fmt.Fprintf(&out, "(End of file - total %d lines)", w.TotalLines)
	}
	return envelope(w.Path, out.String())
}
