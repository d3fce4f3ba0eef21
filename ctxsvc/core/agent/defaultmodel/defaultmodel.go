// Package defaultmodel chooses the model of new agents, and lets a person change
// that of a running one.
package defaultmodel

import (
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/host/settings"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Namespace names the plugin and its section of the settings.
const Namespace = "agent-default-model"

// Plugin provides [agent.DefaultsKey].
func Plugin() plugin.Definition {
	defaults := agent.Options{Provider: "deepseek-official", Model: "deepseek-flash"}
	return plugin.Define(Namespace, defaults, func(c *cordis.Context, row agent.Options) error {
		return agent.DefaultsKey.Provide(c, settings.Bind(c, Namespace, row))
	})
}
