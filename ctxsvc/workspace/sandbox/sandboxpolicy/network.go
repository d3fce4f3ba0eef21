package sandboxpolicy

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

func (a Access) offline() bool { return a.Network != nil && !*a.Network }

// CanUseNetwork implements [sandbox.NetworkSwitch].
func (s *service) CanUseNetwork(a *agent.Agent) bool {
	access, err := s.access(a)
	return sandbox.Policy{Mode: s.Mode(a), NoNetwork: err != nil || access.offline()}.CanUseNetwork()
}

func (s *service) describeNetwork(a *agent.Agent) string {
	if access, err := s.access(a); err != nil || !access.offline() || s.Mode(a) == sandbox.FullAccess {
		return ""
	}
	return "The user has turned the sandbox's network off. " +
		"Commands reach only the loopback servers that your commands started."
}

func isAbstract(socket string) bool { return strings.HasPrefix(socket, "@") }

// sockets returns where the sockets of the settings lead. It follows no link that a
// command could have made, since that could lead to any other socket.
func (s *service) sockets(named, writable []string) (sockets []string) {
	planted := func(link string) bool { return sandbox.Within(filepath.Dir(link), writable...) }
	for _, socket := range named {
		if isAbstract(socket) {
			sockets = append(sockets, socket)
			continue
		}
		socket, err := fs.ExpandHome(s.info.Env.Get("HOME"), socket)
		if err != nil {
			continue
		}
		if target, links := s.newSurvey().follow(socket); !slices.ContainsFunc(links, planted) {
			sockets = append(sockets, target)
		}
	}
	return sockets
}
