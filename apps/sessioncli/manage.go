package sessioncli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/ctxsvc/session/jsonl"
	"github.com/dsh-go/dsh/ctxsvc/session/transcript"
)

func (c *cli) fork() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fork ID",
		Short: "Copy a session into a new one, and print its id",
		Long: `Fork copies a session, or the start of it, and leaves the original as it is.
A damaged session is copied through its last good turn.`,
		Example: `  dsh --profile headless --session-id "$(dsh session fork ID)" "try another way"`,
		Args:    cobra.ExactArgs(1),
	}
	var options session.ForkOptions
	cmd.Flags().StringVar(&options.ID, "id", "", "the new session's `id` (default: a fresh one)")
	at := cmd.Flags().Int("at", 0, "the last `event` to copy; show prints the one that ends each turn")
	return c.runs(cmd, func(args []string) error {
		if cmd.Flags().Changed("at") {
			options.Boundary = at
		}
		fork, err := c.sessions.Fork(args[0], options)
		if err != nil {
			return err
		} else if fork.Damage != nil {
			c.note("Copied the first %d events: %v", fork.Header.SeedLength, fork.Damage)
		}
		return c.print(fork.Header, func() string { return fork.Header.ID + "\n" })
	})
}

func (c *cli) export() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "export ID",
		Short:   "Write a session as JSONL or Markdown",
		Long:    "JSONL is the whole log, which import reads back. Markdown is the conversation, for people.",
		Example: "  dsh session export ID > log.jsonl\n  dsh session export ID -o chat.md",
		Args:    cobra.ExactArgs(1),
	}
	format := cmd.Flags().StringP("format", "f", "", "jsonl or markdown (default: markdown for a .md file, else jsonl)")
	output := cmd.Flags().StringP("output", "o", "-", "the `file` to write")
	return c.runs(cmd, func(args []string) error {
		asMarkdown := *format == "markdown" || *format == "md" || *format == "" && strings.EqualFold(filepath.Ext(*output), ".md")
		if !asMarkdown && *format != "" && *format != "jsonl" {
			return fmt.Errorf("--format must be jsonl or markdown, not %q", *format)
		}
		return c.withPrefix(args[0], func(header session.Header, events []session.Event) error {
			var page bytes.Buffer
			if asMarkdown {
				page.WriteString(transcript.Of(events).Markdown(header))
			} else if err := jsonl.Encode(&page, header, events); err != nil {
				return err
			}
			if *output != "-" {
				return os.WriteFile(*output, page.Bytes(), 0o600)
			}
			_, err := page.WriteTo(c.out)
			return err
		})
	})
}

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
	trust := cmd.Flags().Bool("trust", false, "the logs are your own: keep their permissions, queued messages and check commands")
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
			c.note("Imported as read-only. Send a session /permission workspace-write to change that, or import your own logs with --trust.")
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

func (c *cli) importLog(path, id string, store func(session.Header, []session.Event) error) (string, error) {
	name, source := "standard input", c.in
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer file.Close()
		name, source = path, file
	}
	log, err := jsonl.Decode(name, source)
	if err != nil {
		return "", err
	} else if id != "" {
		log.Header.ID = id
	}
	if err := store(log.Header, log.Events); errors.Is(err, session.AlreadyExists) {
		return "", fmt.Errorf("%s: %w (--id imports it under another)", name, err)
	} else if err != nil {
		return "", fmt.Errorf("%s: %w", name, errors.Join(err, log.Torn))
	}
	if log.Torn != nil {
		c.note("%s: imported the first %d events; the rest is cut short: %v", name, len(log.Events), log.Torn)
	}
	return log.Header.ID, nil
}

// each goes on past failures, and prints the ids of the successes.
func (c *cli) each(args []string, do func(arg string) (id string, err error)) error {
	var done []string
	var failures []error
	for _, arg := range args {
		if id, err := do(arg); err != nil {
			failures = append(failures, err)
		} else {
			done = append(done, id)
		}
	}
	printed := c.print(done, func() string { return strings.Join(append(done, ""), "\n") })
	return errors.Join(append(failures, printed)...)
}
