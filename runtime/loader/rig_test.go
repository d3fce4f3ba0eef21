package loader_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/loader"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/wasm"
	"github.com/dsh-go/dsh/runtime/wasm/wasmtest"
)

type store struct {
	Value string `json:"value,omitzero"`
	Fail  bool   `json:"fail,omitzero"`
}

const (
	storeKey cordis.Key[store]                  = "store"
	answer   abi.Hook[string, abi.None, string] = "answer"
	veto     abi.Hook[string, abi.None, string] = "veto"
)

// rig is a home with one bundle, whose plugins write what they do in a journal.
type rig struct {
	*loader.Loader
	t       testing.TB
	home    string
	root    *cordis.Context
	shipped []loader.Shipped

	mu      sync.Mutex
	journal []string
	logs    strings.Builder
	answers map[string]*func(context.Context, abi.None) (string, error)
}

func newRig(t testing.TB, rows ...string) *rig {
	r := &rig{t: t, home: t.TempDir(), answers: map[string]*func(context.Context, abi.None) (string, error){}}
	r.write("profiles/p/profile.yml", "bundles: [b]")
	r.write("bundles/b.yml", insert(rows...))
	r.write("extra.yml", "")
	return r
}

func insert(rows ...string) string { return "- insert: [\n  " + strings.Join(rows, ",\n  ") + "]\n" }

func (r *rig) path(name string) string { return filepath.Join(r.home, name) }

func (r *rig) write(name, content string) { dshtest.WriteFile(r.t, r.path(name), content) }

func (r *rig) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.logs.Write(p)
}

func (r *rig) note(event string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.journal = append(r.journal, event)
}

// happened returns and forgets the journal.
func (r *rig) happened() (events []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	events, r.journal = r.journal, nil
	return events
}

func (r *rig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.logs.String()
}

func (r *rig) natives() []plugin.Definition {
	run := func(c *cordis.Context, config store, what string) error {
		if config.Fail {
			return errors.New("out of order")
		}
		r.note("+" + what)
		return c.Defer("note", func() error { r.note("-" + what); return nil })
	}
	return []plugin.Definition{
		plugin.Define("say", store{}, func(c *cordis.Context, config store) error { return run(c, config, config.Value) }),
		plugin.Define("store", store{}, storeKey.Provide),
		plugin.Define("reader", store{}, func(c *cordis.Context, config store) error {
			return run(c, config, config.Value+" read "+storeKey.Use(c).Value)
		}, storeKey),
	}
}

// register lets a guest answer to a name that no other has.
func (r *rig) register(guest wasm.Caller, name string, call func(context.Context, abi.None) (string, error)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.answers[name] != nil {
		return fmt.Errorf("the name %s is taken", name)
	}
	r.answers[name] = &call
	return guest.Context.Defer("answer", func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.answers, name)
		return nil
	})
}

// ask returns the answer to a name, or "" if nobody has it.
func (r *rig) ask(name string) string {
	r.mu.Lock()
	call := r.answers[name]
	r.mu.Unlock()
	if call == nil {
		return ""
	}
	reply, err := (*call)(r.t.Context(), abi.None{})
	require.NoError(r.t, err)
	return reply
}

func guest(name string, reply any, inject ...string) string {
	return string(wasmtest.Guest{Reply: fmt.Sprintf(`"%v"`, reply),
		Manifest: fmt.Sprintf(`{"abi":1,"name":"g","inject":%q,"registrations":[{"method":"answer","payload":%q}]}`, inject, name)}.Bytes())
}

func (r *rig) tryBoot() error {
	host := wasm.NewHost(r.path("cache"), wasm.BindHook(answer, wasm.Access{}, r.register),
		wasm.BindHook(veto, wasm.Access{Grant: "veto", Vetoes: true}, r.register))
	r.Loader = loader.New(loader.Options{Profile: compose.Profile{Name: "p", Home: r.home, Patches: []string{r.path("extra.yml")}},
		Native: r.natives(), Host: host, Shipped: r.shipped, PluginDirs: []string{r.path("plugins"), r.path("more")},
		Env: map[string]string{"WORD": "hello"}, Cwd: "/here"})
	r.root = cordis.New(slog.New(slog.NewTextHandler(r, nil)))
	r.t.Cleanup(r.root.Instance().Dispose)
	require.NoError(r.t, r.root.Defer("host", host.Close))
	return r.Boot(r.root)
}

func (r *rig) boot() *rig {
	r.t.Helper()
	require.NoError(r.t, r.tryBoot())
	return r
}

// change writes a file and reloads.
func (r *rig) change(name, content string) loader.Report {
	r.write(name, content)
	return r.Reload()
}

func (r *rig) patch(content string) loader.Report { return r.change(compose.PatchFile, content) }

func (r *rig) row(id string) loader.RowStatus {
	for _, row := range r.Rows() {
		if row.ID == id {
			return row
		}
	}
	return loader.RowStatus{}
}
