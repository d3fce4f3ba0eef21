package plugincli

import (
	"cmp"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/manage"
	"github.com/dsh-go/dsh/ctxsvc/bridge/jsplugin"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
)

func testCommand(launcher apps.Launcher) *cobra.Command {
	var only string
	cmd := &cobra.Command{
		Use:   "test [DIR|FILE]",
		Short: "Run the tests of a TypeScript or JavaScript plugin",
		Long: `Run the files named *.test.ts or *.test.js in DIR, or in the current directory, on the engine that runs the
plugin. It needs no Node. A test has no grants: it gives the plugin its files and its answers to fetch.

A Go plugin is tested with go test, and a Rust one with cargo test.`,
		Example: "  dsh plugin test greet\n  dsh plugin test greet --run 'greets'",
		Args:    cobra.MaximumNArgs(1),
		RunE: withManager(launcher, func(cmd *cobra.Command, m manage.Manager, args []string) error {
			pattern, err := regexp.Compile(only)
			if err != nil {
				return fmt.Errorf("--run: %w", err)
			}
			files, err := testFiles(cmp.Or(strings.Join(args, ""), "."))
			if err != nil {
				return err
			}
			tally := testTally{cmd: cmd}
			logger := slog.New(m.Info.Stderr.(slog.Handler))
			for _, file := range files {
				err := jsplugin.WithTests(m.Options.Host, file, logger, func(tests []jsplugin.Test) {
					for _, test := range tests {
						if pattern.MatchString(test.Name) && cmd.Context().Err() == nil {
							tally.add(test.Name, test.Run(cmd.Context()))
						}
					}
				})
				if err != nil {
					tally.add(file, err)
				}
			}
			return tally.conclude()
		}),
	}
	cmd.Flags().StringVar(&only, "run", "", "run only the tests whose names match this `REGEXP`")
	return cmd
}

func testFiles(top string) (files []string, _ error) {
	isTest := regexp.MustCompile(`\.test\.[cm]?[jt]s$`)
	err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != top && (entry.Name()[0] == '.' || entry.Name() == "node_modules"):
			return fs.SkipDir
		case !entry.IsDir() && isTest.MatchString(path):
			files = append(files, path)
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s has no file named *.test.ts or *.test.js (a Go plugin is tested with go test)", top)
	}
	return files, err
}

type testTally struct {
	cmd            *cobra.Command
	passed, failed int
}

func (t *testTally) add(name string, failure error) {
	if failure == nil {
		t.passed++
		say(t.cmd, "ok    %s", name)
		return
	}
	t.failed++
	say(t.cmd, "FAIL  %s\n      %s", name, strings.ReplaceAll(failure.Error(), "\n", "\n      "))
}

// conclude does not count a run with no tests as a success.
func (t *testTally) conclude() error {
	say(t.cmd, "%d passed, %d failed", t.passed, t.failed)
	if t.failed > 0 || t.passed == 0 || t.cmd.Context().Err() != nil {
		return launch.Exit(1)
	}
	return nil
}
