//go:build !linux

package sandboxlocal

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

// seatbeltArgs wraps argv in sandbox-exec. Paths are passed as parameters, so
// none is ever read as part of the profile, in which a later rule wins.
func seatbeltArgs(argv []string, policy sandbox.Policy) []string {
	profile := []string{
		`(version 1) (allow default) (deny file-write*)`,
		`(allow file-write-data (literal "/dev/null") (literal "/dev/zero") ` +
			`(literal "/dev/dtracehelper") (subpath "/dev/fd"))`,
		`(deny process-info* signal mach-priv-task-port) (allow process-info* signal (target same-sandbox))`,
		`(deny sysctl-read (sysctl-name-prefix "kern.procargs"))`,
		`(deny lsopen) (deny appleevent-send)`, // Other applications run outside the sandbox.
		`(deny network-outbound (remote unix-socket))`,
		// The extension marks the pseudo-terminals that were made in the sandbox.
		// /dev/tty is a program's own terminal, and dsh's is never that.
		`(allow file-write* (literal "/dev/ptmx")) (allow file-write-data (literal "/dev/tty"))`,
		`(deny file-read-data (regex #"^/dev/ttys[0-9]+"))`, // Whoever reads a terminal takes what is typed there.
		`(allow file-read-data file-write* (require-all (regex #"^/dev/ttys[0-9]+") (extension "com.apple.sandbox.pty")))`,
	}
	sockets := slices.Clone(policy.Sockets)
	if policy.NoNetwork {
		profile = append(profile,
			`(deny network-outbound (remote ip)) (allow network-outbound (remote ip "localhost:*"))`,
			`(deny network-inbound (local ip)) (allow network-inbound (local ip "localhost:*"))`,
			`(deny mach-lookup (global-name "com.apple.dnssd.service"))`,
		)
	} else {
		sockets = append(sockets, "/private/var/run/mDNSResponder", "/private/var/run/syslog")
	}
	args := []string{"/usr/bin/sandbox-exec"}
	param := func(path string) string {
		name := fmt.Sprint("P", len(profile))
		args = append(args, "-D", name+"="+path)
		return fmt.Sprintf(`(param "%s")`, name)
	}
	rule := func(action, match, path string) {
		profile = append(profile, fmt.Sprintf(`(%s (%s %s))`, action, match, param(path)))
	}
	socketRule := func(action, path string) {
		rule := fmt.Sprintf(`(%s network-outbound (remote unix-socket (subpath %s)))`, action, param(path))
		profile = append(profile, rule)
	}
	for _, root := range policy.Writable {
		if policy.CanWrite(root) {
			rule("allow file-write*", "subpath", root)
			// Seatbelt cannot tell who made a socket, and the user's programs keep theirs in the temporary areas.
			if !slices.Contains(policy.Temporary, root) {
				socketRule("allow", root)
			}
		}
	}
	for _, path := range policy.Guarded() {
		socketRule("deny", path)
	}
	for _, path := range sockets {
		socketRule("allow", path)
	}
	for _, path := range policy.Guarded() {
		rule("deny file-write* file-link", "subpath", path)
		for dir := filepath.Dir(path); dir != "/" && policy.CanWrite(dir); dir = filepath.Dir(dir) {
			// Renaming it would move the path.
			rule("deny file-write-unlink file-write-create", "literal", dir)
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

func (seatbelt) describe() sandbox.Backend { return sandbox.Backend{Name: "Seatbelt"} }

// freezes counts a temporary area, where a new socket is of no use, so that commands get one of their own.
func (seatbelt) freezes(policy sandbox.Policy, dir string) bool {
	return dir != policy.Workspace && slices.Contains(policy.Temporary, dir)
}

func (seatbelt) confine(argv []string, policy sandbox.Policy) (sandbox.Confinement, error) {
	return sandbox.Confinement{
		Argv: seatbeltArgs(argv, policy), Enforcement: sandbox.Full,
		Denials: []string{"operation not permitted"}, RunnerFailures: []string{"sandbox-exec: "},
	}, nil
}
