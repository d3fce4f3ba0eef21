package rules

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/person/approval"
)

// launchers run whatever their arguments name, so no rule is offered for them.
const launchers = ". ash awk bash builtin bun bunx busybox chroot command csh dash deno doas env eval exec fish " +
	"flock gawk java ksh lua nice node nohup npx osascript parallel perl php pkexec pnpx pwsh python ruby " +
	"script setsid sh source ssh stdbuf strace su sudo tcsh time timeout trap uvx watch xargs zsh"

// subcommands are the prefixes that say what a command does, whatever ordinary arguments follow.
// That is not so of rm, curl or docker run, which are remembered only whole.
var subcommands = map[string]string{
	"git":    "add commit diff fetch log pull push show status",
	"go":     "build get list test vet",
	"cargo":  "build check clippy fetch test",
	"npm":    "ci install test",
	"pnpm":   "install test",
	"yarn":   "install test",
	"docker": "images logs ps",
}

// ordinaryOptions name no program to run and no file to write, with any of the subcommands.
// Others do, as git fetch --upload-pack and go test -exec show.
const ordinaryOptions = "-- -a -A -am -b -m -n -q -s -sb -u -v -count -race -run -short --all --branch --cached " +
	"--dry-run --locked --name-only --oneline --porcelain --quiet --release --set-upstream --short --staged " +
	"--stat --tags --verbose"

func isIn(list, word string) bool { return slices.Contains(strings.Fields(list), word) }

// commandRule returns the rule to offer for a script, if there is one that would not allow just anything.
func commandRule(script string) (approval.Rule, bool) {
	words := split(script)
	if len(words) == 0 {
		return approval.Rule{}, false
	}
	program := strings.ToLower(words[0]) // Some file systems ignore case.
	unversioned := strings.TrimRight(program, "0123456789.")
	// A program that is named by its path may be one that the agent wrote.
	if strings.Contains(program, "/") || isIn(launchers, program) || isIn(launchers, unversioned) {
		return approval.Rule{}, false
	}
	if len(words) > 1 && isIn(subcommands[words[0]], words[1]) && areOrdinary(words[:2], words[2:]) {
		return approval.Rule{Command: join(words[:2]), Prefix: true}, true
	}
	whole := join(words)
	return approval.Rule{Command: whole}, slices.Equal(split(whole), words)
}

// allowsCommand reports whether a rule's command covers a script.
func allowsCommand(rule approval.Rule, script string) bool {
	allowed, words := split(rule.Command), split(script)
	if len(allowed) == 0 || len(words) < len(allowed) || !slices.Equal(allowed, words[:len(allowed)]) {
		return false
	}
	rest := words[len(allowed):]
	return len(rest) == 0 || rule.Prefix && areOrdinary(allowed, rest)
}

func areOrdinary(prefix, arguments []string) bool {
	// A message may have a colon. To git push, though, "host: x" is an address.
	takesMessage := slices.Equal(prefix, []string{"git", "commit"})
	for _, argument := range arguments {
		if takesMessage {
			argument = strings.ReplaceAll(argument, ": ", " ")
		}
		if strings.HasPrefix(argument, "-") {
			name, value, _ := strings.Cut(argument, "=")
			if !isIn(ordinaryOptions, name) || value != "" && !isLocal(value) {
				return false
			}
		} else if !isLocal(argument) {
			return false
		}
	}
	return true
}

// isLocal refuses a path out of the directory, an address, and a refspec that forces or deletes.
func isLocal(operand string) bool {
	return filepath.IsLocal(operand) && !strings.Contains(operand, ":") && !strings.ContainsAny(operand[:1], "+~")
}
