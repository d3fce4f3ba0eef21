package jsplugin

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"

	"github.com/dsh-go/dsh/ctxsvc/core/script"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const (
	maxPrintedBytes = 8 << 10 // in one answer
	maxCallDepth    = 10_000
	timePerMb       = time.Second // of input, on top of the time limit
)

// ServeIfWorker returns at once in an ordinary process. In a worker it serves a script, and never returns.
func ServeIfWorker() {
	script.ServeIfResident(func(home script.Residence) {
		w := &worker{home: home, compiled: map[string]*goja.Program{}}
		home.Fail(w.serve())
	})
}

// worker is the process that runs one script.
type worker struct {
	home     script.Residence
	order    order
	header   header
	origins  origins
	plugin   *goja.Program
	compiled map[string]*goja.Program // These are lib's, by name.
	vm       *vm

	inbox           []abi.Frame
	output, printed []byte
}

// serve returns only with the reason why the script cannot go on.
func (w *worker) serve() (err error) {
	if w.vm, err = newVM(w); err != nil { // The host is still busy, so this costs it no time.
		return err
	}
	manifest, provisional, err := w.describe(w.home.Next())
	if err != nil {
		return err
	}
	w.output = []byte(manifest)
	w.exchange()
	// A script that reached for the host while it described itself starts again, now that there is one.
	if provisional {
		if w.vm, err = newVM(w); err != nil {
			return err
		}
	}
	if _, err := w.call(w.order.StartMs, "start", manifest, provisional); err != nil {
		return err
	}
	for {
		for len(w.inbox) > 0 {
			f := w.inbox[0]
			w.inbox[0], w.inbox = abi.Frame{}, w.inbox[1:]
			limit := w.order.StretchMs + int64(len(f.Body)>>20)*timePerMb.Milliseconds()
			if _, err := w.call(limit, "receive", string(f.Kind), f.ID, f.Ref, string(f.Body)); err != nil {
				return err
			}
		}
		w.exchange()
	}
}

// describe applies the plugin with no host to call.
func (w *worker) describe(question []byte) (manifest string, provisional bool, _ error) {
	first, bundle, _ := bytes.Cut(question, []byte("\n"))
	if err := jsonx.Unmarshal(first, &w.order); err != nil {
		return "", false, err
	}
	if err := w.compile(bundle); err != nil {
		return "", false, err
	}
	// Each step ends with its promises' reactions, and then the next can see what they did.
	for deadline := time.Now().Add(time.Duration(w.order.StartMs) * time.Millisecond); time.Now().Before(deadline); {
		outcome, err := w.call(w.order.StartMs, "describe")
		if err != nil {
			return "", false, err
		}
		if described, ok := outcome.(*goja.Object); ok {
			return described.Get("manifest").String(), described.Get("provisional").ToBoolean(), nil
		}
	}
	return "", false, wasm.TimedOut.Errorf("its apply did not finish in %d ms", w.order.StartMs)
}

func (w *worker) compile(bundle []byte) (err error) {
	var code string
	if w.header, code, err = split(bundle); err != nil {
		return err
	}
	w.origins.raw = w.header.Map
	if w.plugin, err = compile(programName, code); err != nil {
		problem, _, _ := strings.Cut(err.Error(), " (and ")
		return wasm.Unloadable.Errorf("%.300s%s", problem, at(w.origins.inStack(problem)))
	}
	return nil
}

func compile(name, code string) (*goja.Program, error) {
	tree, err := goja.Parse(name, code, parser.WithDisableSourceMaps)
	if err != nil {
		return nil, err
	}
	return goja.CompileAST(tree, false)
}

// call runs a function of lib/main.js, and the reactions that follow from it, within the limits.
func (w *worker) call(limitMs int64, name string, args ...any) (goja.Value, error) {
	limit, runtime := time.Duration(limitMs)*time.Millisecond, w.vm.runtime
	stop := w.home.Watch(limit, func() { runtime.Interrupt(nil) })
	result, err := w.vm.call(name, args...)
	w.vm.reportUnhandled()
	stop()
	runtime.ClearInterrupt()
	var interrupted *goja.InterruptedError
	var overflow *goja.StackOverflowError
	switch {
	case errors.As(err, &interrupted):
		return nil, errOverrun(limit, at(w.origins.inStack(interrupted.String())))
	case errors.As(err, &overflow):
		return nil, wasm.Trapped.Errorf("RangeError: its calls are nested over %d deep%s",
			maxCallDepth, at(w.origins.inStack(overflow.String())))
	case err != nil:
		return nil, wasm.Trapped.Errorf("it crashed: %.2000s", err)
	}
	return result, nil
}

// exchange answers the host's last batch, and waits for the next.
func (w *worker) exchange() {
	w.home.Answer(slices.Concat(w.printed, []byte{0}, w.output))
	w.printed, w.output = nil, nil
	frames, err := abi.Parse(w.home.Next())
	if err != nil {
		w.home.Fail(err)
	}
	w.inbox = append(w.inbox, frames...)
}

// await stops the script until a host call is answered. The host sees a guest that has
// nothing to do, and all other frames wait their turn.
func (w *worker) await(id uint64) abi.Frame {
	isAnswer := func(f abi.Frame) bool { return f.ID == id && (f.Kind == abi.OK || f.Kind == abi.Error) }
	for {
		seen := len(w.inbox)
		w.exchange()
		if i := slices.IndexFunc(w.inbox[seen:], isAnswer); i >= 0 {
			answer := w.inbox[seen+i]
			w.inbox = slices.Delete(w.inbox, seen+i, seen+i+1)
			return answer
		}
	}
}

func (w *worker) print(line string) {
	line = strings.ReplaceAll(line, "\x00", "") + "\n"
	w.printed = append(w.printed, line[:min(len(line), maxPrintedBytes-len(w.printed))]...)
}
