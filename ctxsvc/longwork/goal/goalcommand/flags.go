package goalcommand

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/longwork/goal"
)

// parseFlags takes the leading flags off input. A misplaced or misspelt one is
// refused, since as part of the objective it would limit nothing.
func parseFlags(input string) (flags goal.Change, rest string, err error) {
	if !strings.Contains(input, "--") {
		return flags, input, nil
	}
	flag := regexp.MustCompile(`^--(budget|verify)(?:=|\s+)('[^']*'|"[^"]*"|[^\s'"]+)(?:\s+|$)`)
	rest = input
	for match := flag.FindStringSubmatch(rest); match != nil; match = flag.FindStringSubmatch(rest) {
		rest = rest[len(match[0]):]
		value := match[2]
		if value[0] == '\'' || value[0] == '"' {
			value = value[1 : len(value)-1]
		}
		if match[1] == "verify" {
			flags.Verify = &value
		} else if tokens, err := strconv.Atoi(value); err == nil {
			flags.TokenBudget = &tokens
		} else {
			return flags, "", fmt.Errorf("--budget needs a whole number of tokens, not %q", value)
		}
	}
	if literal, ok := strings.CutPrefix(rest, "-- "); ok {
		return flags, strings.TrimSpace(literal), nil
	}
	misspelt := strings.HasPrefix(rest, "--") || rest != input && strings.HasPrefix(rest, "-")
	misplaced := regexp.MustCompile(`\s--(budget|verify)[\s=]`).MatchString(rest)
	if misspelt || misplaced {
		err = errors.New("the flags are --budget TOKENS and --verify 'COMMAND', and they go first; " +
			"put -- before an objective that only mentions one")
	}
	return flags, rest, err
}
