package sandboxlocal

import (
	"io/fs"
	"strings"
)

// namespaceRemedy says why bubblewrap may be unable to start, given the root of the file system.
func namespaceRemedy(root fs.FS) string {
	setting := func(name string) string {
		// Most kernels lack some.
		value, _ := fs.ReadFile(root, "proc/sys/"+strings.ReplaceAll(name, ".", "/"))
		return strings.TrimSpace(string(value))
	}
	exists := func(path string) bool {
		_, err := fs.Stat(root, path)
		return err == nil
	}
	switch {
	case setting("user.max_user_namespaces") == "0":
		return "user namespaces are off: sudo sysctl user.max_user_namespaces=15000"
	case setting("kernel.unprivileged_userns_clone") == "0":
		return "user namespaces are only for root: sudo sysctl kernel.unprivileged_userns_clone=1"
	case exists(".dockerenv"), exists("run/.containerenv"):
		return "this container must allow user namespaces and a new /proc"
	case setting("kernel.apparmor_restrict_unprivileged_userns") == "1":
		return "AppArmor forbids user namespaces: give bwrap a profile in /etc/apparmor.d with the rule \"userns,\""
	}
	return "it needs user namespaces, which an outer sandbox or the kernel may forbid"
}
