package sandboxlocal

import (
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal/seccomp"
)

// reachable lists the sockets outside the sandbox that a command may connect to. Those
// that need no setting only look up names or take log lines.
func reachable(policy sandbox.Policy) []string {
	users := []string{
		"/run/systemd/userdb/io.systemd.DynamicUser", "/run/systemd/userdb/io.systemd.Multiplexer",
		"/var/lib/sss/pipes/nss", "/run/nslcd/socket",
	}
	if policy.NoNetwork { // The name of a host can carry data out, and a log may be forwarded.
		return slices.Concat(users, policy.Sockets)
	}
	hosts := []string{"/run/nscd/socket", "/run/systemd/resolve/io.systemd.Resolve", "/run/avahi-daemon/socket"}
	logs := []string{"/dev/log", "/run/systemd/journal/dev-log", "/run/systemd/journal/socket"}
	return slices.Concat(users, hosts, logs, policy.Sockets)
}

// socketDenials lists what programs print when the filter refuses them a Unix socket.
func socketDenials() []string {
	return []string{"operation not permitted", "connect EPERM", "permission denied while trying to connect"}
}

// filterLimits says how far the system call filter holds here, and what would improve it.
func filterLimits() (sandbox.Enforcement, []string) {
	if !seccomp.Supported() {
		return sandbox.Partial, []string{"Commands can reach any socket: the filter needs 64-bit x86 or Arm."}
	}
	switch seccomp.Probe() {
	case seccomp.Blind:
		return sandbox.Full, []string{"Commands cannot use Unix sockets: sudo sysctl kernel.yama.ptrace_scope=1"}
	case seccomp.Judging:
		return sandbox.Partial, []string{"A hostile command could slip past the check on sockets: " +
			"allow pidfd_getfd in the container's seccomp profile."}
	}
	if err := seccomp.CanListSockets(); err != nil {
		const advice = "Commands cannot connect to their own Unix sockets: load the kernel module unix_diag."
		return sandbox.Full, []string{advice}
	}
	return sandbox.Full, nil
}
