package fs

import (
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
)

// Advice is a prompt section about a tool, which only agents that have the tool get.
func Advice(registry *tools.Service, tool string, order float64, text string) prompt.Section {
	return prompt.Section{Name: "tool:" + tool, Order: order, Compute: func(a *agent.Agent) string {
		if registry.Get(a, tool) == nil {
			return ""
		}
		return text
	}}
}
