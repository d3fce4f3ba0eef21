package mcpserver

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/mcp"
	"github.com/dsh-go/dsh/ctxsvc/mcp/oauth"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
)

func loginCommand(launcher apps.Launcher) *cobra.Command {
	return &cobra.Command{
		Use:   "login NAME|URL",
		Short: "Sign in to an MCP server with OAuth",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			account, config, err := findAccount(cmd, launcher, args[0])
			if err != nil {
				return err
			}
			show := func(address string) {
				fmt.Fprintf(cmd.OutOrStdout(), "Open this address in a browser:\n\n%s\n\n", text.Inert(address))
			}
			if err := account.SignIn(cmd.Context(), config, show); err != nil {
				return fmt.Errorf("cannot sign in: %w", err)
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "Signed in.")
			return err
		},
	}
}

func logoutCommand(launcher apps.Launcher) *cobra.Command {
	return &cobra.Command{
		Use:   "logout NAME|URL",
		Short: "Forget the tokens of an MCP server",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			account, _, err := findAccount(cmd, launcher, args[0])
			if err != nil {
				return err
			}
			had, err := account.SignOut()
			if err != nil {
				return err
			}
			outcome := "Signed out."
			if !had {
				outcome = "You were not signed in."
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), outcome)
			return err
		},
	}
}

// findAccount takes a row's serverName, or the address of a server that has no row, such as an editor's.
func findAccount(cmd *cobra.Command, launcher apps.Launcher, server string) (oauth.Account, oauth.Config, error) {
	info, _, err := launcher.Prepare()
	if err != nil {
		return oauth.Account{}, oauth.Config{}, err
	}
	if strings.Contains(server, "://") {
		return oauth.AccountAt(info.Home, server), oauth.Config{}, nil
	}
	var config mcp.Config
	err = launcher.Inspect(mcp.ConfigOnly(cmd.Context()), func(c *cordis.Context, bootErr error) error {
		if config, _ = mcp.ConfigKey(server).Get(c); config.URL != "" {
			return nil
		}
		missing := fmt.Errorf("no running row has the serverName %q and a url: give the URL instead", server)
		return errors.Join(missing, bootErr)
	})
	return oauth.AccountAt(info.Home, config.URL), config.OAuth, err
}
