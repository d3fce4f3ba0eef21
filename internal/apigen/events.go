package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// writeEvents lists each exported type of session event. Only the launcher may import all their packages.
func writeEvents(root string, to *bytes.Buffer) error {
	imports, aliases := []string{`"github.com/dsh-go/dsh/ctxsvc/bridge/apidoc"`}, map[string]bool{}
	var entries bytes.Buffer
	visit := func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		// A workflow's journal has the form of a log, but is no session's.
		if slices.Contains([]string{"testdata", "node_modules", "journal"}, entry.Name()) {
			return fs.SkipDir
		}
		constants, err := constantsIn(filepath.Join(root, dir))
		events := slices.DeleteFunc(constants, func(c constant) bool {
			return !strings.HasPrefix(c.kind, "session.Type[") && !strings.HasPrefix(c.kind, "Type[")
		})
		if err != nil || len(events) == 0 {
			return err
		}
		pkg, alias := path.Base(dir), ""
		if aliases[pkg] {
			pkg = path.Base(path.Dir(dir)) + pkg
			alias = pkg + " "
		}
		aliases[pkg], imports = true, append(imports, fmt.Sprintf(`%s"github.com/dsh-go/dsh/%s"`, alias, dir))
		for _, c := range events {
			fmt.Fprintf(&entries, "apidoc.EventOf(%s.%s,\n%q),\n", pkg, c.name, prose(c, c.comment, events))
		}
		return nil
	}
	for _, top := range []string{"ctxsvc", "apps/conversation"} {
		if err := fs.WalkDir(os.DirFS(root), top, visit); err != nil {
			return err
		}
	}
	fmt.Fprintf(to, "package launcher\n\nimport (\n%s\n)\n\n", strings.Join(imports, "\n"))
	fmt.Fprintf(to, "func sessionEvents() []apidoc.Event {\nreturn []apidoc.Event{\n%s}\n}\n", &entries)
	return nil
}
