// Package jsplugin makes TypeScript and JavaScript files a second kind of guest.
//
// [Bundle] joins a script and its imports into one file, with esbuild. That file runs on goja in
// a confined worker, on top of the modules in lib, which turn what it does with its context into a
// manifest and frames. A program that uses [Language] must call [ServeIfWorker] first.
package jsplugin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/script"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// Language runs scripts for a [wasm.Host].
type Language struct{}

// Built reports whether data is a bundle.
func (Language) Built(data []byte) bool { return IsBundle(data) }

// Build bundles a script that is named by a row or has been dropped in.
func (Language) Build(path string) (code []byte, sources []string, _ error) {
	p, err := projectOfFile(path)
	if err != nil {
		return nil, nil, err
	}
	return p.bundle()
}

// order is the first line of a worker's first question. The bundle follows it.
type order struct {
	Config    json.RawMessage   `json:"config"`
	Services  map[string]string `json:"services"`
	Keys      []string          `json:"keys"` // These are the names of the keys that it may use.
	StartMs   int64             `json:"startMs"`
	StretchMs int64             `json:"stretchMs"`
}

// Start runs a bundle in a worker of its own.
func (Language) Start(ctx context.Context, launch wasm.Launch) (_ wasm.Process, manifest []byte, _ error) {
	resident, err := script.StartResident(launch.Policy.MemoryMb)
	if err != nil {
		return nil, nil, err
	}
	p := &process{ctx: ctx, resident: resident, policy: launch.Policy, release: context.AfterFunc(ctx, resident.Kill)}
	first := order{
		Config: launch.Config, Services: launch.Services, Keys: keyNames(launch.Policy.Grants),
		StartMs: launch.StartTime.Milliseconds(), StretchMs: launch.Policy.Time.Milliseconds(),
	}
	if manifest, err = p.Dispatch(slices.Concat(jsonx.Must(first), []byte("\n"), launch.Code)); err != nil {
		p.Close()
		return nil, nil, err
	}
	return p, manifest, nil
}

func keyNames(grants []string) (names []string) {
	for _, grant := range grants {
		if key, ok := strings.CutPrefix(grant, "key:"); ok {
			name, _, _ := strings.Cut(key, "@")
			names = append(names, name)
		}
	}
	return names
}

// process is a worker as the host sees it.
type process struct {
	ctx      context.Context
	resident *script.Resident
	policy   wasm.Policy
	release  func() bool
	printed  []byte
}

// Dispatch is answered with what the script printed, a zero byte, and its output.
func (p *process) Dispatch(batch []byte) ([]byte, error) {
	answer, err := p.resident.Ask(batch)
	switch {
	case err == nil:
		printed, output, _ := bytes.Cut(answer, []byte{0})
		p.printed = append(p.printed, printed...)
		return output, nil
	case p.ctx.Err() != nil:
		return nil, context.Cause(p.ctx)
	case errors.Is(err, script.Memory):
		return nil, wasm.OutOfMemory.Errorf("it needed more than %d MB of memory (the row's limits.memoryMb)",
			p.policy.MemoryMb)
	case errors.Is(err, script.Timeout):
		return nil, errOverrun(p.policy.Time, "")
	case errors.Is(err, script.Crashed), errors.Is(err, script.Thrown):
		return nil, wasm.Trapped.Errorf("it crashed: %s", err)
	}
	return nil, err
}

func errOverrun(limit time.Duration, place string) error {
	return wasm.TimedOut.Errorf("it computed for over %d ms without a pause (the row's limits.timeMs)%s",
		limit.Milliseconds(), place)
}

func (p *process) TakePrinted() string {
	printed := strings.TrimSpace(string(p.printed))
	p.printed = nil
	return printed
}

func (p *process) Close() {
	p.release()
	p.resident.Close()
}
