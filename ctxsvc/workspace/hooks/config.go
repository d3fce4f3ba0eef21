package hooks

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/workspace/project"
)

// The events, by Claude Code's names.
const (
	sessionStart       = "SessionStart"
	userPromptSubmit   = "UserPromptSubmit"
	preToolUse         = "PreToolUse"
	postToolUse        = "PostToolUse"
	postToolUseFailure = "PostToolUseFailure"
	stop               = "Stop"
	subagentStop       = "SubagentStop"
)

// config is what one file says.
type config struct {
	Hooks    []hook
	Disabled bool
}

type hook struct {
	Type    string   `json:"type"`
	Command string   `json:"command"`
	Args    []string `json:"args"`
	If      string   `json:"if"`
	Timeout float64  `json:"timeout"` // It is in seconds.
	Async   bool     `json:"async"`
	// These come from the levels above it.
	Event, Matcher string

	names     *regexp.Regexp
	condition condition
	scripts   []string
	file      *project.File // It is set in the hooks that are in force.
}

func parse(path, content string) (reading project.Reading, _ error) {
	var file struct {
		Hooks map[string][]struct {
			Matcher string `json:"matcher"`
			Hooks   []hook `json:"hooks"`
		} `json:"hooks"`
		Disabled bool `json:"disableAllHooks"`
	}
	if err := project.DecodeJSON(path, content, &file); err != nil {
		return reading, err
	}
	leaveOut := func(event string, why error) {
		reading.Problems = append(reading.Problems, fmt.Sprintf("%s: a %s hook is left out: %v", path, event, why))
	}
	parsed := config{Disabled: file.Disabled}
	for _, event := range slices.Sorted(maps.Keys(file.Hooks)) {
		for _, group := range file.Hooks[event] {
			if group.Hooks == nil {
				leaveOut(event, errors.New(`its commands belong in a list named "hooks"`))
			}
			for _, h := range group.Hooks {
				h.Event, h.Matcher = event, group.Matcher
				if err := h.prepare(); err != nil {
					leaveOut(event, err)
					continue
				}
				parsed.Hooks = append(parsed.Hooks, h)
				reading.Lines = append(reading.Lines, h.String())
				reading.Programs = append(reading.Programs, h.scripts...)
				if event == preToolUse { // Other hooks may well import the code that the agent is working on.
					reading.WithImports = append(reading.WithImports, h.scripts...)
				}
			}
		}
	}
	if file.Disabled {
		reading.Lines = append(reading.Lines, "disableAllHooks: true")
	}
	reading.Value = parsed
	return reading, nil
}

func (h *hook) prepare() (err error) {
	events := []string{sessionStart, userPromptSubmit, preToolUse, postToolUse, postToolUseFailure, stop, subagentStop}
	switch {
	case !slices.Contains(events, h.Event):
		return errors.New("dsh has only " + strings.Join(events, ", "))
	case cmp.Or(h.Type, "command") != "command":
		return fmt.Errorf("its type is %q, and dsh runs only commands", h.Type)
	case strings.TrimSpace(h.Command) == "":
		return errors.New("it has no command")
	case h.Timeout < 0:
		return errors.New("its timeout is negative")
	}
	if h.Args != nil {
		h.Command = commandLine(append([]string{h.Command}, h.Args...))
	}
	h.scripts = scripts(h.Command)
	if h.names, err = compileMatcher(h.Matcher); err != nil {
		return err
	}
	h.condition, err = parseCondition(h.If)
	return err
}

// commandLine quotes words, so that the shell expands only the project's directory in them.
func commandLine(words []string) string {
	quoter := strings.NewReplacer(`'`, `'\''`, "${CLAUDE_PROJECT_DIR}", `'"$CLAUDE_PROJECT_DIR"'`)
	for i, word := range words {
		words[i] = "'" + quoter.Replace(word) + "'"
	}
	return strings.Join(words, " ")
}

func (h *hook) String() string {
	return strings.Join(strings.Fields(h.Event+" "+h.Matcher+" "+h.If), " ") + ": " + h.Command
}
