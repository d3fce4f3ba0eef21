package engine

import (
	"github.com/tetratelabs/wazero/experimental"
	"golang.org/x/sys/unix"
)

// memories holds a sandbox's linear memories outside the Go heap, so that they
// grow in place, do not put off collections, and go back to the system at once.
type memories struct {
	limit     uint64 // for each: the guest's own, and Extism's for its input and output
	regions   [][]byte
	exhausted bool // one was refused more
	released  bool // the module has exited
}

type memory struct {
	owner  *memories
	region []byte
}

// Allocate reserves addresses, and no memory yet.
func (m *memories) Allocate(_, most uint64) experimental.LinearMemory {
	region, err := unix.Mmap(-1, 0, int(max(1, min(most, m.limit))), unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err == nil {
		m.regions = append(m.regions, region)
	}
	return memory{m, region}
}

func (m memory) Reallocate(size uint64) []byte {
	if size > uint64(len(m.region)) ||
		size > 0 && unix.Mprotect(m.region[:size], unix.PROT_READ|unix.PROT_WRITE) != nil {
		m.owner.exhausted = true
		return nil
	}
	return m.region[:size:size]
}

// Free unmaps nothing, since wazero calls it while the module is still running.
func (m memory) Free() { m.owner.released = true }

func (m *memories) unmap() {
	for _, region := range m.regions {
		_ = unix.Munmap(region)
	}
	m.regions, m.released = nil, false
}
