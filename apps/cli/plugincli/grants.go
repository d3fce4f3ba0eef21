package plugincli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps/manage"
	"github.com/dsh-go/dsh/apps/terminal"
	"github.com/dsh-go/dsh/internal/text"
)

// consent is what the command line says about grants.
type consent struct {
	yes    bool
	grants []string // holds "" for --grant=, which grants nothing
}

// decide returns the grants that the user accepts, of those on offer or besides them.
func (given consent) decide(cmd *cobra.Command, offered []string) ([]string, error) {
	accepted := manage.Without(given.grants, []string{""})
	if err := manage.CheckGrants(accepted); err != nil {
		return nil, fmt.Errorf("--grant: %w", err)
	}
	switch {
	case given.yes:
		return manage.Union(offered, accepted), nil
	case len(given.grants) > 0 || len(offered) == 0:
		return manage.Union(accepted), nil
	case !terminal.Is(cmd.InOrStdin()):
		return nil, errors.New("nothing was installed, since there is no terminal to ask on: " +
			"accept these grants with --yes, or choose with --grant GRANT (--grant= for none)")
	}
	lines := bufio.NewScanner(cmd.InOrStdin())
	for _, grant := range offered {
		fmt.Fprintf(cmd.ErrOrStderr(), "Grant %s? [y/N] ", text.Inert(describeGrant(grant)))
		answered := make(chan bool, 1)
		go func() { answered <- lines.Scan() }()
		select {
		case <-cmd.Context().Done():
			return nil, context.Cause(cmd.Context())
		case ok := <-answered:
			if !ok {
				return nil, errors.New("nothing was installed, since there was no answer")
			}
		}
		if answer := strings.ToLower(strings.TrimSpace(lines.Text())); answer == "y" || answer == "yes" {
			accepted = append(accepted, grant)
		}
	}
	return accepted, nil
}
