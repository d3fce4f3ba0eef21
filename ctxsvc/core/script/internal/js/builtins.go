package js

import (
	_ "embed"
	"fmt"
	"strings"
	"time"

	"github.com/dop251/goja"
	"golang.org/x/text/collate"
	"golang.org/x/text/language"
)

//go:embed polyfills.js
var polyfills string

//go:embed dates.js
var dates string

type native = func(goja.FunctionCall) goja.Value

// AddBuiltins is for a runtime that is no [VM]. It has to bring its own console.
func AddBuiltins(runtime *goja.Runtime) { (&VM{runtime: runtime, cache: Cache{}}).addBuiltins() }

// addBuiltins adds what scripts commonly use and goja lacks or gets wrong.
func (vm *VM) addBuiltins() {
	runtime := vm.runtime
	global := func(name string) *goja.Object { return runtime.Get(name).ToObject(runtime) }
	prototype := func(name string) *goja.Object { return global(name).Get("prototype").ToObject(runtime) }
	define := func(owner *goja.Object, name string, value any) {
		check(owner.DefineDataProperty(name, runtime.ToValue(value), goja.FLAG_TRUE, goja.FLAG_TRUE, goja.FLAG_FALSE))
	}

	polyfill, dateMethod := vm.lazily(polyfills), vm.lazily(dates, runtime.ToValue(zoneOffset))
	define(runtime.GlobalObject(), "structuredClone", polyfill("structuredClone"))
	define(global("Array"), "fromAsync", polyfill("fromAsync"))
	define(prototype("Number"), "toLocaleString", polyfill("toLocaleString"))
	for _, name := range []string{"toLocaleString", "toLocaleDateString", "toLocaleTimeString"} {
		plain, localized := prototype("Date").Get(name).Export().(native), dateMethod(name)
		define(prototype("Date"), name, func(call goja.FunctionCall) goja.Value {
			if len(call.Arguments) == 0 { // journals know calls by their prompts, so this text must not change
				return plain(call)
			}
			return localized(call)
		})
	}
	define(prototype("String"), "localeCompare", vm.localeCompare())
	define(prototype("Array"), "sort", vm.stable(prototype("Array").Get("sort").Export().(native)))

	console, write := runtime.NewObject(), runtime.ToValue(vm.console)
	for _, level := range []string{"log", "info", "warn", "error", "debug"} {
		check(console.Set(level, write))
	}
	define(runtime.GlobalObject(), "console", console)
}

// stable corrects goja's sort, which swaps two items when the comparator returns -0, as -(a - b) does for equal ones.
func (vm *VM) stable(sort native) native {
	return func(call goja.FunctionCall) goja.Value {
		if _, ok := goja.AssertFunction(call.Argument(0)); !ok {
			return sort(call)
		}
		compare, ok := call.Argument(0).Export().(native)
		if !ok {
			return sort(call)
		}
		zero := vm.runtime.ToValue(0)
		corrected := func(pair goja.FunctionCall) goja.Value {
			if order := compare(pair).ToNumber(); order.ToFloat() != 0 {
				return order
			}
			return zero
		}
		return sort(goja.FunctionCall{This: call.This, Arguments: []goja.Value{vm.runtime.ToValue(corrected)}})
	}
}

// lazily gives the functions of the object that source makes from args, and runs source
// only when one of them is first called.
func (vm *VM) lazily(source string, args ...goja.Value) func(name string) native {
	var loaded *goja.Object
	return func(name string) native {
		return func(call goja.FunctionCall) goja.Value {
			if loaded == nil {
				loaded = vm.invoke(must(vm.cache.compile(source)), args...).ToObject(vm.runtime)
			}
			function, _ := goja.AssertFunction(loaded.Get(name))
			return must(function(call.This, call.Arguments...))
		}
	}
}

// zoneOffset is how many seconds a zone is ahead of UTC at a moment.
func zoneOffset(name string, unixMs int64) (int, error) {
	zone, err := time.LoadLocation(name)
	if err != nil {
		return 0, fmt.Errorf("this machine knows no time zone %.80q: use UTC or toISOString", name)
	}
	_, offset := time.UnixMilli(unixMs).In(zone).Zone()
	return offset, nil
}

func (vm *VM) console(call goja.FunctionCall) goja.Value {
	parts := make([]string, len(call.Arguments))
	for i, arg := range call.Arguments {
		parts[i] = vm.format(arg)
	}
	vm.host.Log(strings.Join(parts, " "))
	return goja.Undefined()
}

// format shows data as JSON and anything else as its string.
func (vm *VM) format(value goja.Value) string {
	shown := "[a value that cannot be shown]"
	_ = vm.runtime.Try(func() {
		if object, ok := value.(*goja.Object); ok && (object.ClassName() == "Object" || object.ClassName() == "Array") {
			json, err := vm.codec.stringify(nil, value)
			if err == nil && (json.String() != "{}" || object.Prototype() == vm.codec.objectProto) {
				value = json
			}
		}
		shown = value.String()
	})
	return shown
}

// collation is the arguments of localeCompare that choose an order.
type collation struct {
	locale, sensitivity string
	numeric             bool
}

// localeCompare honours the locale and options, which goja's ignores.
func (vm *VM) localeCompare() native {
	collators := map[collation]*collate.Collator{}
	return func(call goja.FunctionCall) goja.Value {
		wanted := readCollation(call.Argument(1), call.Argument(2))
		if collators[wanted] == nil {
			collators[wanted] = wanted.collator()
		}
		return vm.runtime.ToValue(collators[wanted].CompareString(call.This.String(), call.Argument(0).String()))
	}
}

func readCollation(locale, options goja.Value) (c collation) {
	if !goja.IsUndefined(locale) {
		c.locale, _, _ = strings.Cut(locale.String(), ",")
	}
	if options, ok := options.(*goja.Object); ok {
		if numeric := options.Get("numeric"); numeric != nil {
			c.numeric = numeric.ToBoolean()
		}
		if sensitivity := options.Get("sensitivity"); sensitivity != nil {
			c.sensitivity = sensitivity.String()
		}
	}
	return c
}

func (c collation) collator() *collate.Collator {
	var options []collate.Option
	if c.numeric {
		options = append(options, collate.Numeric)
	}
	switch c.sensitivity {
	case "base":
		options = append(options, collate.Loose)
	case "accent":
		options = append(options, collate.IgnoreCase)
	case "case":
		options = append(options, collate.IgnoreDiacritics)
	}
	return collate.New(language.Make(c.locale), options...)
}
