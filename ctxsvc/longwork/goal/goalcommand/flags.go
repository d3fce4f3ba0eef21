package goalcommand

import (
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/longwork/goal"
)

// parseFlags takes the leading flags off input.
func parseFlags(input string) (change goal.Change, rest string, err error) {
	flags, rest, err := commands.ParseFlags(input, "--budget TOKENS", "--verify 'COMMAND'")
	if err != nil {
		return change, "", err
	}
	if command, given := flags["verify"]; given {
		change.Verify = &command
	}
	change.TokenBudget, err = flags.Number("budget", "tokens")
	return change, rest, err
}
