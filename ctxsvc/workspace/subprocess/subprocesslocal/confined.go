package subprocesslocal

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// HasConfined implements [subprocess.Tracker]. Without Linux's /proc it finds none.
func (s *service) HasConfined() bool {
	s.keepers.mu.Lock()
	defer s.keepers.mu.Unlock()
	for k := range s.keepers.living {
		if !k.untracked && slices.ContainsFunc(children(strconv.Itoa(k.pid)), func(child string) bool {
			if k.wrapped { // The process that dsh started is the wrapper, and its child the keeper.
				return len(children(child)) > 0
			}
			own := restrictions(child)
			return own != "" && own != restrictions("self")
		}) {
			return true
		}
	}
	return false
}

// AfterAll implements [subprocess.Tracker].
func (s *service) AfterAll(f func()) {
	s.keepers.mu.Lock()
	defer s.keepers.mu.Unlock()
	s.afterAll = append(s.afterAll, f)
}

func (s *service) close() error {
	err := s.keepers.close()
	s.keepers.mu.Lock()
	afterAll := s.afterAll
	s.keepers.mu.Unlock()
	for _, f := range afterAll {
		f()
	}
	s.keepers.lifeline.close()
	return err
}

func children(pid string) (pids []string) {
	threads, _ := os.ReadDir(filepath.Join("/proc", pid, "task"))
	for _, thread := range threads {
		list, _ := os.ReadFile(filepath.Join("/proc", pid, "task", thread.Name(), "children"))
		pids = append(pids, strings.Fields(string(list))...)
	}
	return pids
}

// restrictions describes what confinement adds to a process, and which it cannot shed.
func restrictions(pid string) string {
	status, _ := os.ReadFile(filepath.Join("/proc", pid, "status"))
	var found strings.Builder
	for line := range strings.Lines(string(status)) {
		if strings.HasPrefix(line, "NoNewPrivs:") || strings.HasPrefix(line, "Seccomp") {
			found.WriteString(line)
		}
	}
	return found.String()
}
