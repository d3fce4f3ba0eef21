// Command generate builds the shipped plugins and their index into the current
// directory, which is plugins.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/dsh-go/dsh"
	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/internal/guestbuild"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/plugins"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/wasm"
)

func main() {
	if err := generate(); err != nil {
		log.Fatal(err)
	}
}

func generate() error {
	scratch, err := os.MkdirTemp("", "dsh-generate")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	host := wasm.NewHost(scratch, bridge.Bindings()...)
	defer host.Close()
	tree, err := compose.Profile{Name: "headless", Shipped: dsh.Shipped, Home: scratch}.ComposeBundles()
	if err != nil {
		return err
	}
	index := []plugins.Entry{
		{Name: "tool-workflow", Grants: []string{"workflowEngine", "sessions"}},
		{Name: "tool-ralph", Grants: []string{"workflowEngine", "subagents", "sessions", "tool:bash"}},
		{Name: "goal-round-driver", Grants: []string{"goals"}},
	}
	for i := range index {
		if err := build(host, &index[i], tree.Rows); err != nil {
			return err
		}
	}
	return os.WriteFile("index.json", append(jsonx.Pretty(jsonx.Must(index)), '\n'), 0o644)
}

func build(host *wasm.Host, entry *plugins.Entry, rows []*compose.Row) error {
	output, err := filepath.Abs(entry.Name + ".wasm")
	if err != nil {
		return err
	}
	source := filepath.Join("..", "plugins-src", entry.Name)
	entry.SourceHash, err = guestbuild.SourceHash(context.Background(), source)
	if err != nil {
		return err
	}
	if err := guestbuild.Go(context.Background(), source, output); err != nil {
		return err
	}
	if err := os.Chmod(output, 0o644); err != nil {
		return err
	}
	module, err := host.Open(output)
	if err != nil {
		return err
	}
	entry.Hash, entry.GoVersion, entry.Manifests = module.Hash, runtime.Version(), map[string]json.RawMessage{}
	// These are the frames of a typical first call. If they are out of date, only speed is lost.
	rehearsal, err := os.ReadFile(filepath.Join("generate", entry.Name+".frames"))
	if err != nil {
		return err
	}
	if entry.Startup, err = host.Startup(module, slices.Collect(bytes.Lines(rehearsal))...); err != nil {
		return err
	}
	for _, row := range rows {
		if row.Plugin() != entry.Name {
			continue
		}
		config, err := row.Config.JSON(nil)
		if err != nil {
			return err
		}
		if config == nil {
			config = json.RawMessage("{}")
		}
		version, err := host.Prepare(module, config, wasm.Policy{Grants: entry.Grants}, false)
		if err != nil {
			return err
		}
		entry.Manifests[string(config)] = jsonx.Must(version.Manifest)
	}
	return nil
}
