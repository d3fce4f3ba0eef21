package launcher

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/loader"
)

const sessionsToOffer = 50

// teachCompletions tells the shell what dsh's flags take, and completes a command's
// first argument by what its usage line calls it.
func (l *Launcher) teachCompletions(root *cobra.Command) {
	err := errors.Join(
		root.RegisterFlagCompletionFunc("profile", offer(l.profileNames)),
		root.MarkPersistentFlagFilename("patch", "yml", "yaml"),
		root.MarkPersistentFlagDirname("plugins"),
		root.MarkPersistentFlagDirname("add-dir"),
		root.RegisterFlagCompletionFunc("permission", cobra.FixedCompletions(
			[]string{"read-only", "workspace-write", "danger-full-access"}, cobra.ShellCompDirectiveNoFileComp)),
	)
	if err != nil {
		panic(err) // A flag was renamed.
	}
	for _, group := range root.Commands() {
		for _, cmd := range group.Commands() {
			_, arguments, _ := strings.Cut(cmd.Use, " ")
			switch first := strings.TrimLeft(arguments, "["); {
			case strings.HasPrefix(first, "ROW"):
				cmd.ValidArgsFunction = offer(l.rowIDs)
			case strings.HasPrefix(first, "ID") && group.Name() == "session":
				cmd.ValidArgsFunction = offer(l.sessionIDs)
			case strings.HasPrefix(first, "NAME") && group.Name() == "tool":
				cmd.ValidArgsFunction = offer(l.toolNames)
			}
		}
	}
}

// offer completes one word. Names come from users' files and from plugins, so only
// those that a shell cannot take for anything but a word are offered.
func offer(list func(context.Context) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		names, err := list(cmd.Context())
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		word := regexp.MustCompile(`^[\w.-]+$`)
		return slices.DeleteFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, typed) || !word.MatchString(name)
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

func (l *Launcher) profileNames(context.Context) (names []string, err error) {
	_, options, err := l.Prepare()
	if err != nil {
		return nil, err
	}
	for _, files := range []fs.FS{options.Profile.Shipped, os.DirFS(options.Profile.Home)} {
		manifests, _ := fs.Glob(files, "profiles/*/profile.yml") // Only a bad pattern is an error.
		for _, manifest := range manifests {
			names = append(names, path.Base(path.Dir(manifest)))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), nil
}

func (l *Launcher) rowIDs(context.Context) (ids []string, err error) {
	_, options, err := l.Prepare()
	if err != nil {
		return nil, err
	}
	tree, err := loader.New(options).Compose()
	if err != nil {
		return nil, err
	}
	for _, row := range tree.Find(func(*compose.Row) bool { return true }) {
		ids = append(ids, row.ID)
	}
	return ids, nil
}

func (l *Launcher) sessionIDs(ctx context.Context) (ids []string, err error) {
	err = l.Boot(ctx, func(c *cordis.Context) error {
		store, err := apps.Need(c, session.StoreKey)
		if err != nil {
			return err
		}
		latest, err := store.List(session.Query{TopLevel: true, Limit: sessionsToOffer})
		for _, summary := range latest {
			ids = append(ids, summary.Header.ID)
		}
		return err
	})
	return ids, err
}

func (l *Launcher) toolNames(ctx context.Context) (names []string, err error) {
	err = l.Boot(ctx, func(c *cordis.Context) error {
		registry, err := apps.Need(c, tools.Key)
		if err != nil {
			return err
		}
		for _, tool := range registry.List(nil) {
			names = append(names, tool.Name)
		}
		return nil
	})
	return names, err
}
