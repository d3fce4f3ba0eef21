package saved

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/parser"

	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// The parser runs in this process, so what it is given is bounded.
const (
	maxMetaBytes  = 16 << 10
	maxMetaBraces = 100
)

// parse splits a file into its meta, an optional leading `export const meta = {...}`
// that is read as data, and its script, which keeps its line numbers.
func (w *Workflow) parse(source []byte) error {
	if !utf8.Valid(source) {
		return errors.New("it is not UTF-8 text: save it as UTF-8")
	}
	w.Script = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(source))
	meta := map[string]any{}
	if start := MetaStart(w.Script); start > 0 {
		object, length := leadingObject(w.Script[start:])
		value, err := literal(object, "meta")
		if err != nil {
			return workflow.MetaInvalid.Errorf("line %d: %w", strings.Count(w.Script[:start], "\n")+1, err)
		}
		meta = value.(map[string]any)
		w.Script = strings.Repeat("\n", strings.Count(w.Script[:start+length], "\n")) + w.Script[start+length:]
	}
	for key, fallback := range map[string]string{"name": w.Name, "description": "The workflow " + w.Name + "."} {
		if meta[key] == nil {
			meta[key] = fallback
		}
	}
	w.Meta = jsonx.Must(meta)
	w.Description, _ = meta["description"].(string)
	return nil
}

// MetaStart returns where the value begins in a script whose first statement is
// `export const meta = ...`, and otherwise 0.
func MetaStart(script string) int {
	const gap = `(?:[\s\p{Zs}\x{FEFF}]|//.*\n|/\*(?:[^*]|\*+[^*/])*\*+/)` // A gap is a space or a comment.
	declaration := regexp.MustCompile("^" + gap + "*export" + gap + "+const" + gap + "+meta" + gap + "*=" + gap + "*")
	return len(declaration.FindString(script))
}

// leadingObject returns the object literal that source starts with, if any.
func leadingObject(source string) (_ ast.Expression, length int) {
	source = source[:min(len(source), maxMetaBytes)]
	for range maxMetaBraces {
		next := strings.IndexByte(source[length:], '}')
		if next < 0 || source[0] != '{' {
			break
		}
		length += next + 1
		program, err := parser.ParseFile(nil, "", "("+source[:length]+")", 0, parser.WithDisableSourceMaps)
		if err == nil {
			if statement, ok := program.Body[0].(*ast.ExpressionStatement); ok {
				if object, ok := statement.Expression.(*ast.ObjectLiteral); ok {
					return object, length
				}
			}
		}
	}
	return nil, 0
}

// literal returns the data that an expression spells out.
func literal(expression ast.Expression, path string) (_ any, err error) {
	switch e := expression.(type) {
	case nil:
		const format = "%s must be written out in place, with paired brackets and quotes, within %d KiB"
		return nil, fmt.Errorf(format, path, maxMetaBytes>>10)
	case *ast.StringLiteral:
		return e.Value.String(), nil
	case *ast.NumberLiteral:
		return 0, nil // No field is a number, so the engine refuses it by name.
	case *ast.TemplateLiteral:
		if e.Tag == nil && len(e.Expressions) == 0 {
			return e.Elements[0].Parsed.String(), nil
		}
	case *ast.ArrayLiteral:
		items := make([]any, len(e.Value))
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = literal(e.Value[i], fmt.Sprintf("%s[%d]", path, i))
		}
		return items, err
	case *ast.ObjectLiteral:
		return fields(e, path)
	}
	return nil, notData(path)
}

func fields(object *ast.ObjectLiteral, path string) (_ map[string]any, err error) {
	values := map[string]any{}
	for _, property := range object.Value {
		keyed, ok := property.(*ast.PropertyKeyed)
		if !ok || keyed.Computed {
			return nil, notData(path)
		}
		key, ok := keyed.Key.(*ast.StringLiteral)
		if !ok {
			return nil, notData(path)
		}
		if values[key.Value.String()], err = literal(keyed.Value, path+"."+key.Value.String()); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func notData(path string) error {
	return fmt.Errorf("%s must hold only literal strings, arrays and objects, since meta is never evaluated", path)
}
