package plugincli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/manage"
)

func packCommand(launcher apps.Launcher) *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "pack [DIR|FILE]",
		Short: "Make a .tgz package of a project, to publish or to hand on",
		Long: `Make an archive that dsh plugin add, npm publish and oras push all take, and check that it loads.

A project with a package.json is packed as it is, without hidden files or node_modules. Any other is built
first, and gets a package.json from its manifest. The same files always give the same archive.`,
		Example: "  dsh plugin pack greet\n  npm publish ./greet-1.0.0.tgz",
		Args:    cobra.MaximumNArgs(1),
		RunE: withManager(launcher, func(cmd *cobra.Command, m manage.Manager, args []string) error {
			if exists(output) && filepath.Ext(output) != ".tgz" {
				return fmt.Errorf("%s exists and is not a .tgz file, so it is left as it is", output)
			}
			packed, err := m.Pack(cmd.Context(), cmp.Or(strings.Join(args, ""), "."), cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			file := cmp.Or(output, packed.FileName)
			if err := os.WriteFile(file, packed.Archive, 0o644); err != nil {
				return err
			}
			say(cmd, "Packed %s (%d KiB), with:\n  %s", file, len(packed.Archive)>>10+1, strings.Join(packed.Files, "\n  "))
			return nil
		}),
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "the `FILE` to write (default NAME-VERSION.tgz)")
	return cmd
}
