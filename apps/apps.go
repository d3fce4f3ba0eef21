// Package apps holds what the front ends and the commands of the dsh program share:
// how they start, read their arguments and input, and end.
package apps

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dsh-go/dsh/ctxsvc/bridge/apidoc"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/loader"
)

// Launcher is what the commands of the dsh program get from it.
type Launcher interface {
	// Prepare works out what would be booted.
	Prepare() (*launch.Info, loader.Options, error)
	// Boot starts the chosen profile without its front end, calls use with the root
	// context, and disposes the tree.
	Boot(ctx context.Context, use func(*cordis.Context) error) error
	// Inspect is Boot that calls use even if some rows did not start.
	Inspect(ctx context.Context, use func(c *cordis.Context, bootErr error) error) error
	// API describes what plugins may use.
	API() apidoc.API
}

// Group returns a command that only holds others. A word that names none of them
// is an error.
func Group(name, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs}
	group.RunE = func(cmd *cobra.Command, _ []string) error {
		return fmt.Errorf("%s needs a command\n\n%s", cmd.CommandPath(), cmd.UsageString())
	}
	group.AddCommand(commands...)
	return group
}

// Provide makes run the front end of the profile. Its error goes to [Report].
func Provide(c *cordis.Context, run func(ctx context.Context, args []string) error) error {
	stderr := launch.Key.Use(c).Stderr
	return launch.AppKey.Provide(c, func(ctx context.Context, args []string) int {
		return Report(stderr, run(ctx, args))
	})
}

// Report prints the error that ends the program, and returns the exit code. A
// [launch.Exit] has nothing to print.
func Report(stderr io.Writer, err error) (exitCode int) {
	if code, isExit := errors.AsType[launch.Exit](err); isExit || err == nil {
		return int(code)
	}
	fmt.Fprintln(stderr, "dsh:", text.Inert(err.Error()))
	if signalled, ok := errors.AsType[launch.Signalled](err); ok {
		return signalled.ExitCode()
	}
	return 1
}

// ParseFlags parses a front end's arguments into a set that is named after its
// command. Once it has printed the help, it returns a [launch.Exit].
func ParseFlags(set *pflag.FlagSet, help string, args []string, stdout io.Writer) error {
	set.Usage = func() { fmt.Fprint(stdout, help+set.FlagUsages()) }
	set.SetOutput(io.Discard)
	err := set.Parse(args)
	if errors.Is(err, pflag.ErrHelp) {
		return launch.Exit(0)
	} else if err != nil {
		return fmt.Errorf("%w (see %s --help; dsh's own flags go first)", err, set.Name())
	}
	return nil
}

// ParseTask is [ParseFlags] for a front end whose other arguments are the words of a task,
// which it returns. They may start with a dash, as "- fix this" does.
func ParseTask(set *pflag.FlagSet, help string, args []string, stdout io.Writer) (words []string, err error) {
	const prose = "\x00" // This marks an argument that no flag can be.
	args = slices.Clone(args)
	for i, arg := range args {
		if name, _, _ := strings.Cut(arg, "="); strings.HasPrefix(name, "-") && strings.ContainsAny(name, " \n") {
			args[i] = prose + arg
		}
	}
	if err := ParseFlags(set, help, args, stdout); err != nil {
		return nil, err
	}
	for _, word := range set.Args() {
		words = append(words, strings.TrimPrefix(word, prose))
	}
	return words, nil
}

// Need returns a service, or says that the profile lacks it.
func Need[T any](c *cordis.Context, key cordis.Key[T]) (T, error) {
	service, ok := key.Get(c)
	if !ok {
		return service, fmt.Errorf("this profile has no %s service: see dsh plugin list", key)
	}
	return service, nil
}

// Explain makes an error's message start with its code, if it has one. It passes nil on.
func Explain(err error) error {
	if code := fault.CodeOf(err); code != fault.Unknown && !strings.HasPrefix(err.Error(), string(code)+": ") {
		return fmt.Errorf("%w: %w", code, err)
	}
	return err
}
