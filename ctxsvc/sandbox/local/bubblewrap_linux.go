package local

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/subprocess"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// backends puts bubblewrap first because Landlock does not govern modes, owners
// or times, and can protect a path only by freezing the directories above it.
func backends() []backend {
	return []backend{{"bubblewrap", openBubblewrap}, {"landlock", openLandlock}}
}

func openBubblewrap(_ *cordis.Context, probe prober) (confine, error) {
	// PATH is not searched: it often holds directories that a confined agent can write.
	places := []string{"/usr/bin/bwrap", "/usr/local/bin/bwrap", "/bin/bwrap", "/run/current-system/sw/bin/bwrap"}
	at := slices.IndexFunc(places, func(path string) bool { return unix.Access(path, unix.X_OK) == nil })
	if at < 0 {
		return nil, errors.New("bwrap is not installed")
	}
	enclosure := func(m mounts, flags ...string) []string {
		return slices.Concat(places[at:at+1], flags, m.args(), []string{"--as-pid-1", "--"})
	}
	try := func(flags ...string) error {
		return probe(append(enclosure(planMounts(sandbox.Policy{}), flags...), "/bin/sh", "-c", "")...)
	}
	// A mount point can be renamed from a namespace in which it is not one, so a
	// command that could reach one must not make namespaces. This needs bwrap 0.8.
	noNamespaces := []string{"--unshare-user", "--disable-userns"}
	canForbid := sync.OnceValue(func() bool { return try(noNamespaces...) == nil })
	return func(argv []string, policy sandbox.Policy) (sandbox.Confinement, error) {
		confinement := sandbox.Confinement{Argv: argv, Enforcement: sandbox.Full, Denials: []string{"read-only file system"}}
		var flags []string
		if len(exposed(policy)) > 0 {
			if flags = noNamespaces; !canForbid() {
				flags, confinement.Enforcement = nil, sandbox.Partial
			}
		}
		m := planMounts(policy)
		confinement.Isolation = subprocess.Isolation{Enclosure: enclosure(m, flags...), Version: m.version()}
		return confinement, nil
	}, try()
}

// version changes when a path has been replaced, which leaves its mount stale or
// removes it. Inode numbers alone would not show that, being reused.
func (m mounts) version() string {
	var version []byte
	for _, path := range m.paths() {
		var stat unix.Statx_t
		_ = unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_INO|unix.STATX_BTIME, &stat)
		version = fmt.Appendln(version, stat.Dev_major, stat.Dev_minor, stat.Ino, stat.Btime.Sec, stat.Btime.Nsec)
	}
	return string(version)
}
