package defaultmodel

import (
	"context"
	"fmt"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const usage = "[[provider/]model [effort] | effort <effort>]"

// CommandPlugin registers /model.
func CommandPlugin() plugin.Definition {
	return plugin.Simple("command-model", func(c *cordis.Context) error {
		models := llm.Key.Use(c)
		return commands.Key.Use(c).Register(c, commands.Command{
			Name:        "model",
			Description: "Show or change this conversation's model and reasoning effort",
			Usage:       usage,
			Run: func(ctx context.Context, a *agent.Agent, input string) (string, error) {
				if input == "" {
					return commands.Say(ctx, show(models, a.Selection())), nil
				}
				return choose(ctx, models, a, strings.Fields(input))
			},
		})
	}, llm.Key, commands.Key)
}

func show(models *llm.Service, current llm.Config) fault.Message {
	if route, err := models.Resolve(current); err == nil {
		current = route.Config
	}
	lines := []fault.Message{describe(current), fault.Code("MODELS_AVAILABLE").Messagef("Available:")}
	for _, adapter := range models.Adapters() {
		var listed []llm.Model
		if adapter.Models != nil {
			listed = adapter.Models()
		}
		if len(listed) == 0 {
			listed = []llm.Model{{ID: "<model>"}}
		}
		for _, model := range listed {
			lines = append(lines, fault.Message{Text: fmt.Sprintf("  %s/%s", adapter.Provider, model.ID)})
		}
	}
	return commands.Lines(lines...)
}

func choose(ctx context.Context, models *llm.Service, a *agent.Agent, words []string) (string, error) {
	if len(words) > 2 || len(words) == 1 && words[0] == "effort" {
		return "", fault.Code("MODEL_USAGE").Errorf("usage: /model %s", usage)
	}
	var name, effort string
	if words[0] != "effort" {
		name = words[0]
	}
	if len(words) == 2 {
		effort = words[1]
	}
	route, err := a.ChooseByName(models, name, effort)
	if err != nil {
		return "", err
	}
	return commands.Say(ctx, describe(route.Config)), nil
}

func describe(config llm.Config) fault.Message {
	name := config.Provider + "/" + config.Model
	if config.ReasoningEffort == "" {
		return fault.Code("MODEL_IS").Messagef("Model: %s", name)
	}
	return fault.Code("MODEL_AND_EFFORT").Messagef("Model: %s (effort %s)", name, config.ReasoningEffort)
}
