package sandboxlocal

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
)

// candidates puts bubblewrap first because Landlock can protect a path only by
// freezing all the directories above it, and shows the machine's other processes.
func candidates() []candidate {
	return []candidate{{"bubblewrap", openBubblewrap}, {"landlock", openLandlock}}
}

type bubblewrap struct {
	path        string
	enforcement sandbox.Enforcement
	advice      []string
	// noNamespaces returns the flags that forbid user namespaces, which need bwrap 0.8.
	noNamespaces func() []string
}

func openBubblewrap(probe prober) (backend, error) {
	// PATH is not searched: it often holds directories that a confined agent can write.
	places := []string{"/usr/bin/bwrap", "/usr/local/bin/bwrap", "/bin/bwrap", "/run/current-system/sw/bin/bwrap"}
	at := slices.IndexFunc(places, func(path string) bool { return unix.Access(path, unix.X_OK) == nil })
	if at < 0 {
		return nil, errors.New("bwrap is not installed in a system directory: install the package bubblewrap")
	}
	b := &bubblewrap{path: places[at]}
	b.enforcement, b.advice = filterLimits()
	try := func(flags ...string) error {
		return probe(append(b.wrapper(planMounts(sandbox.Policy{}), flags), "/bin/sh", "-c", "")...)
	}
	b.noNamespaces = sync.OnceValue(func() []string {
		if flags := []string{"--unshare-user", "--disable-userns"}; try(flags...) == nil {
			return flags
		}
		return nil
	})
	if err := try(); err != nil {
		return nil, fmt.Errorf("bwrap cannot start (%w); %s", err, namespaceRemedy(os.DirFS("/")))
	}
	return b, nil
}

func (b *bubblewrap) describe() sandbox.Backend {
	advice := slices.Clone(b.advice)
	if b.noNamespaces() == nil {
		advice = append(advice, "A hostile command could move a protected path in the workspace: "+
			"install bubblewrap 0.8 or later, not setuid.")
	}
	return sandbox.Backend{Name: "bubblewrap", Advice: advice}
}

func (b *bubblewrap) wrapper(plan mountPlan, flags []string) []string {
	return slices.Concat([]string{b.path}, flags, plan.args(), []string{"--as-pid-1", "--"})
}

func (*bubblewrap) freezes(policy sandbox.Policy, dir string) bool { return mountsFreeze(policy, dir) }

func (b *bubblewrap) confine(argv []string, policy sandbox.Policy) (sandbox.Confinement, error) {
	confinement := sandbox.Confinement{Argv: argv, Enforcement: b.enforcement}
	confinement.Denials = append(socketDenials(), "read-only file system")
	var flags []string
	// A mount point can be renamed from a namespace in which it is not one, so a
	// command that could reach one must not make namespaces.
	if len(exposed(policy)) > 0 {
		if flags = b.noNamespaces(); flags == nil {
			confinement.Enforcement = sandbox.Partial
		}
	}
	confinement.Seals = true
	if len(policy.Credentials) > 0 {
		confinement.Denials = append(confinement.Denials, "permission denied")
	}
	plan := planMounts(policy)
	confinement.Isolation = subprocess.Isolation{
		Wrapper: b.wrapper(plan, slices.Concat(flags, networkFlags(policy))),
		Version: plan.version(),
		Sockets: reachable(policy),
	}
	return confinement, nil
}

// version changes when a path has been replaced, which leaves its mount stale or
// removes it. Inode numbers alone would not show that, being reused.
func (p mountPlan) version() string {
	var version []byte
	for _, path := range p.paths() {
		var stat unix.Statx_t
		_ = unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_INO|unix.STATX_BTIME, &stat)
		version = fmt.Appendln(version, stat.Dev_major, stat.Dev_minor, stat.Ino, stat.Btime.Sec, stat.Btime.Nsec)
	}
	return string(version)
}
