package launcher

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// checkRemoteFlag refuses a --remote that would leave the work on this machine.
func (l *Launcher) checkRemoteFlag(cmd *cobra.Command, _ []string) error {
	if !cmd.Flags().Changed("remote") {
		return nil
	}
	switch host, _ := launch.SplitPlace(l.remote); {
	case host == "":
		return fmt.Errorf("--remote needs HOST:DIR, as in --remote build:src/app, not %.80q", l.remote)
	case l.profile == "acp", l.profile == "sdk":
		return fmt.Errorf("--remote does not work with --profile %s, whose client names the directory", l.profile)
	case l.profile == "serve", cmd.Name() == "serve":
		return errors.New("--remote does not work with dsh serve, since plugins' own sessions work on this machine")
	case len(l.addedDirs) > 0:
		return errors.New("--add-dir names a directory of this machine: with --remote, use sandbox.writable in settings.yaml")
	}
	return nil
}

// reachRemote connects to the machine of --remote, so that no work begins unless it can be done there.
func reachRemote(ctx context.Context, c *cordis.Context, info *launch.Info) error {
	if info.Remote == "" {
		return nil
	}
	place, err := world.Find(ctx, c, info.Remote)
	if err == nil {
		info.SettlePlace(place)
	}
	return err
}
