// Package loop is the default agent loop: it asks the model, runs the tools that
// it calls, and repeats until the model has answered. Start at [loop.turn]. Retries,
// checkpoints, approvals and compaction are plugins on the events that it runs.
package loop

import (
	"errors"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/agent/peragent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/host/settings"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type config struct {
	MaxParallelToolCalls int `json:"maxParallelToolCalls,omitzero" min:"1" doc:"how many calls of one reply may overlap, where their tools allow it"`
}

// rowConfig adds what the settings cannot change.
type rowConfig struct {
	config
	Agents []standing `json:"agents,omitzero" doc:"agents to start with the loop, each idle until a plugin gives it input"`
}

type loop struct {
	config func() (config, error)
	llm    *llm.Service
	tools  *tools.Service
	prompt *prompt.Service
	shown  peragent.State[shownContext]
}

// Plugin provides [agent.LoopKey].
func Plugin() plugin.Definition {
	defaults := rowConfig{config: config{MaxParallelToolCalls: 10}}
	return plugin.Define("agent-loop", defaults, func(c *cordis.Context, row rowConfig) error {
		l := &loop{
			config: settings.Bind(c, "agent-loop", row.config),
			llm:    llm.Key.Use(c),
			tools:  tools.Key.Use(c),
			prompt: prompt.Key.Use(c),
		}
		return errors.Join(
			l.shown.Attach(c),
			l.prompt.Variable(c, "provider", func(a *agent.Agent) string { return a.Selection().Provider }),
			l.prompt.Variable(c, "model", func(a *agent.Agent) string { return a.Selection().Model }),
			l.prompt.Variable(c, "cwd", (*agent.Agent).Cwd),
			agent.LoopKey.Provide(c, &agent.Loop{Context: c, Run: l.turn}),
			startStanding(c, row.Agents),
		)
	}, agent.Key, llm.Key, tools.Key, prompt.Key)
}
