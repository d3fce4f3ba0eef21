// Package coding tells a model how a careful programmer works.
package coding

import (
	_ "embed"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// The guide names no tool, path or date, so it is true for every agent and the same in every request.
//
//go:embed guide.md
var guide string

// Plugin adds the guide to the system prompt, after the persona.
func Plugin() plugin.Definition {
	return plugin.Simple("coding-guide", func(c *cordis.Context) error {
		return prompt.Key.Use(c).Section(c, prompt.Section{Name: "coding", Order: 10, Text: strings.TrimSpace(guide)})
	}, prompt.Key)
}
