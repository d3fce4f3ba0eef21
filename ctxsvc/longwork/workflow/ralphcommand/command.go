// Package ralphcommand gives people /ralph.
package ralphcommand

import (
	"context"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/title"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Plugin registers the command. The tool ralph does the work.
func Plugin() plugin.Definition {
	return plugin.Simple("command-ralph", func(c *cordis.Context) error {
		return commands.Key.Use(c).Register(c, commands.Command{
			Name:        "ralph",
			Usage:       usage(),
			Description: "Give one objective to a series of fresh agents, until a check passes",
			Run:         run,
		})
	}, commands.Key, workflow.RunsKey)
}

func knownFlags() []string {
	return []string{"--verify 'COMMAND'", "--max-rounds N", "--budget TOKENS"}
}

func usage() string { return "[" + strings.Join(knownFlags(), "] [") + "] OBJECTIVE" }

func run(ctx context.Context, a *agent.Agent, input string) (string, error) {
	flags, objective, err := commands.ParseFlags(input, knownFlags()...)
	if err != nil {
		return "", err
	}
	if objective == "" {
		return "", fault.Code("NO_OBJECTIVE").Errorf("say what the objective is: /ralph %s", usage())
	}
	rounds, err := flags.Number("max-rounds", "rounds")
	if err != nil {
		return "", err
	}
	budget, err := flags.Number("budget", "tokens")
	if err != nil {
		return "", err
	}
	arguments := map[string]any{"objective": objective}
	if rounds != nil {
		arguments["maxRounds"] = *rounds
	}
	overrides := workflow.Overrides{Verify: flags["verify"]}
	if budget != nil {
		overrides.TokenBudget = *budget
	}
	job, err := workflow.StartJob(ctx, a, "ralph", arguments, overrides)
	if err != nil {
		return "", err
	}
	return "Ralph is running in the background, as job " + job + ".", nameSession(a, objective)
}

// nameSession titles a session that has taken no turn, and so would have no name until the loop ends.
func nameSession(a *agent.Agent, objective string) error {
	const maxChars = 60
	titles, ok := title.Key.Get(a.Context())
	if _, named := title.Logged.Last(a.Session()); named || !ok {
		return nil
	}
	return titles.Rename(a.Session(), text.Line(objective, maxChars))
}
