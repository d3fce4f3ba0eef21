package seccomp

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// address is a struct sockaddr.
type address []byte

func (a address) family() uint16 {
	if len(a) < 2 {
		return unix.AF_UNSPEC
	}
	return binary.NativeEndian.Uint16(a)
}

func fileAddress(fd int) address {
	return append(binary.NativeEndian.AppendUint16(nil, unix.AF_UNIX), ownLink(fd)...)
}

func (a address) connect(socket int) error {
	start := unsafe.Pointer(unsafe.SliceData(a))
	if _, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(socket), uintptr(start), uintptr(len(a))); errno != 0 {
		return errno
	}
	return nil
}

// bind notes that a confined program holds the socket. The kernel does the rest.
func (l *Listener) bind(from *caller, args []uint64) error {
	if socket, err := from.descriptor(strconv.Itoa(int(int32(args[0])))); err == nil {
		_ = l.Ledger.add(socket) // If that fails, nobody can connect to it.
	}
	return errProceed
}

// listen keeps other machines from a server of a program that has no network.
func (l *Listener) listen(from *caller, args []uint64) error {
	socket, err := from.borrow(int(int32(args[0])))
	if err != nil {
		return err
	}
	if err := tieToLoopback(socket); err != nil {
		return err
	}
	if err := l.Ledger.add(socket); err != nil {
		return err
	}
	return from.withItsRights(func() error { return unix.Listen(socket, int(int32(args[1]))) })
}

// tieToLoopback binds an Internet socket to that device, which only CAP_NET_RAW can undo.
func tieToLoopback(socket int) error {
	family, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_DOMAIN)
	if err != nil || family != unix.AF_INET && family != unix.AF_INET6 {
		return err
	}
	device, err := unix.GetsockoptString(socket, unix.SOL_SOCKET, unix.SO_BINDTODEVICE)
	if err != nil || device == "lo" {
		return err
	}
	return unix.BindToDevice(socket, "lo")
}

func (l *Listener) connect(from *caller, args []uint64) error {
	size := uint32(args[2])
	if size > 128 { // This is a struct sockaddr_storage.
		return unix.EINVAL
	}
	to, err := from.bytes(args[1], int(size))
	if err != nil {
		return err
	}
	if to, err = l.route(from, to); err != nil {
		return err
	}
	if l.oversight != Acting {
		return errProceed
	}
	socket, err := from.borrow(int(int32(args[0])))
	if err != nil {
		return err
	}
	if l.Offline {
		if err := tieToLoopback(socket); err != nil {
			return err
		}
	}
	return from.withItsRights(func() error { return address(to).connect(socket) })
}

// route judges an address, and returns one that leads to the same socket from here.
func (l *Listener) route(from *caller, to address) (address, error) {
	switch family := to.family(); {
	case family == unix.AF_UNIX && len(to) > 2 && to[2] == 0:
		return to, l.judgeAbstract(string(to[2:]))
	case family == unix.AF_UNIX && len(to) > 2:
		path, _, _ := strings.Cut(string(to[2:]), "\x00")
		return l.routeToFile(from, path)
	case l.Offline && (family == unix.AF_INET || family == unix.AF_INET6):
		return to, l.judgeOffline(to)
	}
	return to, nil
}

func (l *Listener) judgeAbstract(name string) error {
	if l.Reachable("@" + name[1:]) {
		return nil
	}
	sockets, err := unixSockets(nameAttribute, name)
	if err != nil {
		return err
	}
	return l.judgeOwners(sockets, unix.EPERM)
}

func (l *Listener) routeToFile(from *caller, path string) (address, error) {
	start, rest, err := from.split(unix.AT_FDCWD, path)
	if err != nil {
		return nil, err
	}
	var file int
	err = from.withItsRights(func() (err error) {
		file, err = from.resolve(name{start: start, path: rest})
		return err
	})
	if err != nil {
		return nil, err
	}
	to := fileAddress(file)
	if canonical, err := locate(from, file); err == nil && l.Reachable(canonical) {
		return to, nil
	}
	stat, err := describe(file)
	if err != nil {
		return nil, err
	}
	sockets, err := socketsAtFile(stat)
	if err != nil {
		return nil, err
	}
	// Its server may be in another network namespace. Told that there is none, a program would remove the file.
	if len(sockets) == 0 && !abandoned(to) {
		return nil, unix.EPERM
	}
	return to, l.judgeOwners(sockets, unix.EPERM)
}

// abandoned reports whether no socket has an address. One that has it notices nothing,
// since connecting a datagram socket sends nothing.
func abandoned(to address) bool {
	probe, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(probe)
	return errors.Is(to.connect(probe), unix.ECONNREFUSED)
}

// judgeOffline also refuses the user's own servers, since one may be a proxy.
func (l *Listener) judgeOffline(to address) error {
	start, end := 4, 8 // These bound the host in struct sockaddr_in.
	if to.family() == unix.AF_INET6 {
		start, end = 8, 24
	}
	if len(to) < end {
		return unix.EINVAL
	}
	host, _ := netip.AddrFromSlice(to[start:end])
	if host = host.Unmap(); !host.IsLoopback() && !host.IsUnspecified() {
		return unix.ENETUNREACH
	}
	sockets, err := tcpListeners(binary.BigEndian.Uint16(to[2:]))
	if err != nil {
		return err
	}
	return l.judgeOwners(sockets, unix.ENETUNREACH)
}

// judgeOwners passes the sockets at an address if confined programs made them all.
func (l *Listener) judgeOwners(sockets []uint32, refusal unix.Errno) error {
	switch {
	case len(sockets) == 0:
		return unix.ECONNREFUSED
	case !l.Ledger.holdsAll(sockets):
		return refusal
	}
	return nil
}
