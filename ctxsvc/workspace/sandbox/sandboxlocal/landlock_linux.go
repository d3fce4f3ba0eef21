package sandboxlocal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal/seccomp"
)

const (
	readAccess  = landlock.AccessFSReadFile
	fileAccess  = landlock.AccessFSReadFile | landlock.AccessFSWriteFile | landlock.AccessFSTruncate
	writeAccess = fileAccess | landlock.AccessFSRemoveDir | landlock.AccessFSRemoveFile | landlock.AccessFSMakeDir | landlock.AccessFSMakeReg |
		landlock.AccessFSMakeSock | landlock.AccessFSMakeFifo | landlock.AccessFSMakeSym | landlock.AccessFSRefer
	governedAccess = writeAccess | landlock.AccessFSMakeChar | landlock.AccessFSMakeBlock | landlock.AccessFSResolveUnix
)

// The versions of Landlock that added what is used here.
const (
	referABI    = 2
	truncateABI = 3
	scopeABI    = 6
	socketABI   = 9
)

// sharedMemory is written like a temporary directory.
const sharedMemory = "/dev/shm"

type landlocked struct {
	attr        landlock.RulesetAttr
	enforcement sandbox.Enforcement
	advice      []string
}

func openLandlock(prober) (backend, error) {
	abi, err := landlock.LandlockGetABIVersion()
	if err != nil {
		return nil, fmt.Errorf("the kernel does not offer it (%w); it needs Linux 5.13, with landlock in the boot option lsm", err)
	}
	if !seccomp.Supported() {
		return nil, errors.New("it needs a 64-bit x86 or Arm machine")
	}
	l := landlocked{attr: landlock.RulesetAttr{HandledAccessFS: governedAccess}}
	l.enforcement, l.advice = filterLimits()
	if abi < referABI {
		l.attr.HandledAccessFS &^= landlock.AccessFSRefer
	}
	if abi < truncateABI {
		l.attr.HandledAccessFS &^= landlock.AccessFSTruncate
		l.enforcement = sandbox.Partial
		l.advice = append(l.advice, "Commands can truncate any file of yours: use Linux 6.2 or later.")
	}
	if abi >= scopeABI {
		// With signals a command could kill the process that is to kill it.
		l.attr.Scoped = landlock.ScopeSignal | landlock.ScopeAbstractUnixSocket
	} else {
		l.advice = append(l.advice, "Commands can signal your other programs: use Linux 6.12 or later.")
	}
	// The filter judges connections on every kernel. Landlock adds datagrams that are sent without one.
	if abi < socketABI {
		l.attr.HandledAccessFS &^= landlock.AccessFSResolveUnix
	}
	return l, nil
}

func (l landlocked) describe() sandbox.Backend {
	return sandbox.Backend{Name: "Landlock", Advice: l.advice}
}

func (landlocked) freezes(policy sandbox.Policy, dir string) bool {
	return len(stepsToward(dir, policy.Guarded())) > 0
}

func (l landlocked) confine(argv []string, policy sandbox.Policy) (sandbox.Confinement, error) {
	fd, err := landlock.LandlockCreateRuleset(&l.attr, 0)
	if err != nil {
		return sandbox.Confinement{}, err
	}
	rules := ruleset{fd, l.attr.HandledAccessFS}
	isolation := subprocess.Isolation{Ruleset: os.NewFile(uintptr(fd), "ruleset")}
	isolation.Sockets, isolation.Offline = reachable(policy), policy.NoNetwork
	if policy.Mode == sandbox.WorkspaceWrite {
		isolation.Writable = append([]string{sharedMemory}, policy.Writable...)
		isolation.Protected = policy.Guarded()
		if slices.Contains(policy.Writable, "/") {
			isolation.Protected = append(isolation.Protected, "/dev")
		}
	}
	err = rules.allowReading(policy)
	for _, socket := range isolation.Sockets {
		if filepath.IsAbs(socket) {
			err = errors.Join(err, rules.addRule(socket, landlock.AccessFSResolveUnix))
		}
	}
	for _, root := range isolation.Writable {
		err = errors.Join(err, rules.allow(root, writeAccess, isolation.Protected))
	}
	if err != nil {
		return sandbox.Confinement{}, errors.Join(err, isolation.Ruleset.Close())
	}
	denials := append(socketDenials(), "permission denied")
	return sandbox.Confinement{Argv: argv, Isolation: isolation, Enforcement: l.enforcement, Denials: denials}, nil
}

type ruleset struct {
	fd      int
	handled uint64
}

func (r ruleset) allowReading(policy sandbox.Policy) error {
	// Disks would show every file, and terminals what the user types.
	withheld := append([]string{"/dev"}, policy.Hidden...)
	// The workspace may lie in a directory that cannot be listed.
	err := errors.Join(r.allow("/", readAccess, withheld), r.allow(policy.Workspace, readAccess, withheld), r.allow(sharedMemory, readAccess, policy.Hidden))
	for _, dir := range policy.Readable {
		err = errors.Join(err, r.addRule(dir, readAccess))
	}
	for _, device := range []string{"null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts/ptmx"} {
		err = errors.Join(err, r.addRule("/dev/"+device, fileAccess))
	}
	return err
}

// allow grants access beneath path, but not beneath the exceptions. A rule covers
// a whole tree, so a directory above an exception gets none: its entries do.
func (r ruleset) allow(path string, access uint64, except []string) error {
	if sandbox.Within(path, except...) {
		return nil
	}
	names := stepsToward(path, except)
	if len(names) == 0 {
		return r.addRule(path, access)
	}
	entries, _ := os.ReadDir(path) // without a listing, only the known steps are taken
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if err := r.allow(filepath.Join(path, name), access, except); err != nil {
			return err
		}
	}
	return nil
}

// stepsToward returns the entries of dir that lead to any of paths.
func stepsToward(dir string, paths []string) (names []string) {
	prefix := strings.TrimSuffix(dir, "/") + "/"
	for _, path := range paths {
		if rest, beneath := strings.CutPrefix(path, prefix); beneath {
			name, _, _ := strings.Cut(rest, "/")
			names = append(names, name)
		}
	}
	return names
}

// addRule grants nothing for a path that cannot be opened or leads through a link.
func (r ruleset) addRule(path string, access uint64) error {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err = unix.Fstat(fd, &stat); stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		access &= fileAccess | landlock.AccessFSResolveUnix
	}
	if err == nil && access&r.handled != 0 {
		err = landlock.LandlockAddPathBeneathRule(r.fd, &landlock.PathBeneathAttr{AllowedAccess: access & r.handled, ParentFd: fd}, 0)
	}
	if err != nil && !errors.Is(err, unix.EBADFD) { // a file of the kernel's own, such as a bound namespace
		return fmt.Errorf("cannot add a Landlock rule for %s: %w", path, err)
	}
	return nil
}
