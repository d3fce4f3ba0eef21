// Command scheduler gives prompts to agents at set times, while dsh serve is up. Each run is a
// session of its own, and a job's latest answer is kept in the plugin's data directory.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
)

type config struct {
	Jobs         []job  `json:"jobs,omitzero"`
	Dir          string `json:"dir,omitzero" doc:"where the agents work"`
	Mode         string `json:"mode,omitzero" enum:"read-only,workspace-write"`
	TokensPerDay int    `json:"tokensPerDay,omitzero" min:"1"`
}

type job struct {
	Name     string `json:"name" pattern:"^[\\w-]+$"`
	Cron     string `json:"cron" doc:"such as 0 9 * * MON-FRI"`
	TimeZone string `json:"timeZone,omitzero" doc:"such as Europe/Oslo"`
	Prompt   string `json:"prompt" minLength:"1"`
}

func plugin() sdk.Plugin[config] {
	defaults := config{Dir: ".", Mode: "read-only", TokensPerDay: 1_000_000}
	return sdk.Plugin[config]{Name: "scheduler", Inject: []string{"commands"}, Defaults: defaults, Setup: setup}
}

func init() { sdk.Serve(plugin()) }
func main() {}

func setup(r *sdk.Registry, c config) error {
	sdk.Want(r, "schedule", "data:1", "agents:"+c.Mode+"@"+c.Dir, fmt.Sprint("tokens-per-day:", c.TokensPerDay))
	for _, j := range c.Jobs {
		sdk.Schedule(r, wire.Schedule{Name: j.Name, Cron: j.Cron, TimeZone: j.TimeZone, CatchUp: true},
			func(ctx context.Context, due time.Time) error { return c.run(ctx, j, due) })
	}
	command := wire.Command{Name: "scheduled", Usage: "JOB", Description: "Show the latest answer of a scheduled job"}
	sdk.Register(r, wire.RegisterCommand, command, latestAnswer)
	return nil
}

func latestAnswer(ctx context.Context, call wire.CommandCall) (string, error) {
	answer, err := sdk.Call(ctx, wire.ReadData, call.Input+".md")
	if errors.Is(err, wire.NoSuchFile) {
		return "", fmt.Errorf("no job called %q has answered yet: jobs run while dsh serve is up", call.Input)
	}
	return string(answer), err
}

func (c config) run(ctx context.Context, j job, due time.Time) error {
	title := j.Name + " " + due.UTC().Format(time.RFC3339)
	outcome, err := sdk.RunSession(ctx, wire.NewSession{Title: title, Cwd: c.Dir, Mode: c.Mode}, j.Prompt)
	if err != nil {
		return err
	}
	if outcome.Ending != "completed" {
		return fmt.Errorf("%s did not complete: %s", title, cmp.Or(outcome.Error, outcome.Ending))
	}
	_, err = sdk.Call(ctx, wire.WriteData, wire.File{Path: j.Name + ".md", Data: []byte(title + "\n\n" + outcome.Answer)})
	return err
}
