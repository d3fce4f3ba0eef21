package js

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/dop251/goja"

	"github.com/dsh-go/dsh/internal/text"
)

const (
	maxFrames     = 10
	maxErrorChars = 16_000
	unfinished    = "Unexpected end of input: check that brackets and quotes are paired"
	typesAdvice   = "TypeScript is not available: remove the types"
	intlAdvice    = "Intl is not available: use toLocaleString, toFixed, toISOString or localeCompare"
)

// syntaxError shows where err is. A message, if given, replaces the parser's.
func (s *source) syntaxError(err error, message string) error {
	syntax, ok := errors.AsType[*goja.CompilerSyntaxError](err)
	if !ok {
		return Syntax.Errorf("%w", err)
	}
	offset := max(0, syntax.Offset-len(opening))
	before := s.body[:min(offset, len(s.body))]
	start := strings.LastIndexByte(before, '\n') + 1
	line, _, _ := strings.Cut(s.body[start:], "\n")
	switch {
	case message != "":
	case offset > len(s.body):
		message = unfinished
	default:
		message = text.Clip(syntax.Message, 300) + s.advice(syntax.Message+"\n"+line)
	}
	at, _ := s.origin(place{strings.Count(before, "\n") + 1, len([]rune(before[start:])) + 1})
	return s.errorAt(at, message)
}

func (s *source) errorAt(at place, message string) error {
	lines := strings.Split(s.written, "\n")
	if at.line > len(lines) {
		at, message = place{len(lines), len([]rune(lines[len(lines)-1])) + 1}, unfinished
	}
	quoted := text.Line(lines[max(0, at.line-1)], 160)
	return Syntax.Errorf("SyntaxError: %s\n    at %s:%d:%d: %s", message, s.name, at.line, at.column, quoted)
}

// advice offers an alternative to what goja or the sandbox lacks.
func (s *source) advice(problem string) string {
	for _, lack := range []struct{ pattern, advice string }{
		{
			`Async generators|async\s+function\s*\*|async\s*\*`,
			"Async generators are not available: return an array from an async function",
		},
		{`Invalid flags.*'\w*d\w*'`, "The d flag is not available: use match.index"},
		{`Invalid flags.*'\w*v\w*'`, "The v flag is not available: use the u flag"},
		{
			`\n\s*(import|export)\b|\n.*\bimport\s*[(.]|^ReferenceError: (require|module|exports) is`,
			"There are no modules: write plain statements and return the result",
		},
		{`^ReferenceError: Intl is`, intlAdvice},
		{`^ReferenceError: set(Timeout|Interval|Immediate) is`, "There are no timers: await the work itself"},
		{
			`^ReferenceError: (process|fetch|Buffer) is`,
			"A script has no files, network or environment: use the functions that it is given",
		},
		{
			`\n\s*(interface|type|enum)\s+\w|\n.*(\b(const|let|var)\s+\w+\s*:|` +
				`[\w)?]\s*:\s*(string|number|boolean|any|unknown|void|Promise<|Record<|Array<)|` +
				`\sas\s+(const|string|number|any|[A-Z]))`,
			typesAdvice,
		},
	} {
		applies := !s.typed || lack.advice != typesAdvice
		if applies && regexp.MustCompile(lack.pattern).MatchString(problem) {
			return ". " + lack.advice
		}
	}
	return ""
}

// describe renders a thrown value, whatever its getters do.
func (vm *VM) describe(thrown goja.Value) string {
	property := func(name string) (value string) {
		if object, ok := thrown.(*goja.Object); ok {
			_ = vm.runtime.Try(func() {
				if found, ok := object.Get(name).(goja.String); ok {
					value = found.String()
				}
			})
		}
		return value
	}
	stack := property("stack")
	message, _, _ := strings.Cut(stack, "\n\tat ")
	message = cmp.Or(strings.TrimSuffix(message, "\n"), property("message"))
	if message == "" {
		message = cmp.Or(vm.format(thrown), "the script threw an empty string")
	}
	if code := property("code"); !strings.Contains(message, code) {
		message += " [" + code + "]"
	}
	first, _, _ := strings.Cut(text.Clip(message, 200), "\n")
	return text.Clip(message, maxErrorChars) + vm.source.advice(first) + vm.source.trace(stack)
}

// trace keeps the script's own frames of a goja stack.
func (s *source) trace(stack string) string {
	pattern := regexp.MustCompile(`\tat (?:(\S+) \()?` + regexp.QuoteMeta(s.name) + `:(\d+):(\d+)\(`)
	var b strings.Builder
	for _, frame := range pattern.FindAllStringSubmatch(stack, maxFrames) {
		line, _ := strconv.Atoi(frame[2])
		column, _ := strconv.Atoi(frame[3])
		at, ok := s.origin(unwrapped(line, column, opening))
		if !ok {
			continue
		}
		where := fmt.Sprintf("%s:%d:%d", s.name, at.line, at.column)
		if frame[1] != "" {
			where = frame[1] + " (" + where + ")"
		}
		b.WriteString("\n    at " + where)
	}
	return b.String()
}
