package local

import (
	"context"
	"errors"
	"fmt"
	"slices"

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

func openBubblewrap(ctx context.Context, _ *cordis.Context) (confine, error) {
	// PATH is not searched: it often holds directories that a confined agent can write.
	places := []string{"/usr/bin/bwrap", "/usr/local/bin/bwrap", "/bin/bwrap", "/run/current-system/sw/bin/bwrap"}
	at := slices.IndexFunc(places, func(path string) bool { return unix.Access(path, unix.X_OK) == nil })
	if at < 0 {
		return nil, errors.New("bwrap is not installed")
	}
	enclosure := func(m mounts) []string {
		return slices.Concat(places[at:at+1], m.args(), []string{"--as-pid-1", "--"})
	}
	if err := probe(ctx, append(enclosure(planMounts(sandbox.Policy{})), "/bin/sh", "-c", "")...); err != nil {
		return nil, err
	}
	return func(argv []string, policy sandbox.Policy) (sandbox.Confinement, error) {
		m := planMounts(policy)
		return sandbox.Confinement{
			Argv: argv, Isolation: subprocess.Isolation{Enclosure: enclosure(m), Version: m.version()},
			Enforcement: sandbox.Full, Denials: []string{"read-only file system"},
		}, nil
	}, nil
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
