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
	intlAdvice    = "Intl is not available: use toLocaleString, toFixed, toISOString or localeCompare"
)

// compileBody returns a program that evaluates to the body as an async function.
func compileBody(name, body string) (*goja.Program, error) {
	tree, err := parseBody(name, body)
	if err != nil {
		return nil, syntaxError(name, body, err, "")
	}
	if len(tree.Body) != 1 || !isFunction(tree.Body[0]) {
		return nil, Syntax.Errorf("SyntaxError: %s has a } that closes nothing", name)
	}
	if strings.Contains(body, "Intl.") && !strings.Contains(body, "typeof Intl") {
		// An illegal character breaks code, but no string, comment or pattern.
		marked := regexp.MustCompile(`(^|[^\w$.\\])Intl\.`).ReplaceAllString(body, "$1@ntl.")
		if _, err := parseBody(name, marked); err != nil {
			return nil, syntaxError(name, body, err, intlAdvice)
		}
	}
	program, err := goja.CompileAST(tree, false)
	if err != nil {
		return nil, syntaxError(name, body, err, "")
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
func syntaxError(name, body string, err error, message string) error {
	syntax, ok := errors.AsType[*goja.CompilerSyntaxError](err)
	if !ok {
		return Syntax.Errorf("%w", err)
	}
	offset := max(0, syntax.Offset-len(opening))
	before := body[:min(offset, len(body))]
	start := strings.LastIndexByte(before, '\n') + 1
	line, _, _ := strings.Cut(body[start:], "\n")
	switch {
	case message != "":
	case offset > len(body):
		message = "Unexpected end of input: check that brackets and quotes are paired"
	default:
		message = text.Clip(syntax.Message, 300) + advice(syntax.Message+"\n"+line)
	}
	return Syntax.Errorf("SyntaxError: %s\n    at %s:%d:%d: %s", message, name,
		strings.Count(before, "\n")+1, len([]rune(before[start:]))+1, text.Line(line, 160))
}

// advice offers an alternative to what goja or the sandbox lacks.
func advice(problem string) string {
	for _, known := range [][2]string{
		{`Async generators|async\s+function\s*\*|async\s*\*`, "Async generators are not available: return an array from an async function"},
		{`Invalid flags.*'\w*d\w*'`, "The d flag is not available: use match.index"},
		{`Invalid flags.*'\w*v\w*'`, "The v flag is not available: use the u flag"},
		{`\n\s*(import|export)\b|\n.*\bimport\s*[(.]|^ReferenceError: (require|module|exports) is`, "There are no modules: write plain statements and return the result"},
		{`^ReferenceError: Intl is`, intlAdvice},
		{`^ReferenceError: set(Timeout|Interval|Immediate) is`, "There are no timers: await the work itself"},
		{`^ReferenceError: (process|fetch|Buffer) is`, "A script has no files, network or environment: use the functions that it is given"},
		{`\n\s*(interface|type|enum)\s+\w|\n.*(\b(const|let|var)\s+\w+\s*:|[\w)?]\s*:\s*(string|number|boolean|any|unknown|void|Promise<|Record<|Array<)|\sas\s+(const|string|number|any|[A-Z]))`, "TypeScript is not available: remove the types"},
	} {
		if regexp.MustCompile(known[0]).MatchString(problem) {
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
	return text.Clip(message, maxErrorChars) + advice(first) + r.trace(stack)
}

// trace keeps the script's own frames of a goja stack.
func (r *run) trace(stack string) string {
	pattern := regexp.MustCompile(`\tat (?:(\S+) \()?` + regexp.QuoteMeta(r.order.Name) + `:(\d+):(\d+)\(`)
	var b strings.Builder
	for _, frame := range pattern.FindAllStringSubmatch(stack, maxFrames) {
		column, _ := strconv.Atoi(frame[3])
		if frame[2] == "1" {
			column = max(1, column-len(opening))
		}
		place := fmt.Sprintf("%s:%s:%d", r.order.Name, frame[2], column)
		if frame[1] != "" {
			place = frame[1] + " (" + place + ")"
		}
		b.WriteString("\n    at " + place)
	}
	return b.String()
}
