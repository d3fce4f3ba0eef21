package plugincli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/manage"
	"github.com/dsh-go/dsh/ctxsvc/host/plugindata"
	"github.com/dsh-go/dsh/runtime/loader"
)

func addCommand(launcher apps.Launcher) *cobra.Command {
	var given consent
	var request manage.Request
	cmd := &cobra.Command{
		Use:   "add SOURCE",
		Short: "Install a plugin or a bundle, with the grants that you accept",
		Long: `Show what a plugin adds and asks for, install it under its manifest's name, and record it in the
home's plugins.lock. It is for every profile, or with --profile for that one alone. SOURCE is one of:

  greet, greet.wasm, greet.ts, greet.tgz     a project, a module, a script or a package
  https://HOST/greet.wasm[#sha256=HEX]       the same at a URL
  git+https://HOST/greet.git[#REF]           a repository; also git@HOST:PATH and github:USER/REPO
  npm:dsh-greet[@RANGE]                      a package in your npm registry; npm: may be left out
  oci://HOST/REPOSITORY[:TAG]                an artifact in an OCI registry

On a terminal you are asked about each grant. Elsewhere, a plugin that asks for any needs --yes or --grant.
A plugin that replaces another keeps its config and none of its grants. It is compiled and tried first:
if it could not start, or would stop another plugin from starting, nothing changes.`,
		Example: "  dsh plugin add greet\n  dsh plugin add review.wasm --grant workflowEngine\n" +
			"  dsh plugin add npm:dsh-greet@^1 --profile web",
		Args: cobra.ExactArgs(1),
		RunE: withScope(launcher, func(cmd *cobra.Command, m manage.Manager, args []string) error {
			request.Source, request.Progress = args[0], cmd.ErrOrStderr()
			p, err := m.Fetch(cmd.Context(), request)
			if err != nil {
				return err
			}
			return offer(m, p, &given, precedent{})
		}),
	}
	given.addFlags(cmd)
	cmd.Flags().StringVar(&request.Name, "name", "", "install it as `NAME` (default: the name in its manifest)")
	cmd.Flags().BoolVar(&request.Replace, "replace", false,
		"let it take over the name, config and state of a plugin from another source")
	return cmd
}

// offer shows a package, and installs it with what the user accepts.
func offer(m manage.Manager, p *manage.Package, given *consent, before precedent) error {
	err := m.Check(p)
	if err == nil {
		show(given.cmd, p)
		err = given.settle(p, before)
	}
	if err != nil {
		return fmt.Errorf("nothing was installed: %w", err)
	}
	return install(given.cmd, m, p)
}

func install(cmd *cobra.Command, m manage.Manager, p *manage.Package) error {
	rows, err := m.Install(p)
	if err != nil {
		return fmt.Errorf("nothing was installed: %w", err)
	}
	for _, c := range p.Plugins {
		if withdrawn := manage.Without(c.Held, c.Granted); len(withdrawn) > 0 {
			say(cmd, "Withdrew what the row was granted before: %s.", strings.Join(withdrawn, ", "))
		}
		say(cmd, "Installed %s. Grants: %s.", m.File(c.Name), cmp.Or(strings.Join(c.Granted, ", "), "none"))
		noteConfig(cmd, c)
	}
	if len(p.Excess) > 0 && !p.Trusted {
		say(cmd, "The rest of its patch was left out: add it again with --trust to apply that too.")
	}
	for _, row := range rows {
		if row.State == loader.Disabled {
			say(cmd, "Row %s is disabled: dsh config enable %[1]s switches it on.", row.ID)
		} else if len(row.Waiting) > 0 {
			say(cmd, "Row %s starts once a plugin provides %s.", row.ID, strings.Join(row.Waiting, ", "))
		}
	}
	return nil
}

func removeCommand(launcher apps.Launcher) *cobra.Command {
	return &cobra.Command{
		Use:   "remove NAME",
		Short: "Remove an installed plugin or bundle, and its grants",
		Long: `Remove a plugin, or all of the bundle that it came in, and its rows' entries from your patch files.
NAME may also be that of its package. If it replaced a shipped module, that comes back and keeps the row's config.`,
		Example: "  dsh plugin remove greet",
		Args:    cobra.ExactArgs(1),
		RunE: withScope(launcher, func(cmd *cobra.Command, m manage.Manager, args []string) error {
			old, config, err := m.Remove(strings.TrimSuffix(args[0], ".wasm"))
			if errors.Is(err, manage.NotInstalled) {
				return fmt.Errorf("%w (dsh config disable switches any row off)", err)
			} else if err != nil {
				return err
			}
			for _, module := range old.Modules {
				say(cmd, "Removed %s from %s.", module.Name, m.Dir())
				if stored := plugindata.Stored(m.Info, module.Name); len(stored) > 0 {
					say(cmd, "What it stored stays in %s, for the next plugin of that name.", strings.Join(stored, ", "))
				}
			}
			if len(old.Modules) == 0 {
				say(cmd, "Removed %s from %s.", old.Name, m.Dir())
			}
			if config != "" {
				say(cmd, "Its row was:\n%s", config)
			}
			return nil
		}),
	}
}
