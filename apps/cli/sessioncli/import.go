package sessioncli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/logfile"
)

func (c *cli) importLogs() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import PATH...",
		Short: "Add exported sessions, or those of DeepSeek Harness, and print their ids",
		Long: `A path is a log (JSONL, plain or Zstandard), a directory in which to find
*.jsonl and *.jsonl.zstd files, or - for standard input. The files are only
read, and a stored session is never replaced.

Unless you pass --trust, a log brings only its history: its permissions, queued
messages and check commands have no effect, and the session is read-only until
you give it /permission workspace-write.`,
		Example: "  dsh session import log.jsonl\n  dsh session import --trust ~/.dsh/sessions",
		Args:    cobra.MinimumNArgs(1),
	}
	id := cmd.Flags().String("id", "", "store the one log under this `id` instead of its own")
	trust := cmd.Flags().Bool("trust", false,
		"the logs are your own: keep their permissions, queued messages and check commands")
	return c.runs(cmd, func(args []string) error {
		paths, err := findLogs(args)
		if err != nil {
			return err
		} else if *id != "" && len(paths) > 1 {
			return fmt.Errorf("--id is for one log, not %d", len(paths))
		}
		store, confined := c.sessions.Import, false
		if *trust {
			store = c.sessions.ImportTrusted
		}
		err = c.each(paths, func(path string) (string, error) {
			stored, err := c.importLog(path, *id, store)
			confined = confined || err == nil && !*trust
			return stored, err
		})
		if confined {
			c.note("Imported as read-only. " +
				"Send a session /permission workspace-write to change that, or import your own logs with --trust.")
		}
		return err
	})
}

func findLogs(args []string) (paths []string, err error) {
	for _, arg := range args {
		if info, err := os.Stat(arg); err != nil || !info.IsDir() {
			paths = append(paths, arg)
			continue
		}
		before := len(paths)
		err := fs.WalkDir(os.DirFS(arg), ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && strings.HasSuffix(strings.TrimSuffix(path, ".zstd"), ".jsonl") {
				paths = append(paths, filepath.Join(arg, path))
			}
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", arg, err)
		} else if len(paths) == before {
			return nil, fmt.Errorf("there are no *.jsonl or *.jsonl.zstd files in %s", arg)
		}
	}
	return paths, nil
}

// importer stores a log with its images.
type importer func(session.Header, []session.Event, ...[]byte) error

func (c *cli) importLog(path, id string, store importer) (string, error) {
	name, source := "standard input", c.in
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer file.Close()
		name, source = path, file
	}
	log, err := logfile.Decode(name, source)
	if err != nil {
		return "", err
	} else if id != "" {
		log.Header.ID = id
	}
	if err := store(log.Header, log.Events, log.Images...); errors.Is(err, session.AlreadyExists) {
		return "", fmt.Errorf("%s: %w (--id imports it under another)", name, err)
	} else if err != nil {
		return "", fmt.Errorf("%s: %w", name, errors.Join(err, log.Torn))
	}
	if log.Torn != nil {
		c.note("%s: imported the first %d events; the rest is cut short: %v", name, len(log.Events), log.Torn)
	}
	return log.Header.ID, nil
}
