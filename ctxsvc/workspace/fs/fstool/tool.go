// Package fstool gives models read, write and edit, and str_replace_editor, which is all three in one.
package fstool

import (
	"errors"

	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type config struct {
	ReadLimit         int `json:"readLimit,omitzero" min:"1" doc:"the default and the greatest number of lines in one read"`
	ReadMaxLineLength int `json:"readMaxLineLength,omitzero" min:"1" doc:"characters shown of one line"`
	ReadMaxBytes      int `json:"readMaxBytes,omitzero" min:"1" doc:"bytes of text in one read"`
}

type toolset struct {
	config
	workspace
}

const (
	readAdvice = "Look at files with read, not with cat, head or sed."
	editAdvice = "Change files with edit or write, not through the shell. Read a file first; " +
		"after your own change there is no need to read it again."
)

// Plugin registers the tools and their prompt sections.
func Plugin() plugin.Definition {
	defaults := config{ReadLimit: 2000, ReadMaxLineLength: 2000, ReadMaxBytes: 50 << 10}
	return plugin.Define("tool-fs", defaults, func(c *cordis.Context, config config) error {
		t := &toolset{config, workspace{c}}
		registry, prompts := tools.Key.Use(c), prompt.Key.Use(c)
		return errors.Join(
			registry.Register(c, world.Portable(c, t.readTool()), t.writeTool(), t.editTool()),
			prompts.Section(c, prompt.Section{Name: "tool:read", Order: 100, Tool: "read", Text: readAdvice}),
			prompts.Section(c, prompt.Section{Name: "tool:edit", Order: 102, Tool: "edit", Text: editAdvice}),
		)
	}, fs.Key, sandbox.PolicyKey, tools.Key, prompt.Key)
}

func envelope(path, content string) string {
	return "<path>" + path + "</path>\n<type>file</type>\n<content>\n" + content + "\n</content>"
}
