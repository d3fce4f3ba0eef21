package plugincli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/manage"
)

func syncCommand(launcher apps.Launcher) *cobra.Command {
	var given consent
	var replace bool
	cmd := &cobra.Command{
		Use:   "sync [LOCKFILE]",
		Short: "Install exactly what a lock file lists",
		Long: `Fetch each plugin in the home's plugins.lock that is missing or has been changed, hold it to the
recorded hashes, and install it with the recorded grants. Other plugins stay as they are.

LOCKFILE may be someone else's, so you are asked about its grants as for dsh plugin add.`,
		Example: "  dsh plugin sync\n  dsh plugin sync team/plugins.lock",
		Args:    cobra.MaximumNArgs(1),
		RunE: withScope(launcher, func(cmd *cobra.Command, m manage.Manager, args []string) error {
			records, err := m.Lock()
			if len(args) > 0 {
				records, err = manage.ReadLock(args[0])
			}
			if err != nil {
				return err
			}
			isOwn := len(args) == 0
			return forEach(cmd, m, records, func(m manage.Manager, record manage.Locked) error {
				if m.InPlace(record) {
					noteInPlace(cmd, m, record)
					return nil
				} else if record.Source == "" {
					return errNoSource
				}
				p, err := m.Fetch(cmd.Context(), manage.Request{
					Source: record.Source, Earlier: record, Pinned: true, Replace: isOwn || replace, Progress: cmd.ErrOrStderr(),
				})
				if err != nil {
					return err
				}
				// The home's own lock file is the user's word, as its patch file is.
				return offer(m, p, &given, precedent{record, !isOwn})
			})
		}),
	}
	given.addFlags(cmd)
	cmd.Flags().BoolVar(&replace, "replace", false, "let LOCKFILE's plugins take over names from plugins of other sources")
	return cmd
}

// noteInPlace changes no grant, since the user may have revoked one by hand.
func noteInPlace(cmd *cobra.Command, m manage.Manager, record manage.Locked) {
	say(cmd, "%s is in place.", title(record.Name, record.Version))
	for _, module := range record.Modules {
		if now := strings.Join(m.Granted(module.Name), ", "); now != strings.Join(module.Grants, ", ") {
			say(cmd, "The grants of %s (%s) are not those in the lock file (%s), and stay as they are.",
				module.Name, cmp.Or(now, "none"), cmp.Or(strings.Join(module.Grants, ", "), "none"))
		}
	}
}
