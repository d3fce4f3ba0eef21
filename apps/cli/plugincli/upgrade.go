package plugincli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/manage"
	"github.com/dsh-go/dsh/ctxsvc/bridge/jsplugin"
)

func upgradeCommand(launcher apps.Launcher) *cobra.Command {
	return &cobra.Command{
		Use:   "upgrade [DIR]",
		Short: "Refresh a project's copy of the SDK from this dsh",
		Long: `Give the project in DIR, or in the current directory, the SDK that this dsh comes with.

It writes only the directory dsh-sdk of a Go or Rust project, or dsh.d.ts and dsh-api.d.ts of a TypeScript
project. The files that it replaces or removes are kept under the home's cache, in case you had edited one.
Nothing is built or installed.`,
		Example: "  dsh plugin upgrade greet\n  dsh plugin add greet",
		Args:    cobra.MaximumNArgs(1),
		RunE: withManager(launcher, func(cmd *cobra.Command, m manage.Manager, args []string) error {
			dir, err := projectDir(args)
			if err != nil {
				return err
			}
			u, err := planUpgrade(launcher, dir)
			if err != nil {
				return err
			}
			if len(u.writes)+len(u.former) == 0 {
				say(cmd, "%s has this dsh's %s SDK already.", dir, u.language)
				return nil
			}
			kept, err := u.keepFormer(filepath.Join(m.Info.Home, "cache", "former-sdks"))
			if err != nil {
				return fmt.Errorf("cannot keep the former SDK, so nothing was changed: %w", err)
			} else if kept != "" {
				say(cmd, "Kept the files that change in %s.", kept)
			}
			if err := u.apply(); err != nil {
				return fmt.Errorf("%w: put that right, and run dsh plugin upgrade again", err)
			}
			say(cmd, "Upgraded the %s SDK of %s. Next: dsh plugin add %[2]s", u.language, dir)
			return nil
		}),
	}
}

// upgrade is the difference between a project's SDK and this dsh's.
type upgrade struct {
	dir, language string
	writes        map[string][]byte
	former        map[string][]byte // the files that are replaced, or else removed
}

func planUpgrade(launcher apps.Launcher, dir string) (*upgrade, error) {
	language, sdk, err := sdkOf(dir)
	if err != nil {
		return nil, err
	}
	wanted, err := sdk(launcher)
	if err != nil {
		return nil, err
	}
	present, err := copiedSources(dir)
	if err != nil {
		return nil, err
	}
	u := &upgrade{dir: dir, language: language, writes: wanted, former: map[string][]byte{}}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(present, maps.Keys(wanted))))) {
		held, err := os.ReadFile(filepath.Join(dir, name))
		switch fresh, isWanted := wanted[name]; {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, err
		case isWanted && bytes.Equal(bytes.ReplaceAll(held, []byte("\r\n"), []byte("\n")), fresh):
			delete(u.writes, name)
		default:
			u.former[name] = held
		}
	}
	return u, nil
}

// sdkOf tells a project's language, and refuses one that gets its SDK from somewhere else.
func sdkOf(dir string) (language string, _ sdkFiles, _ error) {
	usesCopy := func(file, advice string) error {
		file = filepath.Join(dir, file)
		content, err := os.ReadFile(file)
		// The name may follow ./ or a quote, but not another directory, or the name of a plugin.
		if err == nil && !regexp.MustCompile(`(=>\s*"?\./|path\s*=\s*["'](\./)?)`+sdkDir+`/?(["'\s]|$)`).Match(content) {
			return fmt.Errorf("%s does not use a copy of the SDK. To use one, add %s and run this again", file, advice)
		}
		return err
	}
	switch {
	case exists(filepath.Join(dir, "Cargo.toml")):
		return "Rust", rustSDK, usesCopy("Cargo.toml", "`dsh-sdk = { path = \"dsh-sdk\" }` to its dependencies")
	case exists(filepath.Join(dir, "go.mod")):
		return "Go", goSDK, usesCopy("go.mod", "the line `replace github.com/dsh-go/dsh => ./dsh-sdk`")
	case jsplugin.IsProject(dir):
		return "TypeScript", typeScriptSDK, nil
	}
	return "", nil, fmt.Errorf("%s holds no go.mod, Cargo.toml or package.json: dsh plugin new makes a project", dir)
}

// copiedSources lists the source files in a project's copy of the SDK, since one that the SDK no longer has could
// break the build. It refuses a copy that is not the project's own.
func copiedSources(dir string) (names []string, _ error) {
	if !exists(filepath.Join(dir, sdkDir)) {
		return nil, nil
	}
	refuse := func(name, what string) error {
		return fmt.Errorf("%s is %s, so the SDK is left as it is: move it away to get a copy", filepath.Join(dir, name), what)
	}
	err := filepath.WalkDir(filepath.Join(dir, sdkDir), func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name, err := filepath.Rel(dir, file)
		switch {
		case entry.Name() == ".git":
			return refuse(path.Dir(name), "a repository")
		case entry.Type() == fs.ModeSymlink:
			return refuse(name, "a link")
		case entry.IsDir() && name == sdkDir+"/target":
			return fs.SkipDir
		case entry.Type().IsRegular() && (path.Ext(name) == ".go" || path.Ext(name) == ".rs"):
			names = append(names, name)
		}
		return err
	})
	return names, err
}

// keepFormer copies the files that will be lost to a new directory in parent, and returns it, or "" if there are none.
func (u *upgrade) keepFormer(parent string) (kept string, _ error) {
	if len(u.former) == 0 {
		return "", nil
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	kept, err := os.MkdirTemp(parent, "")
	if err != nil {
		return "", err
	}
	return kept, writeFiles(kept, u.former)
}

// apply can be cut short at any point, and the next upgrade finishes the work.
func (u *upgrade) apply() error {
	for name := range u.former {
		if err := os.Remove(filepath.Join(u.dir, name)); err != nil { // A link is replaced, not written through.
			return err
		}
	}
	return writeFiles(u.dir, u.writes)
}
