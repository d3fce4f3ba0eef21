package loader

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"

	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/cordis"
)

const expressionTimeLimit = 2 * time.Second

// evaluator runs !!js expressions. They are the user's own, so they run in this
// process. With a context they can read the services that it injects as ctx.<name>.
func (l *Loader) evaluator(c *cordis.Context) compose.Evaluator {
	return func(source string, at compose.Place) (json.RawMessage, error) {
		value, err := l.evaluateInTime(c, source, at)
		if err != nil {
			return nil, at.Errorf("the !!js expression failed: %w", err)
		}
		return value, nil
	}
}

// evaluateInTime does not wait for an interrupt to work, since a regular expression ignores it.
func (l *Loader) evaluateInTime(c *cordis.Context, source string, at compose.Place) (json.RawMessage, error) {
	var value json.RawMessage
	vm, done := goja.New(), make(chan error, 1)
	go func() {
		cordis.ReserveStack()
		var err error
		value, err = l.evaluate(vm, c, source, at)
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-time.After(expressionTimeLimit):
		vm.Interrupt(nil)
		return nil, fmt.Errorf("it ran for over %s", expressionTimeLimit)
	}
}

func (l *Loader) evaluate(
	vm *goja.Runtime, c *cordis.Context, source string, at compose.Place,
) (_ json.RawMessage, err error) {
	defer cordis.Recover(&err)
	vm.SetParserOptions(parser.WithDisableSourceMaps)
	vm.SetMaxCallStackSize(1000)
	vm.SetFieldNameMapper(goja.TagFieldNameMapper("json", true))
	executable, _ := os.Executable()
	env := vm.NewDynamicObject(readOnly(func(name string) goja.Value {
		if value, set := l.options.Env[name]; set {
			return vm.ToValue(value)
		}
		return nil
	}))
	for name, value := range map[string]any{
		"process": map[string]any{
			"env":      env,
			"platform": runtime.GOOS,
			"execPath": executable,
			"cwd":      func() string { return l.options.Cwd },
		},
		"baseUrl": (&url.URL{Scheme: "file", Path: filepath.Dir(at.File) + "/"}).String(),
		"dshHomePath": func(segments ...string) string {
			return filepath.Join(append([]string{l.options.Profile.Home}, segments...)...)
		},
		"ctx": vm.NewDynamicObject(readOnly(func(service string) goja.Value {
			if c == nil {
				panic(vm.NewTypeError("services cannot be read here"))
			}
			return vm.ToValue(cordis.Key[any](service).Use(c))
		})),
	} {
		if err := vm.Set(name, value); err != nil {
			return nil, err
		}
	}
	result, err := vm.RunScript("expression", "JSON.stringify(("+source+"\n))")
	if err != nil || goja.IsUndefined(result) {
		return nil, err
	}
	return json.RawMessage(result.String()), nil
}

// readOnly is an object whose properties are looked up on demand.
type readOnly func(name string) goja.Value

func (r readOnly) Get(name string) goja.Value { return r(name) }
func (r readOnly) Has(name string) bool       { return r(name) != nil }
func (readOnly) Set(string, goja.Value) bool  { return false }
func (readOnly) Delete(string) bool           { return false }
func (readOnly) Keys() []string               { return nil }
