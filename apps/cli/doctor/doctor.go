// Package doctor is dsh doctor, which tries each thing that a task depends on.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/loader"
)

const checkTimeout = 30 * time.Second

// Command returns dsh doctor.
func Command(launcher apps.Launcher) *cobra.Command {
	var offline bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the plugins, the session store, the sandbox, the key and the endpoint",
		Long: "Boot the profile and try each thing that a task depends on. " +
			"The key and the endpoint are checked by asking the\n" +
			"default model for one token. The exit code is 1 if anything fails.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return launcher.Inspect(cmd.Context(), func(c *cordis.Context, bootErr error) (failed error) {
				ctx, cancel := context.WithTimeout(cmd.Context(), checkTimeout)
				defer cancel()
				report := func(subject string, check func(context.Context, *cordis.Context) (string, error)) {
					verdict := "ok"
					finding, err := check(ctx, c)
					if err != nil {
						verdict, finding, failed = "FAIL", err.Error(), launch.Exit(1)
					}
					indented := strings.ReplaceAll(text.Inert(finding), "\n", "\n"+strings.Repeat(" ", 15))
					fmt.Fprintf(cmd.OutOrStdout(), "%-4s  %-8s %s\n", verdict, subject, indented)
				}
				report("plugins", func(_ context.Context, c *cordis.Context) (string, error) {
					return checkPlugins(c, bootErr)
				})
				report("store", checkStore)
				report("sandbox", checkSandbox)
				if !offline {
					report("model", checkModel)
				}
				return failed
			})
		},
	}
	cmd.Flags().BoolVar(&offline, "offline", false, "do not call the model")
	return cmd
}

func checkPlugins(c *cordis.Context, err error) (string, error) {
	if err != nil {
		return "", err
	}
	active := 0
	for _, row := range loader.Key.Use(c).Rows() {
		switch {
		case row.Error != "":
			err = errors.Join(err, fmt.Errorf("%s: %s", row.ID, row.Error))
		case row.State == cordis.Pending:
			err = errors.Join(err, fmt.Errorf("%s is waiting for %s", row.ID, strings.Join(row.Waiting, ", ")))
		case row.State == cordis.Active:
			active++
		}
	}
	info := launch.Key.Use(c)
	return fmt.Sprintf("%d rows are active in profile %s, with the home %s", active, info.Profile, info.Home), err
}

func checkStore(_ context.Context, c *cordis.Context) (string, error) {
	store, err := apps.Need(c, session.StoreKey)
	if err != nil {
		return "", err
	}
	probe := session.Header{Version: session.FormatVersion, ID: session.NewID(), Origin: session.OriginToolCall}
	writer, err := store.Acquire(probe.ID)
	if err != nil {
		return "", err
	}
	first := session.Event{Type: string(session.EndSeed), Data: []byte("{}")}
	appendErr := writer.Append(probe, []session.Event{first}, true)
	// The probe is removed even if writing it failed.
	if err := errors.Join(appendErr, writer.Delete(), writer.Close()); err != nil {
		return "", err
	}
	all, err := store.List(session.Query{})
	for _, summary := range all {
		if summary.Problem != "" {
			err = errors.Join(err, fmt.Errorf("%s: %s", summary.Header.ID, summary.Problem))
		}
	}
	return fmt.Sprintf("it takes writes and holds %d sessions (dsh session verify reads them all)", len(all)), err
}

func checkSandbox(ctx context.Context, c *cordis.Context) (string, error) {
	runner, runnerErr := apps.Need(c, shell.Key)
	policies, policyErr := apps.Need(c, sandbox.PolicyKey)
	if err := errors.Join(runnerErr, policyErr); err != nil {
		return "", err
	}
	policy := policies.Resolve(nil)
	result, err := runner.Run(ctx, shell.Request{Command: "true", Dir: policy.Workspace, Policy: policy})
	switch {
	case err != nil:
		return "", err
	case result.ExitCode == nil || *result.ExitCode != 0:
		return "", fmt.Errorf("a trial command failed: %s", result.Stderr.Text)
	case !policy.Confined() || !runner.Confines():
		return "commands run, and are NOT confined", nil
	}
	finding := fmt.Sprintf("commands run in mode %s, with %s enforcement", policy.Mode, result.Sandbox.Enforcement)
	if policy.NoNetwork {
		finding += " and no network"
	}
	service, _ := sandbox.Key.Get(c)
	describer, ok := service.(sandbox.Describer)
	if !ok {
		return finding, nil
	}
	backend, err := describer.Backend()
	return strings.Join(append([]string{finding + ", under " + backend.Name}, backend.Advice...), "\n"), err
}

func checkModel(ctx context.Context, c *cordis.Context) (string, error) {
	models, modelsErr := apps.Need(c, llm.Key)
	defaults, defaultsErr := apps.Need(c, agent.DefaultsKey)
	if err := errors.Join(modelsErr, defaultsErr); err != nil {
		return "", err
	}
	options, err := defaults()
	if err != nil {
		return "", err
	}
	route, err := models.Resolve(llm.Config{Provider: options.Provider, Model: options.Model})
	if err != nil {
		return "", err
	}
	var reply llm.Reply
	question := llm.NewText(llm.Source{Kind: llm.FromPlugin}, "Say OK.")
	for chunk := range route.Stream(ctx, &llm.Request{Config: route.Config, Messages: []*llm.Message{question}}) {
		reply.Add(chunk)
	}
	if failure := reply.Failure(); failure != nil {
		return "", fmt.Errorf("%s: %w%s", string(failure.Code), failure, remedy(failure.Code, options))
	}
	return fmt.Sprintf("%s/%s answers, so the key and the endpoint work", options.Provider, options.Model), nil
}

// remedy says what to do about a failure in a provider's own words, which seldom say so.
func remedy(code fault.Code, tried agent.Options) string {
	switch code {
	case llm.Quota:
		return "\nAdd credit to your account at " + tried.Provider + ", or choose another provider."
	case llm.Server, llm.RateLimit:
		return "\nThe server of " + tried.Provider + " cannot answer now: try again later."
	case llm.InvalidRequest, "HTTP_404":
		return fmt.Sprintf("\nCheck the address, and that dsh models %s lists %s.", tried.Provider, tried.Model)
	}
	return ""
}
