// Package trustcli is dsh trust, which shows a project's set-up and grants or revokes trust in it.
package trustcli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/terminal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/project"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// action returns what to print.
type action func(*project.Service, project.Setup) (string, error)

// Command returns dsh trust.
func Command(launcher apps.Launcher) *cobra.Command {
	command := func(name, short string, act action) *cobra.Command {
		run := func(cmd *cobra.Command, _ []string) error {
			return launcher.Boot(cmd.Context(), func(c *cordis.Context) error {
				service, err := apps.Need(c, project.Key)
				if err != nil {
					return err
				}
				report, err := act(service, service.Read(cmd.Context(), nil))
				if err != nil {
					return err
				}
				return terminal.Print(cmd.OutOrStdout(), text.Inert(report))
			})
		}
		return &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: run}
	}
	trust := command("trust", "Show what this project's hooks, MCP servers and settings would do", show)
	trust.AddCommand(
		command("grant", "Trust this project's set-up as it is now", grant),
		command("revoke", "Withdraw all trust in this project", revoke),
	)
	return trust
}

func show(_ *project.Service, setup project.Setup) (string, error) {
	var parts []string
	for _, file := range setup.Files {
		standing := "trusted"
		switch {
		case !file.Trusted:
			standing = "not trusted"
		case len(file.Lines) == 0 && len(file.Problems) > 0:
			standing = "skipped"
		case file.UsersOwn:
			standing = "your own"
		case len(file.Lines) == 0:
			standing = "nothing to trust"
		}
		var part strings.Builder
		fmt.Fprintf(&part, "%s (%s)\n%s", file.Path, standing, file.Show())
		for _, problem := range file.Problems {
			fmt.Fprintf(&part, "  ! %s\n", text.Line(problem, 1000))
		}
		if file.Held != nil {
			fmt.Fprintf(&part, "  What you last trusted stays in force:\n%s", file.Held.Show())
		}
		parts = append(parts, strings.TrimSuffix(part.String(), "\n"))
	}
	if len(parts) == 0 {
		return project.Visible(setup.Place()) + " has no hooks, MCP servers or settings.", nil
	}
	if len(setup.Untrusted()) > 0 {
		parts = append(parts, "To allow all of this, run dsh trust grant. MCP servers run outside the sandbox.")
	}
	return project.Visible(setup.Place()) + "\n\n" + strings.Join(parts, "\n\n"), nil
}

func grant(service *project.Service, setup project.Setup) (string, error) {
	if files := setup.Untrusted(); len(files) > 0 {
		if err := service.Trust(setup.Place(), files); err != nil {
			return "", err
		}
	}
	return show(service, setup)
}

func revoke(service *project.Service, setup project.Setup) (string, error) {
	had, err := service.Revoke(setup.Place())
	if !had {
		return "Nothing in " + project.Visible(setup.Place()) + " was trusted.", err
	}
	const revoked = " is no longer trusted. Open sessions drop its set-up at their next turn."
	return project.Visible(setup.Place()) + revoked, nil
}
