package guestbuild

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// listFiles prints, for each file outside the standard library, its package, that package's
// language version, its name and its directory.
const listFiles = `{{if not .Standard}}` +
	`{{range .GoFiles}}{{printf "%s %s %s\t%s\n" $.ImportPath $.Module.GoVersion . $.Dir}}{{end}}` +
	`{{range .EmbedFiles}}{{printf "%s %s %s\t%s\n" $.ImportPath $.Module.GoVersion . $.Dir}}{{end}}` +
	`{{end}}`

// SourceHash identifies all that [Go] builds the package in dir from, apart from Go itself. It
// is the same on any machine and with any release of Go.
func SourceHash(ctx context.Context, dir string) (string, error) {
	var complaints bytes.Buffer
	cmd := goCommand(ctx, dir, "list", "-deps", "-buildvcs=false", "-f", listFiles, ".")
	cmd.Stderr = &complaints
	listing, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("cannot list the sources of %s: %w\n%s", dir, err, &complaints)
	}
	hash := sha256.New()
	fmt.Fprintln(hash, buildArguments(nil))
	for _, line := range slices.Sorted(strings.Lines(string(listing))) {
		identity, packageDir, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		name := strings.SplitN(identity, " ", 3)[2]
		content, err := os.ReadFile(filepath.Join(packageDir, name))
		if err != nil {
			return "", err
		}
		fmt.Fprintf(hash, "%s %x\n", identity, sha256.Sum256(content))
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}
