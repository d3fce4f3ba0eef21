package meter_test

import (
	"context"
	"encoding/binary"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tetratelabs/wazero"

	"github.com/dsh-go/dsh/runtime/wasm/internal/meter"
	"github.com/dsh-go/dsh/runtime/wasm/wasmtest"
)

func section(id byte, content string) string { return string([]byte{id, byte(len(content))}) + content }

// module exports one function of type () -> i32, and has a table that holds it,
// one global, one local and the text "ab" at addresses 1 and 4.
func module(code string) []byte {
	return []byte("\x00asm\x01\x00\x00\x00" + section(1, "\x01\x60\x00\x01\x7f") + section(3, "\x01\x00") + section(4, "\x01\x70\x00\x01") +
		section(5, "\x01\x01\x01\x01") + section(6, "\x01\x7f\x01\x41\x05\x0b") + section(7, "\x01\x01f\x00\x00") + section(9, "\x01\x00\x41\x00\x0b\x01\x00") +
		section(10, "\x01"+string([]byte{byte(len(code) + 4)})+"\x01\x01\x7f"+code+"\x0b") + section(11, "\x02\x00\x41\x04\x0b\x01b\x00\x41\x01\x0b\x01a"))
}

func rewrite(module []byte) ([]byte, error) {
	metered, _, err := meter.Rewrite(module, func(string, string) bool { return false })
	return metered, err
}

var errNoFuel = errors.New("no fuel")

// run calls f, with a few tanks of fuel.
func run(t *testing.T, module []byte) (result uint64, err error) {
	runtime, tanks := wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfigInterpreter().WithMemoryLimitPages(4)), 3
	defer runtime.Close(t.Context())
	_, err = runtime.NewHostModuleBuilder(meter.Namespace).NewFunctionBuilder().WithFunc(func(context.Context) int32 {
		if tanks--; tanks < 0 {
			panic(errNoFuel)
		}
		return meter.Tank
	}).Export(meter.Refuel).Instantiate(t.Context())
	require.NoError(t, err)
	instance, err := runtime.Instantiate(t.Context(), module)
	if err != nil || instance.ExportedFunction("f") == nil {
		return 0, err
	}
	results, err := instance.ExportedFunction("f").Call(t.Context())
	return append(results, 0)[0], err
}

func programs() map[string]string {
	return map[string]string{
		"merged data": "\x41\x01\x28\x00\x00",
		"global":      "\x23\x00",
		"bulk copy":   "\x41\x10\x41\x00\x23\x00\xfc\x0a\x00\x00\x41\x11\x28\x00\x00",
		"countdown":   "\x03\x7f\x23\x00\x41\x01\x6b\x24\x00\x23\x00\x0d\x00\x41\x09\x0b",
		"indirect":    "\x23\x00\x04\x7f\x41\x00\x24\x00\x41\x00\x11\x00\x00\x41\x02\x6a\x05\x41\x07\x0b",
		"vector":      "\x41\x03\xfd\x11\x41\x04\xfd\x11\xfd\xae\x01\xfd\x1b\x03",
		"floats":      "\x44\x03\x40\x0c\x00\x0b\x10\x45\x40\xfc\x02",
		"jumps": "\x03\x40\x02\x40\x02\x40\x02\x40\x20\x00\x0e\x03\x00\x01\x02\x02\x0b" + // switch on the local
			"\x41\x02\x21\x00\x0c\x02\x0b" + // 0: go on to 2
			"\x23\x00\x20\x00\x6a\x0f\x0b" + // 1: return the global plus the local
			"\x41\x09\x24\x00\x41\x01\x21\x00\x0c\x00\x0b\x00", // 2: set the global, go back to 1
		"held references": "\x41\x00\xd2\x00\x26\x00\xd2\x00\xd1\x45",
		"table":           "\xd2\x00\x41\x02\xfc\x0f\x00\x1a\xfc\x10\x00",
	}
}

func TestMeteringChangesNoResult(t *testing.T) {
	for name, code := range programs() {
		want, err := run(t, module(code))
		require.NoError(t, err, name)
		require.NotZero(t, want, name)
		metered, err := rewrite(module(code))
		require.NoError(t, err, name)
		got, err := run(t, metered)
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
		_, err = run(t, meter.Outline(metered))
		assert.ErrorContains(t, err, "unreachable", name)
	}
}

func TestBulkWorkIsChargedByLength(t *testing.T) {
	metered, err := rewrite(module("\x03\x40\x41\x00\x41\x00\x41\x80\x80\x04\xfc\x0b\x00" + // fill the page
		"\x23\x00\x41\x01\x6a\x24\x00\x23\x00\x41\xe8\x07\x48\x0d\x00\x0b\x41\x00")) // a thousand times
	require.NoError(t, err)
	_, err = run(t, metered)
	assert.ErrorIs(t, err, errNoFuel)
}

func TestTablesAreBounded(t *testing.T) {
	metered, err := rewrite(module("\xd0\x70\x41\x80\x80\x80\x04\xfc\x0f\x00"))
	require.NoError(t, err)
	grown, err := run(t, metered)
	require.NoError(t, err)
	assert.EqualValues(t, -1, int32(grown))
}

func long(id byte, items int, content string) string {
	return string(binary.AppendUvarint([]byte{id}, uint64(len(number(items))+len(content)))) + number(items) + content
}

func number(n int) string { return string(binary.AppendUvarint(nil, uint64(n))) }

// functions is a module with copies of one body. Function 0 is an import, and
// function 1 has 64 results.
func functions(copies, locals int, code string) string {
	body := "\x01" + number(locals) + "\x7f" + code + "\x0b"
	return long(1, 2, "\x60\x00\x00\x60\x00\x40"+strings.Repeat("\x7f", 64)) + long(2, 1, "\x01m\x01f\x00\x00") +
		long(3, copies+1, "\x01"+strings.Repeat("\x00", copies)) + long(10, copies+1, "\x03\x00\x00\x0b"+strings.Repeat(number(len(body))+body, copies))
}

func TestWhatWouldSwellInTheHostIsRefused(t *testing.T) {
	for says, content := range map[string]string{
		"over 4194304 locals":         functions(100, 50_000, ""),
		"50000 locals and operands":   functions(1, 0, strings.Repeat("\x10\x01", 1000)),
		"nested over":                 functions(1, 0, strings.Repeat("\x02\x40", 100_001)),
		"branches for its 30000":      functions(1, 30_000, strings.Repeat("\x41\x00\x0d\x00", 2000)),
		"64 MiB of code":              functions(80, 0, strings.Repeat("\xfd\x0c0123456789abcdef\x1a", 45_000)),
		"64 results":                  long(1, 1, "\x60\x00\x7f"+strings.Repeat("\x7f", 127)),
		"elements and other entries":  long(9, 1, "\x01\x00"+number(600_000)+strings.Repeat("\x00", 600_000)),
		"tables of":                   long(4, 1, "\x70\x00"+number(1<<20)),
		"where WebAssembly 2.0 has 0": long(6, 1, "\x7f\x00\x41\x00\x41\x00\x6a\x0b"),
	} {
		_, err := rewrite([]byte(meter.Header + content))
		assert.ErrorContains(t, err, says)
	}
}

func TestAFrameIsWeighedByWhatItHoldsAtOnce(t *testing.T) {
	for code, frame := range map[string]int{
		strings.Repeat("\x41\x00\x20\x00\x20\x00\x6a\x36\x00\x00", 100): 3,  // store a sum
		strings.Repeat("\x02\x7f\x10\x01\x0c\x00\x0b", 5):               68, // each block leaves one of 64
		"\x41\x00\x04\x40\x10\x01\x00\x05\x10\x01\x00\x0b":              64,
	} {
		_, weight, err := meter.Rewrite([]byte(meter.Header+functions(1, 10, code)), func(string, string) bool { return false })
		require.NoError(t, err)
		assert.Equal(t, 10+frame, weight.Frame)
	}
}

func TestWideBranchesWeighMoreThanTheirSize(t *testing.T) {
	table := "\x02\x01\x10\x01\x41\x00\x0e" + number(1000) + strings.Repeat("\x00", 1001) + "\x0b\x00" // each passes 64 values
	_, weight, err := meter.Rewrite([]byte(meter.Header+functions(1, 0, table)), func(string, string) bool { return false })
	require.NoError(t, err)
	assert.Greater(t, weight.Steps, 8000)
}

// FuzzRewrite checks that whatever is accepted ends.
func FuzzRewrite(f *testing.F) {
	for _, code := range programs() {
		f.Add(module(code))
	}
	f.Add(module(wasmtest.Loop + "\x00"))
	f.Add(module("\x41\x00\x11\x00\x00"))
	f.Add(append(wasmtest.Guest{}.Bytes(), section(0, "\x04name\x00\x02\x01m\x01\x04\x01\x06\x01p")...))
	f.Fuzz(func(t *testing.T, module []byte) {
		if metered, err := rewrite(module); err == nil {
			require.NotEmpty(t, meter.Outline(metered))
			defer func() { _ = recover() }() // the host recovers from wazero's panics too
			_, _ = run(t, metered)
		}
	})
}
