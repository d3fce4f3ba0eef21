package hooks

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// compileMatcher takes plain names, such as Edit|Write, as whole names, and anything else as an expression.
func compileMatcher(matcher string) (*regexp.Regexp, error) {
	if matcher == "" || matcher == "*" {
		matcher = ".*"
	} else if regexp.MustCompile(`^[\w|, -]+$`).MatchString(matcher) {
		names := strings.FieldsFunc(matcher, func(r rune) bool { return strings.ContainsRune("|, ", r) })
		matcher = "^(" + strings.Join(names, "|") + ")$"
	}
	names, err := regexp.Compile(matcher)
	if err != nil {
		return nil, fmt.Errorf("its matcher is invalid: %w", err)
	}
	return names, nil
}

// condition is a rule such as Bash(git push *) or Edit(*.go).
type condition struct {
	tool    string
	subject *regexp.Regexp
}

// parseCondition returns one without a tool for an empty rule.
func parseCondition(rule string) (condition, error) {
	parts := regexp.MustCompile(`^([\w-]*)(?:\((.*)\))?$`).FindStringSubmatch(rule)
	if parts == nil {
		return condition{}, fmt.Errorf("its if, %q, is not of the form Tool(pattern)", rule)
	}
	pattern := strings.TrimPrefix(strings.TrimPrefix(parts[2], "./"), "/")
	if pattern == "" {
		pattern = "*"
	}
	if stem, ok := strings.CutSuffix(pattern, ":*"); ok {
		pattern = stem + " *"
	}
	wildcards := strings.NewReplacer(`\*\*/`, `(.*/)?`, ` \*`, `( .*)?`, `\*`, `.*`)
	// It may match any command of a list, and a path from any of its directories.
	const before, after = "(?m)(^|[\\s;&|(`/])", `\s*($|[;&|)])`
	subject, err := regexp.Compile(before + wildcards.Replace(regexp.QuoteMeta(pattern)) + after)
	return condition{parts[1], subject}, err
}

// matches reports whether the hook is for an occasion.
func (h *hook) matches(o occasion) bool {
	if h.Event != o.event || len(o.names) > 0 && !slices.ContainsFunc(o.names, h.names.MatchString) {
		return false
	}
	if h.condition.tool == "" {
		return true
	}
	// A rule for Edit covers every tool that changes a file.
	writes := h.condition.tool == "Edit" && slices.Contains(o.names, "Write")
	isTool := writes || slices.Contains(o.names, h.condition.tool)
	return isTool && h.condition.subject.MatchString(o.subject)
}
