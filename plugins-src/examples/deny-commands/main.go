// Command deny-commands is a guard that refuses shell commands that match a
// pattern. It catches slips, and is no substitute for the sandbox.
package main

import (
	"context"
	"fmt"
	"regexp"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
)

type config struct {
	Patterns []string `json:"patterns,omitzero" doc:"regular expressions"`
}

type arguments struct {
	Command string `json:"command"`
}

func init() {
	sdk.Serve(sdk.Plugin[config]{
		Name:     "deny-commands",
		Inject:   []string{"tools"},
		Defaults: config{Patterns: []string{`\bgit\b.*\bpush\b.* (-f|--force)\b`, `\bgit\b.*\breset\b.* --hard\b`}},
		Setup:    setup,
	})
}

func main() {}

func setup(r *sdk.Registry, c config) error {
	var patterns []*regexp.Regexp
	for _, source := range c.Patterns {
		pattern, err := regexp.Compile(source)
		if err != nil {
			return err
		}
		patterns = append(patterns, pattern)
	}
	// A guard answers with its objection, or with "" if it has none.
	sdk.Register(r, wire.Guard, sdk.Only("bash"), func(_ context.Context, call wire.ToolUse) (string, error) {
		args, err := sdk.Decode[arguments](call.Args)
		if err != nil {
			return "the arguments must be a JSON object whose command is a string", nil
		}
		for _, pattern := range patterns {
			if found := pattern.FindString(args.Command); found != "" {
				return fmt.Sprintf("%q is not allowed here: ask the user to run it", found), nil
			}
		}
		return "", nil
	})
	return nil
}
