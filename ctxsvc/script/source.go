package script

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/dop251/goja"
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/parser"
	"github.com/go-sourcemap/sourcemap"

	"github.com/dsh-go/dsh/internal/text"
)

// The opening shares the body's first line, so that line numbers are the script's own.
const (
	opening = "(async function(){"
	closing = "\n})"
)

const (
	maxFrames     = 10
	maxErrorChars = 16_000
	unfinished    = "Unexpected end of input: check that brackets and quotes are paired"
	typesAdvice   = "TypeScript is not available: remove the types"
	intlAdvice    = "Intl is not available: use toLocaleString, toFixed, toISOString or localeCompare"
)

// source is a script as it was written and as it runs.
type source struct {
	name, written, body string
	typed               bool
	origins             *sourcemap.Consumer // nil if the body is as written
}

// place counts lines and characters from 1.
type place struct{ line, column int }

// unwrapped takes what was put before the first line out of a place.
func unwrapped(line, column int, prefix string) place {
	if line == 1 {
		column = max(1, column-len(prefix))
	}
	return place{line, column}
}

// compile returns a program that evaluates to the body as an async function.
func (s *source) compile() (*goja.Program, error) {
	if s.typed {
		if err := s.stripTypes(); err != nil {
			return nil, err
		}
	}
	tree, err := parseBody(s.name, s.body)
	if err != nil {
		return nil, s.syntaxError(err, "")
	}
	if len(tree.Body) != 1 || !isFunction(tree.Body[0]) {
		return nil, Syntax.Errorf("SyntaxError: %s has a } that closes nothing", s.name)
	}
	if strings.Contains(s.body, "Intl.") && !strings.Contains(s.body, "typeof Intl") {
		// An illegal character breaks code, but no string, comment or pattern.
		marked := regexp.MustCompile(`(^|[^\w$.\\])Intl\.`).ReplaceAllString(s.body, "$1@ntl.")
		if _, err := parseBody(s.name, marked); err != nil {
			return nil, s.syntaxError(err, intlAdvice)
		}
	}
	program, err := goja.CompileAST(tree, false)
	if err != nil {
		return nil, s.syntaxError(err, "")
	}
	return program, nil
}

func parseBody(name, body string) (*ast.Program, error) {
	return goja.Parse(name, opening+body+closing, parser.WithDisableSourceMaps)
}

func isFunction(statement ast.Statement) bool {
	if statement, ok := statement.(*ast.ExpressionStatement); ok {
		_, ok = statement.Expression.(*ast.FunctionLiteral)
		return ok
	}
	return false
}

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
	return Syntax.Errorf("SyntaxError: %s\n    at %s:%d:%d: %s", message, s.name, at.line, at.column, text.Line(lines[max(0, at.line-1)], 160))
}

// advice offers an alternative to what goja or the sandbox lacks.
func (s *source) advice(problem string) string {
	for _, known := range [][2]string{
		{`Async generators|async\s+function\s*\*|async\s*\*`, "Async generators are not available: return an array from an async function"},
		{`Invalid flags.*'\w*d\w*'`, "The d flag is not available: use match.index"},
		{`Invalid flags.*'\w*v\w*'`, "The v flag is not available: use the u flag"},
		{`\n\s*(import|export)\b|\n.*\bimport\s*[(.]|^ReferenceError: (require|module|exports) is`, "There are no modules: write plain statements and return the result"},
		{`^ReferenceError: Intl is`, intlAdvice},
		{`^ReferenceError: set(Timeout|Interval|Immediate) is`, "There are no timers: await the work itself"},
		{`^ReferenceError: (process|fetch|Buffer) is`, "A script has no files, network or environment: use the functions that it is given"},
		{`\n\s*(interface|type|enum)\s+\w|\n.*(\b(const|let|var)\s+\w+\s*:|[\w)?]\s*:\s*(string|number|boolean|any|unknown|void|Promise<|Record<|Array<)|\sas\s+(const|string|number|any|[A-Z]))`, typesAdvice},
	} {
		if regexp.MustCompile(known[0]).MatchString(problem) && (!s.typed || known[1] != typesAdvice) {
			return ". " + known[1]
		}
	}
	return ""
}

// describe renders a thrown value, whatever its getters do.
func (r *run) describe(thrown goja.Value) string {
	property := func(name string) (value string) {
		if object, ok := thrown.(*goja.Object); ok {
			_ = r.vm.Try(func() {
				if found, ok := object.Get(name).(goja.String); ok {
					value = found.String()
				}
			})
		}
		return value
	}
	stack := property("stack")
	message, _, _ := strings.Cut(stack, "\n\tat ")
	if message = strings.TrimSuffix(message, "\n"); message == "" {
		message = property("message")
	}
	if message == "" {
		message = r.format(thrown)
	}
	if message == "" {
		message = "the script threw an empty string"
	}
	if code := property("code"); !strings.Contains(message, code) {
		message += " [" + code + "]"
	}
	first, _, _ := strings.Cut(text.Clip(message, 200), "\n")
	return text.Clip(message, maxErrorChars) + r.source.advice(first) + r.trace(stack)
}

// trace keeps the script's own frames of a goja stack.
func (r *run) trace(stack string) string {
	pattern := regexp.MustCompile(`\tat (?:(\S+) \()?` + regexp.QuoteMeta(r.order.Name) + `:(\d+):(\d+)\(`)
	var b strings.Builder
	for _, frame := range pattern.FindAllStringSubmatch(stack, maxFrames) {
		line, _ := strconv.Atoi(frame[2])
		column, _ := strconv.Atoi(frame[3])
		at, ok := r.source.origin(unwrapped(line, column, opening))
		if !ok {
			continue
		}
		where := fmt.Sprintf("%s:%d:%d", r.order.Name, at.line, at.column)
		if frame[1] != "" {
			where = frame[1] + " (" + where + ")"
		}
		b.WriteString("\n    at " + where)
	}
	return b.String()
}
