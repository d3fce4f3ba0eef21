package local

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/subprocess"
	"github.com/dsh-go/dsh/runtime/cordis"
)

const (
	readAccess  = landlock.AccessFSReadFile
	fileAccess  = landlock.AccessFSReadFile | landlock.AccessFSWriteFile | landlock.AccessFSTruncate
	writeAccess = fileAccess | landlock.AccessFSRemoveDir | landlock.AccessFSRemoveFile | landlock.AccessFSMakeDir | landlock.AccessFSMakeReg |
		landlock.AccessFSMakeSock | landlock.AccessFSMakeFifo | landlock.AccessFSMakeSym | landlock.AccessFSRefer
	governedAccess = writeAccess | landlock.AccessFSMakeChar | landlock.AccessFSMakeBlock
)

// The versions of Landlock that added what is used here.
const (
	referABI    = 2
	truncateABI = 3
	scopeABI    = 6
)

func openLandlock(c *cordis.Context, _ prober) (confine, error) {
	abi, err := landlock.LandlockGetABIVersion()
	if err != nil {
		return nil, fmt.Errorf("the kernel does not offer it: %w", err)
	}
	attr, enforcement := landlock.RulesetAttr{HandledAccessFS: governedAccess}, sandbox.Full
	if abi < referABI {
		attr.HandledAccessFS &^= landlock.AccessFSRefer
	}
	if abi < truncateABI {
		attr.HandledAccessFS &^= landlock.AccessFSTruncate
		enforcement = sandbox.Partial
	}
	if abi >= scopeABI {
		attr.Scoped = landlock.ScopeSignal // or a command could kill the process that is to kill it
	}
	scratch := sync.OnceValues(func() (string, error) {
		dir, err := os.MkdirTemp("", "dsh-")
		if err != nil {
			return "", err
		}
		return dir, c.Defer("temporary directory", func() error { return os.RemoveAll(dir) })
	})
	return func(argv []string, policy sandbox.Policy) (sandbox.Confinement, error) {
		confinement := sandbox.Confinement{Argv: argv, Enforcement: enforcement, Denials: []string{"permission denied"}}
		guarded := slices.Concat(policy.Protected, policy.Hidden)
		// A temporary directory that holds something guarded takes no new files.
		if temp, _ := filepath.EvalSymlinks(os.TempDir()); policy.CanWrite(temp) && len(stepsToward(temp, guarded)) > 0 {
			if dir, err := scratch(); err == nil {
				confinement.Env = map[string]string{"TMPDIR": dir}
			}
		}
		fd, err := landlock.LandlockCreateRuleset(&attr, 0)
		if err != nil {
			return confinement, err
		}
		confinement.Isolation = subprocess.Isolation{Ruleset: os.NewFile(uintptr(fd), "ruleset"), FrozenAttributes: policy.Mode == sandbox.ReadOnly}
		if err = (ruleset{fd, attr.HandledAccessFS}).allowPolicy(policy, guarded); err != nil {
			confinement.Close()
		}
		return confinement, err
	}, nil
}

type ruleset struct {
	fd      int
	handled uint64
}

func (r ruleset) allowPolicy(policy sandbox.Policy, guarded []string) error {
	// Disks would show every file, and terminals what the user types.
	err := errors.Join(r.allow("/", readAccess, append([]string{"/dev"}, policy.Hidden...)), r.allow("/dev/shm", readAccess, policy.Hidden))
	for _, device := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		err = errors.Join(err, r.allow("/dev/"+device, fileAccess, nil))
	}
	for _, root := range append([]string{"/dev/shm"}, policy.Writable...) {
		if root == "/" {
			guarded = append(guarded, "/dev")
		}
		if policy.Mode == sandbox.WorkspaceWrite {
			err = errors.Join(err, r.allow(root, writeAccess, guarded))
		}
	}
	return errors.Join(err, r.allow(policy.Workspace, readAccess, append([]string{"/dev"}, policy.Hidden...)))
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
		access &= fileAccess
	}
	if err == nil {
		err = landlock.LandlockAddPathBeneathRule(r.fd, &landlock.PathBeneathAttr{AllowedAccess: access & r.handled, ParentFd: fd}, 0)
	}
	if err != nil && !errors.Is(err, unix.EBADFD) { // a file of the kernel's own, such as a bound namespace
		return fmt.Errorf("cannot add a Landlock rule for %s: %w", path, err)
	}
	return nil
}
