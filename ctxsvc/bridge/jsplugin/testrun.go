package jsplugin

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// testCase is how lib/testing.js declares a test. Only the host of a test file has it.
const testCase abi.Hook[wire.Named, abi.None, abi.None] = "tests.case"

const testTimeout = 30 * time.Second

// Test is one test of a file.
type Test struct {
	Name string
	call func(context.Context, abi.None) (abi.None, error)
}

// Run says why the test fails. One that spins or leaks does not stop the next from running.
func (t Test) Run(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, testTimeout, errors.New("it did not finish in "+testTimeout.String()))
	defer cancel()
	_, err := t.call(ctx, abi.None{})
	return err
}

// WithTests loads a test file as a guest with no grants, on a host like the given one, and
// hands its tests to use. What it prints is logged.
func WithTests(like *wasm.Host, file string, logger *slog.Logger, use func([]Test)) error {
	cache, err := os.MkdirTemp("", "dsh-test-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(cache)
	var tests []Test
	collect := func(_ wasm.Caller, test wire.Named, call func(context.Context, abi.None) (abi.None, error)) error {
		tests = append(tests, Test{test.Name, call})
		return nil
	}
	host := like.Elsewhere(cache).Beside(wasm.BindHook(testCase, wasm.Access{}, collect))
	defer host.Close()
	module, err := host.Open(file)
	if err != nil {
		return err
	}
	version, err := host.Prepare(module, nil, wasm.Policy{}, true)
	if err != nil {
		return err
	}
	root := cordis.New(logger)
	defer root.Instance().Dispose()
	if err := new(wasm.Guest).Apply(root, version); err != nil {
		return err
	}
	use(tests)
	return nil
}
