// Package guestbuild compiles Go plugins to WebAssembly.
package guestbuild

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// Go builds the main package in dir into the file output, which is an absolute
// path. The same sources and version of Go give the same bytes on any machine.
func Go(ctx context.Context, dir, output string, linkerFlags ...string) error {
	cmd := exec.CommandContext(ctx, "go", "build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false",
		"-ldflags=-s -w -buildid= "+strings.Join(linkerFlags, " "), "-o", output, ".")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
	if printed, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build %s: %w\n%s", dir, err, printed)
	}
	return nil
}
