package plugincli

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh"
	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/manage"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/loader"
)

//go:embed all:template
var goTemplate embed.FS

//go:embed all:template-ts
var typeScriptTemplate embed.FS

// placeholder is the name of the plugin in the templates.
const placeholder = "greet"

func newCommand(launcher apps.Launcher) *cobra.Command {
	var language string
	cmd := &cobra.Command{
		Use:   "new NAME",
		Short: "Make a project with one tool and a test, in ./NAME",
		Long: `Make the directory ./NAME, holding a plugin with one tool, also called NAME, and a test.

A Go project comes with a copy of the SDK, and builds offline with Go 1.26 or later.
A Rust project comes with one too. It needs Rust 1.85 or later, the target wasm32-unknown-unknown and a few crates.
A TypeScript project needs nothing but dsh, and comes with types for an editor.`,
		Example: "  dsh plugin new greet\n  dsh plugin new word-count --lang ts",
		Args:    cobra.ExactArgs(1),
		RunE: withManager(launcher, func(cmd *cobra.Command, m manage.Manager, args []string) error {
			name := args[0]
			if err := checkNewName(m.Options, name); err != nil {
				return err
			}
			files, err := project(launcher, language, name)
			if err == nil {
				err = create(name, files)
			}
			if err == nil {
				say(cmd, `Made ./%[1]s. Next:
  dsh plugin add %[1]s    # build and install it; or dsh plugin dev %[1]s, to do so on each save
  dsh tool call %[1]s '{"name": "Ada"}'`, name)
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&language, "lang", "go", "the `LANGUAGE`: go, rust or ts")
	return cmd
}

func checkNewName(options loader.Options, name string) error {
	tree, _ := options.Profile.ComposeBundles() // A broken profile is no reason to refuse.
	if tree != nil && len(tree.Find(func(row *compose.Row) bool { return row.ID == name })) > 0 {
		return fmt.Errorf("%s is the id of a row that the profile has already: choose another name", name)
	}
	return manage.CheckName(options, name)
}

// project returns the files of a new plugin, by path.
func project(launcher apps.Launcher, language, name string) (map[string][]byte, error) {
	fill := strings.NewReplacer(placeholder, name, "../../rust-sdk", sdkDir)
	join := func(sdk sdkFiles, templates fs.FS, dir string) (map[string][]byte, error) {
		files, err := sdk(launcher)
		return files, errors.Join(err, eachFile(templates, dir, func(path string, data []byte) {
			files[strings.TrimSuffix(path, ".txt")] = []byte(fill.Replace(string(data)))
		}))
	}
	switch language {
	case "go":
		return join(goSDK, goTemplate, "template")
	case "rust":
		return join(rustSDK, dsh.RustExample, "plugins-src/examples/rust")
	case "ts", "typescript":
		return join(typeScriptSDK, typeScriptTemplate, "template-ts")
	}
	return nil, fmt.Errorf("--lang must be go, rust or ts, not %q", language)
}

func eachFile(files fs.FS, dir string, use func(path string, data []byte)) error {
	return fs.WalkDir(files, dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(files, path)
		use(strings.TrimPrefix(path, dir+"/"), data)
		return err
	})
}

// create makes a new directory with all of the files, or nothing.
func create(dir string, files map[string][]byte) error {
	if err := os.Mkdir(dir, 0o777); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("./%s exists already, and is left as it is: choose another name", dir)
	} else if err != nil {
		return err
	}
	if err := writeFiles(dir, files); err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	return nil
}

func writeFiles(dir string, files map[string][]byte) error {
	for path, data := range files {
		path = filepath.Join(dir, path)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, data, 0o666)); err != nil {
			return err
		}
	}
	return nil
}
