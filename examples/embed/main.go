// Command embed uses dsh's runtime as the plugin system of a program that has
// nothing to do with agents. It copies its input to its output, line by line,
// through the .wasm filters in a directory, which may change while it runs.
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o filters/shout.wasm ./examples/embed/shout
//	go run ./examples/embed filters
package main

import (
	"bufio"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/loader"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/wasm"
)

//go:embed profiles bundles
var shipped embed.FS

type filter = func(context.Context, string) (string, error)

// The program's one service, and the hook by which a guest adds a named filter to it.
const (
	filters   cordis.Key[*cordis.Registry[filter]] = "filters"
	addFilter abi.Hook[string, string, string]     = "filters.add"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: embed PLUGIN_DIR")
	}
	if err := run(context.Background(), os.Args[1], os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dir string, in io.Reader, out io.Writer) error {
	host := wasm.NewHost(filepath.Join(dir, ".cache"),
		wasm.BindHook(addFilter, wasm.Access{Service: filters.String()},
			func(guest wasm.Caller, name string, call filter) error {
				return filters.Use(guest.Context).Add(guest.Context, "filter", name, call)
			})).WithCompilerProcess() // The child that compiles a module runs this program up to here.
	defer host.Close()
	root := cordis.New(slog.Default())
	defer root.Instance().Dispose()

	registry := new(cordis.Registry[filter])
	rows := loader.New(loader.Options{
		// The file cordis.patch.yml in dir can configure the rows.
		Profile: compose.Profile{Name: "main", Shipped: shipped, Home: dir},
		Native: []plugin.Definition{
			plugin.Simple("filters", func(c *cordis.Context) error { return filters.Provide(c, registry) }),
		},
		Host:       host,
		PluginDirs: []string{dir},
	})
	if err := errors.Join(rows.Boot(root), rows.Watch()); err != nil {
		return err
	}

	lines := bufio.NewScanner(in)
	for lines.Scan() {
		line := lines.Text()
		for _, apply := range registry.View(nil) {
			var err error
			if line, err = apply(ctx, line); err != nil {
				return err
			}
		}
		fmt.Fprintln(out, line)
	}
	return lines.Err()
}
