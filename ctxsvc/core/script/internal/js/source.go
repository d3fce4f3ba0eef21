package js

import (
	"regexp"
	"strings"

	"github.com/dop251/goja"
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/parser"
	"github.com/go-sourcemap/sourcemap"
)

// The opening shares the body's first line, so that line numbers are the script's own.
const (
	opening = "(async function(){"
	closing = "\n})"
)

// source is a script as it was written and as it runs.
type source struct {
	name, written, body string
	typed               bool
	origins             *sourcemap.Consumer // nil if the body is as written
	compiled            *goja.Program       // evaluates to the body as an async function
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

func compile(name, written string, typed bool) (*source, error) {
	s := &source{name: name, written: written, body: written, typed: typed}
	if typed {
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
	if err := s.refuseIntl(); err != nil {
		return nil, err
	}
	if s.compiled, err = goja.CompileAST(tree, false); err != nil {
		return nil, s.syntaxError(err, "")
	}
	return s, nil
}

// refuseIntl fails a script that uses Intl now, rather than after its children have worked.
func (s *source) refuseIntl() error {
	if !strings.Contains(s.body, "Intl.") || strings.Contains(s.body, "typeof Intl") {
		return nil
	}
	// An illegal character breaks code, but no string, comment or pattern.
	marked := regexp.MustCompile(`(^|[^\w$.\\])Intl\.`).ReplaceAllString(s.body, "$1@ntl.")
	if _, err := parseBody(s.name, marked); err != nil {
		return s.syntaxError(err, intlAdvice)
	}
	return nil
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
