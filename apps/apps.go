// Package apps holds what the front ends and the commands of the dsh program share.
package apps

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/commands"
	"github.com/dsh-go/dsh/ctxsvc/launch"
	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/ctxsvc/skills"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/loader"
)

// Launcher is what the commands of the dsh program get from it.
type Launcher interface {
	// Prepare works out what would be booted.
	Prepare() (*launch.Info, loader.Options, error)
	// Boot starts the chosen profile without its front end, calls use with the root
	// context, and disposes the tree.
	Boot(ctx context.Context, use func(*cordis.Context) error) error
	// Inspect is Boot that calls use even if some rows did not start.
	Inspect(ctx context.Context, use func(c *cordis.Context, bootErr error) error) error
}

// Group returns a command that only holds others. A word that names none of them
// is an error.
func Group(name, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return fmt.Errorf("%s needs a command\n\n%s", cmd.CommandPath(), cmd.UsageString())
	}}
	group.AddCommand(commands...)
	return group
}

// Need returns a service, or says that the profile lacks it.
func Need[T any](c *cordis.Context, key cordis.Key[T]) (T, error) {
	service, ok := key.Get(c)
	if !ok {
		return service, fmt.Errorf("this profile has no %s service: see dsh plugin list", key)
	}
	return service, nil
}

// StartAgent starts a top-level agent in the launch directory, on the default model
// unless spec names another.
func StartAgent(c *cordis.Context, spec agent.Spec) (*agent.Agent, error) {
	agents, agentsErr := Need(c, agent.Key)
	defaults, defaultsErr := Need(c, agent.DefaultsKey)
	info, infoErr := Need(c, launch.Key)
	if err := errors.Join(agentsErr, defaultsErr, infoErr); err != nil {
		return nil, err
	}
	options, err := defaults()
	if err != nil {
		return nil, err
	}
	spec.Header.Cwd = cmp.Or(spec.Header.Cwd, info.Cwd)
	a, err := agents.Start(c, spec)
	if err == nil && a.Selection().Model == "" { // a resumed session keeps its own
		a.Select(options)
	}
	return a, err
}

// Submit hands a person's line to an agent. One that starts with /name is run as a
// command, whose output is returned, unless the name is a skill's.
func Submit(ctx context.Context, a *agent.Agent, line string) (output string, err error) {
	registry, ok := commands.Key.Get(a.Context())
	if name, _, isCommand := commands.Parse(line); ok && isCommand {
		if output, err = registry.Run(ctx, a, line); !errors.Is(err, commands.Unknown) || !isSkill(a, name) {
			return output, err
		}
	}
	return "", a.Followup(llm.NewText(llm.Source{Kind: llm.FromUser}, line))
}

func isSkill(a *agent.Agent, name string) bool {
	service, ok := skills.Key.Get(a.Context())
	if !ok {
		return false
	}
	_, err := service.Load(a, name)
	return err == nil
}
