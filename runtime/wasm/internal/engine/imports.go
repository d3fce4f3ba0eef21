package engine

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	extism "github.com/extism/go-sdk"

	"github.com/dsh-go/dsh/runtime/wasm/internal/meter"
)

// redirected picks the Extism imports that a sandbox serves itself, or withholds.
// The SDK's own log only at a level set for the whole process, allocate 10 KB
// for each byte that they move, and let a guest overwrite the headers of blocks,
// which can send their unmetered allocator into an endless loop.
func redirected(module, name string) bool {
	switch name {
	case "alloc", "free", "reset", "load_u8", "store_u8", "store_u64",
		"input_set", "input_offset", "input_length", "input_load_u8", "input_load_u64",
		"output_set", "http_request", "error_set", "var_get", "var_set", "get_log_level",
		"log_trace", "log_debug", "log_info", "log_warn", "log_error":
		return module == "extism:host/env"
	}
	return false
}

// imports returns the host functions, whose signatures read "parameters>results". One that panics traps the guest.
func (s *Sandbox) imports() (functions []extism.HostFunction) {
	define := func(name, signature string, run func(p *extism.CurrentPlugin, stack []uint64)) {
		params, results, _ := strings.Cut(signature, ">")
		call := func(ctx context.Context, p *extism.CurrentPlugin, stack []uint64) {
			s.callContext = ctx
			run(p, stack)
		}
		function := extism.NewHostFunctionWithStack(name, call, valueTypes(params), valueTypes(results))
		function.SetNamespace(meter.Namespace)
		functions = append(functions, function)
	}
	define(meter.Refuel, ">i", func(_ *extism.CurrentPlugin, stack []uint64) {
		s.stopIfOverdue()
		stack[0] = meter.Tank
	})
	if s.lazy != nil {
		define(meter.Load, "i>", func(_ *extism.CurrentPlugin, stack []uint64) {
			if err := s.loadFunction(s.callContext, uint32(stack[0])); err != nil {
				panic(err)
			}
		})
	}
	define("input_copy", "i>", func(_ *extism.CurrentPlugin, stack []uint64) {
		s.stopIfOverdue()
		if !s.guest().Memory().Write(uint32(stack[0]), s.input) {
			panic(errors.New("it asked for its input to be copied outside its memory"))
		}
	})
	define("output_at", "ii>", func(_ *extism.CurrentPlugin, stack []uint64) {
		s.setOutput(s.guest().Memory(), uint64(uint32(stack[0])), uint64(uint32(stack[1])))
	})
	define("input_length", ">I", func(_ *extism.CurrentPlugin, stack []uint64) { stack[0] = uint64(len(s.input)) })
	define("input_offset", ">I", func(p *extism.CurrentPlugin, stack []uint64) {
		if s.inputCopy == 0 {
			s.inputCopy = s.put(p, string(s.input))
		}
		stack[0] = s.inputCopy
	})
	define("input_load_u8", "I>i", func(_ *extism.CurrentPlugin, stack []uint64) {
		stack[0] = word(s.input, stack[0]) & 0xff
	})
	define("input_load_u64", "I>I", func(_ *extism.CurrentPlugin, stack []uint64) {
		stack[0] = word(s.input, stack[0])
	})
	define("load_u8", "I>i", func(p *extism.CurrentPlugin, stack []uint64) {
		b, _ := p.Memory().ReadByte(uint32(stack[0]))
		stack[0] = uint64(b)
	})
	define("store_u8", "Ii>", func(p *extism.CurrentPlugin, stack []uint64) {
		p.Memory().WriteByte(s.writable(stack[0], 1), byte(stack[1]))
	})
	define("store_u64", "II>", func(p *extism.CurrentPlugin, stack []uint64) {
		p.Memory().WriteUint64Le(s.writable(stack[0], 8), stack[1])
	})
	define("alloc", "I>I", func(p *extism.CurrentPlugin, stack []uint64) { stack[0] = s.alloc(p, stack[0]) })
	define("free", "I>", func(p *extism.CurrentPlugin, stack []uint64) { s.free(p, stack[0]) })
	define("output_set", "II>", func(p *extism.CurrentPlugin, stack []uint64) {
		s.setOutput(p.Memory(), stack[0], stack[1])
	})
	define("http_request", "II>I", func(*extism.CurrentPlugin, []uint64) {
		panic(errors.New("dsh does not serve Extism's http_request: " +
			"a plugin uses the host call http.fetch, with the grant http:HOST"))
	})
	define("error_set", "I>", func(p *extism.CurrentPlugin, stack []uint64) {
		s.reported = must(p.ReadString(stack[0]))
	})
	define("var_get", "I>I", func(p *extism.CurrentPlugin, stack []uint64) {
		stack[0] = s.put(p, s.vars[s.take(p, stack[0])])
	})
	define("var_set", "II>", func(p *extism.CurrentPlugin, stack []uint64) {
		s.setVar(s.take(p, stack[0]), s.take(p, stack[1]))
	})
	define("get_log_level", ">i", func(_ *extism.CurrentPlugin, stack []uint64) { stack[0] = 0 }) // trace
	for _, level := range []string{"trace", "debug", "info", "warn", "error"} {
		define("log_"+level, "I>", func(p *extism.CurrentPlugin, stack []uint64) {
			fmt.Fprintf(devices{s}, "%s: %s\n", level, s.take(p, stack[0]))
		})
	}
	return functions
}

// valueTypes reads i as i32 and I as i64.
func valueTypes(letters string) (types []extism.ValueType) {
	for _, letter := range letters {
		if letter == 'i' {
			types = append(types, extism.ValueTypeI32)
		} else {
			types = append(types, extism.ValueTypeI64)
		}
	}
	return types
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// word reads eight bytes, which are zero past the end.
func word(data []byte, at uint64) uint64 {
	var padded [8]byte
	copy(padded[:], data[min(at, uint64(len(data))):])
	return binary.LittleEndian.Uint64(padded[:])
}
