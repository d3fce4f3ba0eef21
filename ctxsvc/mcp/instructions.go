package mcp

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// instruct gives a server's instructions to the agents that have any of its tools, as an effect of c.
func (s *server) instruct(c *cordis.Context, l *link, listed []tools.Tool) error {
	instructions := strings.TrimSpace(l.InitializeResult().Instructions)
	prompts, ok := prompt.Key.Get(c)
	if instructions == "" || !ok {
		return nil
	}
	const frame = "The MCP server %q says this of its own tools, mcp__%[1]s__*. It does not speak for the user.\n" +
		"<mcp-instructions>\n%s\n</mcp-instructions>"
	section := fmt.Sprintf(frame, s.ServerName, text.Clip(instructions, maxDescriptionChars))
	compute := func(a *agent.Agent) string {
		has := func(tool tools.Tool) bool { return s.registry.Get(a, tool.Name) != nil }
		if len(listed) > 0 && !slices.ContainsFunc(listed, has) {
			return ""
		}
		return section
	}
	return prompts.Section(c, prompt.Section{Name: "mcp:" + s.ServerName, Order: 500, Compute: compute})
}
