package compaction

import (
	"context"
	"errors"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// CommandPlugin adds /compact.
func CommandPlugin() plugin.Definition {
	return plugin.Simple("command-compact", func(c *cordis.Context) error {
		return commands.Key.Use(c).Register(c, commands.Command{
			Name:        "compact",
			Description: "Summarise the conversation so far, to free the context window",
			Run:         Key.Use(c).command,
		})
	}, Key, commands.Key)
}

func (s *Service) command(ctx context.Context, a *agent.Agent, input string) (string, error) {
	if input != "" {
		return "", errors.New("/compact takes no arguments")
	}
	use, _ := commands.Began.Last(a.Session())
	summary, err := s.Compact(ctx, a, use.ID)
	if err != nil {
		return "", err
	}
	if summary == nil {
		return commands.Say(ctx, fault.Code("NOTHING_COMPACTED").Messagef("There is nothing to compact.")), nil
	}
	const format = "Compacted %d messages (about %d tokens)."
	return commands.Say(ctx, fault.Code("COMPACTED").Messagef(format, len(summary.Seqs), summary.Tokens)), nil
}
