package plugincli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps/terminal"
	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/loader"
)

// consent is what the command line says about grants.
type consent struct {
	yes    bool
	grants []string // holds "" for --grant=, which grants nothing
}

// decide returns the grants that the user accepts, of those on offer or besides them.
func (given consent) decide(cmd *cobra.Command, offered []string) ([]string, error) {
	accepted := without(given.grants, []string{""})
	for _, grant := range accepted {
		if _, err := bridge.DescribeGrant(grant); err != nil {
			return nil, fmt.Errorf("--grant: %w", err)
		}
	}
	switch {
	case given.yes:
		return union(offered, accepted), nil
	case len(given.grants) > 0 || len(offered) == 0:
		return union(accepted), nil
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

// grantsOf returns all that a plugin may do as a shipped module and through these rows.
func grantsOf(options loader.Options, name string, rows []*compose.Row) []string {
	grants := union(options.FindShipped(name).Grants)
	for _, row := range rows {
		grants = union(grants, row.Grants)
	}
	return grants
}

// eachProfile returns the options for the chosen profile, and for each that has files in the home.
func eachProfile(options loader.Options) []loader.Options {
	all := []loader.Options{options}
	entries, _ := os.ReadDir(filepath.Join(options.Profile.Home, "profiles")) // There may be none.
	for _, entry := range entries {
		if other := options; entry.Name() != options.Profile.Name {
			other.Profile.Name, other.Profile.Patches = entry.Name(), nil
			all = append(all, other)
		}
	}
	return all
}

// rowsAnywhere is rowsOf for every profile, since they share the plugins directory.
func rowsAnywhere(options loader.Options, name string) (all []*compose.Row) {
	for _, profile := range eachProfile(options) {
		rows, _ := rowsOf(profile, name) // What can be read of it still counts.
		all = append(all, rows...)
	}
	return all
}

// setGrants makes these the grants of a plugin's own row, in every profile.
func setGrants(options loader.Options, name string, grants []string) error {
	_, file := options.Profile.UserFiles()
	change := compose.Change{Path: []string{"grants"}, Value: string(jsonx.Must(grants))}
	if len(grants) > 0 {
		return compose.EditPatch(file, name, nil, change)
	}
	// An empty list is written only if a lower layer has grants for it to override.
	if err := compose.EditPatch(file, name, nil, compose.Change{Path: change.Path}); err != nil {
		return err
	}
	hasGrants := func(row *compose.Row) bool { return row.ID == name && len(row.Grants) > 0 }
	if slices.ContainsFunc(rowsAnywhere(options, name), hasGrants) {
		return compose.EditPatch(file, name, nil, change)
	}
	return nil
}

func union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

func without(list, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(s string) bool { return slices.Contains(unwanted, s) })
}
