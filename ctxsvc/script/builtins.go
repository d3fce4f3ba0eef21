package script

import (
	_ "embed"
	"strings"

	"github.com/dop251/goja"
	"golang.org/x/text/collate"
	"golang.org/x/text/language"
)

//go:embed polyfills.js
var polyfills string

type native = func(goja.FunctionCall) goja.Value

// addBuiltins adds what scripts commonly use and goja lacks or does slowly.
func (r *run) addBuiltins() {
	vm := r.vm
	global := func(name string) *goja.Object { return vm.Get(name).ToObject(vm) }
	prototype := func(name string) *goja.Object { return global(name).Get("prototype").ToObject(vm) }
	define := func(owner *goja.Object, name string, value any) {
		check(owner.DefineDataProperty(name, vm.ToValue(value), goja.FLAG_TRUE, goja.FLAG_TRUE, goja.FLAG_FALSE))
	}

	var loaded *goja.Object
	polyfill := func(owner *goja.Object, name string) {
		define(owner, name, func(call goja.FunctionCall) goja.Value {
			if loaded == nil {
				loaded = r.invoke(must(r.worker.program(polyfills))).ToObject(vm)
			}
			function, _ := goja.AssertFunction(loaded.Get(name))
			return must(function(call.This, call.Arguments...))
		})
	}
	polyfill(vm.GlobalObject(), "structuredClone")
	polyfill(global("Array"), "fromAsync")
	polyfill(prototype("Number"), "toLocaleString")
	define(prototype("String"), "localeCompare", r.localeCompare())
	define(global("JSON"), "parse", r.codec.parse)
	arrays := newArrays(vm, r.codec.arrayProto)
	define(arrays.proto, "fill", arrays.fill)
	define(arrays.proto, "sort", arrays.sort)

	console, write := vm.NewObject(), vm.ToValue(r.console)
	for _, level := range []string{"log", "info", "warn", "error", "debug"} {
		check(console.Set(level, write))
	}
	define(vm.GlobalObject(), "console", console)
}

func (r *run) console(call goja.FunctionCall) goja.Value {
	parts := make([]string, len(call.Arguments))
	for i, arg := range call.Arguments {
		parts[i] = r.format(arg)
	}
	r.log(strings.Join(parts, " "))
	return goja.Undefined()
}

// format shows data as JSON and anything else as its string.
func (r *run) format(value goja.Value) string {
	shown := "[a value that cannot be shown]"
	_ = r.vm.Try(func() {
		if object, ok := value.(*goja.Object); ok && (object.ClassName() == "Object" || object.ClassName() == "Array") {
			json, err := r.codec.stringify(nil, value)
			if err == nil && (json.String() != "{}" || object.Prototype() == r.codec.objectProto) {
				value = json
			}
		}
		shown = value.String()
	})
	return shown
}

// localeCompare honours the locale and options, which goja's ignores.
func (r *run) localeCompare() native {
	type rules struct {
		locale, sensitivity string
		numeric             bool
	}
	collators := map[rules]*collate.Collator{}
	return func(call goja.FunctionCall) goja.Value {
		var wanted rules
		if locale := call.Argument(1); !goja.IsUndefined(locale) {
			wanted.locale, _, _ = strings.Cut(locale.String(), ",")
		}
		if options, ok := call.Argument(2).(*goja.Object); ok {
			if numeric := options.Get("numeric"); numeric != nil {
				wanted.numeric = numeric.ToBoolean()
			}
			if sensitivity := options.Get("sensitivity"); sensitivity != nil {
				wanted.sensitivity = sensitivity.String()
			}
		}
		if collators[wanted] == nil {
			var options []collate.Option
			if wanted.numeric {
				options = append(options, collate.Numeric)
			}
			switch wanted.sensitivity {
			case "base":
				options = append(options, collate.Loose)
			case "accent":
				options = append(options, collate.IgnoreCase)
			case "case":
				options = append(options, collate.IgnoreDiacritics)
			}
			collators[wanted] = collate.New(language.Make(wanted.locale), options...)
		}
		return r.vm.ToValue(collators[wanted].CompareString(call.This.String(), call.Argument(0).String()))
	}
}
