// Package guestbuild compiles plugins to WebAssembly.
package guestbuild

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/internal/jsonx"
)

// RustTarget is what Rust plugins are compiled for.
const RustTarget = "wasm32-unknown-unknown"

// Project builds the Rust or Go plugin in dir, and returns the path of its module,
// which may be in the directory scratch. Cargo writes its messages to progress.
func Project(ctx context.Context, dir, scratch string, progress io.Writer) (string, error) {
	entries, err := os.ReadDir(dir)
	has := func(suffix string) bool {
		matches := func(entry os.DirEntry) bool { return strings.HasSuffix(entry.Name(), suffix) }
		return slices.ContainsFunc(entries, matches)
	}
	switch {
	case err != nil:
		return "", err
	case has("Cargo.toml"):
		return rust(ctx, dir, progress)
	case has(".go"):
		output, err := filepath.Abs(filepath.Join(scratch, "plugin.wasm"))
		if err != nil {
			return "", err
		}
		return output, Go(ctx, dir, output)
	}
	return "", fmt.Errorf("%s holds neither Go files nor a Cargo.toml: dsh plugin new makes a project", dir)
}

// Go builds the main package in dir into the file output, which is an absolute
// path. The same sources and version of Go give the same bytes on any machine.
func Go(ctx context.Context, dir, output string, linkerFlags ...string) error {
	cmd := goCommand(ctx, dir, append(buildArguments(linkerFlags), "-o", output, ".")...)
	if printed, err := cmd.CombinedOutput(); errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("cannot build %s: install Go 1.26 or later, and put go on the PATH", dir)
	} else if err != nil {
		return fmt.Errorf("cannot build %s: %w\n%s", dir, err, bytes.TrimSpace(printed))
	}
	return nil
}

func buildArguments(linkerFlags []string) []string {
	linker := "-ldflags=-s -w -buildid= " + strings.Join(linkerFlags, " ")
	return []string{"build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", linker}
}

func goCommand(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
	return cmd
}

// rust asks cargo where the module went, since that depends on its settings.
func rust(ctx context.Context, dir string, progress io.Writer) (module string, _ error) {
	args := []string{"build", "--release", "--target", RustTarget, "--message-format=json-render-diagnostics"}
	cmd := exec.CommandContext(ctx, "cargo", args...)
	cmd.Dir, cmd.Stderr = dir, progress
	messages, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return "", fmt.Errorf("cannot build %s: install Rust with the target %s, and put cargo on the PATH",
			dir, RustTarget)
	} else if err != nil {
		return "", fmt.Errorf("cannot build %s: cargo: %w", dir, err)
	}
	for line := range bytes.Lines(messages) {
		artifact, _ := jsonx.Decode[struct {
			Filenames []string `json:"filenames"`
		}](line)
		for _, file := range artifact.Filenames {
			if strings.HasSuffix(file, ".wasm") {
				module = file // The project itself is built last.
			}
		}
	}
	if module == "" {
		return "", fmt.Errorf(`cargo made no .wasm file in %s: `+
			`put crate-type = ["cdylib"] under [lib] in Cargo.toml`, dir)
	}
	return module, nil
}
