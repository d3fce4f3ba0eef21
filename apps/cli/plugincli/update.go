package plugincli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/manage"
	"github.com/dsh-go/dsh/apps/manage/source"
)

func updateCommand(launcher apps.Launcher) *cobra.Command {
	var given consent
	var latest bool
	cmd := &cobra.Command{
		Use:   "update [NAME...]",
		Short: "Install what a plugin's source holds now",
		Long: `Fetch the named plugins again, or all in the lock file, within the range, branch or tag that you gave.

A new version keeps the config, the state and the grants of the old. You are asked about each grant that
the old one did not ask for; with no terminal, it then needs --yes or --grant. dsh plugin rollback goes back.`,
		Example: "  dsh plugin update\n  dsh plugin update greet --latest",
		RunE: withScope(launcher, func(cmd *cobra.Command, m manage.Manager, names []string) error {
			records, err := named(m, names)
			if err != nil {
				return err
			}
			return forEach(cmd, m, records, func(m manage.Manager, record manage.Locked) error {
				return update(m, record, latest, &given)
			})
		}),
	}
	given.addFlags(cmd)
	cmd.Flags().BoolVar(&latest, "latest", false, "drop the version, range, branch or tag that you gave")
	return cmd
}

// named returns the records with these names, or with none all that have a source.
func named(m manage.Manager, names []string) (records []manage.Locked, err error) {
	if len(names) == 0 {
		records, err = m.Lock()
		return slices.DeleteFunc(records, func(record manage.Locked) bool { return record.Source == "" }), err
	}
	for _, name := range names {
		record, err := m.Find(name)
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, nil
}

// forEach does what it can: one plugin's failure does not hold up the others.
func forEach(
	cmd *cobra.Command, m manage.Manager, records []manage.Locked, do func(manage.Manager, manage.Locked) error,
) (failures error) {
	records = slices.DeleteFunc(records, func(record manage.Locked) bool {
		return m.OneProfile && record.Profile != m.Info.Profile
	})
	if len(records) == 0 {
		say(cmd, "The lock file has no plugins to fetch.")
	}
	for _, record := range records {
		if err := do(m.For(record.Profile), record); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", record.Name, err))
		}
		if cmd.Context().Err() != nil {
			break
		}
	}
	return failures
}

var errNoSource = errors.New("where it came from is not known: dsh plugin add SOURCE records that")

func update(m manage.Manager, record manage.Locked, latest bool, given *consent) error {
	if record.Source == "" {
		return errNoSource
	}
	request := manage.Request{Source: record.Source, Earlier: record, Progress: given.cmd.ErrOrStderr()}
	if spec, err := source.Parse(record.Source, m.Info.Cwd); err == nil && latest && spec.Kind != source.URL {
		spec.Ref = ""
		request.Source = spec.String()
	}
	p, err := m.Fetch(given.cmd.Context(), request)
	if err != nil {
		return err
	}
	if m.Unchanged(p, record) && p.Source == record.Source {
		say(given.cmd, "%s is up to date with %s.", title(record.Name, record.Version), record.Source)
		return nil
	}
	return offer(m, p, given, precedent{Locked: m.Carried(record, p)})
}

func rollbackCommand(launcher apps.Launcher) *cobra.Command {
	return &cobra.Command{
		Use:   "rollback NAME",
		Short: "Go back to the version that a plugin replaced",
		Long: `Put back the version that the last add, update or sync replaced, with the grants that it had, less
any that you have revoked since. It needs no download. Config and state stay as they are.
A second rollback undoes the first.`,
		Example: "  dsh plugin rollback greet",
		Args:    cobra.ExactArgs(1),
		RunE: withScope(launcher, func(cmd *cobra.Command, m manage.Manager, args []string) error {
			p, err := m.Previous(args[0])
			if err == nil {
				err = install(cmd, m, p)
			}
			if err == nil {
				say(cmd, "Rolled back to %s.", title(p.Name, p.Version))
			}
			return err
		}),
	}
}
