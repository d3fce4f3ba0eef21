//go:build !linux

package local

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/sandbox"
)

// seatbeltArgs wraps argv in sandbox-exec. Paths are passed as parameters, so
// none is ever read as part of the profile, in which a later rule wins.
func seatbeltArgs(argv []string, policy sandbox.Policy) []string {
	profile := []string{
		`(version 1) (allow default) (deny file-write*)`,
		`(allow file-write-data (literal "/dev/null") (literal "/dev/zero") (literal "/dev/dtracehelper") (subpath "/dev/fd"))`,
		`(deny process-info* signal mach-priv-task-port) (allow process-info* signal (target same-sandbox))`,
		`(deny sysctl-read (sysctl-name-prefix "kern.procargs"))`,
	}
	args := []string{"/usr/bin/sandbox-exec"}
	rule := func(action, match, path string) {
		name := fmt.Sprint("P", len(profile))
		args = append(args, "-D", name+"="+path)
		profile = append(profile, fmt.Sprintf(`(%s (%s (param "%s")))`, action, match, name))
	}
	for _, root := range policy.Writable {
		if policy.CanWrite(root) {
			rule("allow file-write*", "subpath", root)
		}
	}
	for _, path := range policy.Guarded() {
		rule("deny file-write* file-link", "subpath", path)
		for dir := filepath.Dir(path); dir != "/" && policy.CanWrite(dir); dir = filepath.Dir(dir) {
			rule("deny file-write-unlink file-write-create", "literal", dir) // renaming it would move the path
		}
	}
	for _, path := range policy.Sealed {
		rule("deny file-write* file-link", "subpath", path)
	}
	for _, path := range policy.Hidden {
		rule("deny file-read*", "subpath", path)
	}
	for _, path := range policy.Readable {
		rule("allow file-read*", "subpath", path)
	}
	return slices.Concat(args, []string{"-p", strings.Join(profile, "\n"), "--"}, argv)
}

type seatbelt struct{}

func candidates() []candidate { return []candidate{{"seatbelt", openSeatbelt}} }

func openSeatbelt(probe prober) (backend, error) {
	return seatbelt{}, probe(seatbeltArgs([]string{"/usr/bin/true"}, sandbox.Policy{})...)
}

func (seatbelt) freezes(sandbox.Policy, string) bool { return false }

func (seatbelt) confine(argv []string, policy sandbox.Policy) (sandbox.Confinement, error) {
	return sandbox.Confinement{
		Argv: seatbeltArgs(argv, policy), Enforcement: sandbox.Full,
		Denials: []string{"operation not permitted"}, RunnerFailures: []string{"sandbox-exec: "},
	}, nil
}
