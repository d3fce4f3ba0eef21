package ruleset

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
)

const (
	readAccess  = landlock.AccessFSReadFile
	fileAccess  = landlock.AccessFSReadFile | landlock.AccessFSWriteFile | landlock.AccessFSTruncate
	writeAccess = fileAccess | landlock.AccessFSRemoveDir | landlock.AccessFSRemoveFile |
		landlock.AccessFSMakeDir | landlock.AccessFSMakeReg | landlock.AccessFSMakeSock |
		landlock.AccessFSMakeFifo | landlock.AccessFSMakeSym | landlock.AccessFSRefer
	governedAccess = writeAccess | landlock.AccessFSMakeChar | landlock.AccessFSMakeBlock | landlock.AccessFSResolveUnix
)

// The versions of Landlock that added what is used here.
const (
	referABI    = 2
	TruncateABI = 3
	ScopeABI    = 6
	socketABI   = 9
)

var rights = map[subprocess.Access]uint64{
	subprocess.Read:    readAccess,
	subprocess.Write:   writeAccess,
	subprocess.Connect: landlock.AccessFSResolveUnix,
}

// Build returns a ruleset that grants what the rules do. The caller closes it.
func Build(rules []subprocess.Rule) (*os.File, error) {
	abi, err := landlock.LandlockGetABIVersion()
	if err != nil {
		return nil, err
	}
	attr := attributes(abi)
	fd, err := landlock.LandlockCreateRuleset(&attr, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "ruleset")
	r := ruleset{fd, attr.HandledAccessFS}
	for _, rule := range rules {
		if err := r.allow(rule.Path, rights[rule.Access], rule.Except); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	return file, nil
}

// AllowTerminal lets a program open its own terminal again, as it does through /dev/stdout.
func AllowTerminal(ruleset, terminal int) error {
	const access = landlock.AccessFSReadFile | landlock.AccessFSWriteFile
	rule := landlock.PathBeneathAttr{AllowedAccess: access, ParentFd: terminal}
	return landlock.LandlockAddPathBeneathRule(ruleset, &rule, 0)
}

// attributes governs all that a version of Landlock can.
func attributes(abi int) landlock.RulesetAttr {
	attr := landlock.RulesetAttr{HandledAccessFS: governedAccess}
	if abi < referABI {
		attr.HandledAccessFS &^= landlock.AccessFSRefer
	}
	if abi < TruncateABI {
		attr.HandledAccessFS &^= landlock.AccessFSTruncate
	}
	if abi >= ScopeABI {
		// With signals a command could kill the process that is to kill it.
		attr.Scoped = landlock.ScopeSignal | landlock.ScopeAbstractUnixSocket
	}
	// The filter judges connections on every kernel. Landlock adds datagrams that are sent without one.
	if abi < socketABI {
		attr.HandledAccessFS &^= landlock.AccessFSResolveUnix
	}
	return attr
}

type ruleset struct {
	fd      int
	handled uint64
}

// allow grants access beneath path, but not beneath the exceptions. A rule covers
// a whole tree, so a directory above an exception gets none: its entries do.
func (r ruleset) allow(path string, access uint64, except []string) error {
	if sandbox.Within(path, except...) {
		return nil
	}
	names := StepsToward(path, except)
	if len(names) == 0 {
		return r.addRule(path, access)
	}
	entries, _ := os.ReadDir(path) // Without a listing, only the known steps are taken.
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

// StepsToward returns the entries of dir that lead to any of paths.
func StepsToward(dir string, paths []string) (names []string) {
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
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err = unix.Fstat(fd, &stat); stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		access &= fileAccess | landlock.AccessFSResolveUnix
	}
	if err == nil && access&r.handled != 0 {
		rule := landlock.PathBeneathAttr{AllowedAccess: access & r.handled, ParentFd: fd}
		err = landlock.LandlockAddPathBeneathRule(r.fd, &rule, 0)
	}
	// EBADFD means a file of the kernel's own, such as a bound namespace.
	if err != nil && !errors.Is(err, unix.EBADFD) {
		return fmt.Errorf("cannot add a Landlock rule for %s: %w", path, err)
	}
	return nil
}
