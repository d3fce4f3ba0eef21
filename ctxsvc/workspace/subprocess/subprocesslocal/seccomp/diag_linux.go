package seccomp

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// The states of a socket, as sock_diag(7) numbers them.
const (
	established = 1
	listening   = 10
)

// The attributes of a Unix socket. A request asks for one by the bit of that number.
const (
	nameAttribute = 0
	fileAttribute = 1
)

// CanListSockets fails if the kernel cannot say which Unix socket has an address.
func CanListSockets() error {
	_, err := unixSockets(nameAttribute, "")
	return err
}

// unixSockets returns the inodes of the Unix sockets that were bound with an attribute of that value.
func unixSockets(attribute uint16, value string) (inodes []uint32, err error) {
	request := make([]byte, 24) // This is a struct unix_diag_req.
	request[0] = unix.AF_UNIX
	binary.NativeEndian.PutUint32(request[4:], ^uint32(0))
	binary.NativeEndian.PutUint32(request[12:], 1<<attribute)
	err = dump(request, func(entry []byte) { // This is a struct unix_diag_msg, then attributes.
		if entry[1] != unix.SOCK_DGRAM && entry[2] == established {
			return // An accepted connection shows the address of its listener.
		}
		for rest := entry[16:]; len(rest) >= unix.SizeofNlAttr; {
			size, kind := int(binary.NativeEndian.Uint16(rest)), binary.NativeEndian.Uint16(rest[2:])
			if kind == attribute && string(rest[unix.SizeofNlAttr:size]) == value {
				inodes = append(inodes, binary.NativeEndian.Uint32(entry[4:]))
			}
			rest = rest[min((size+3)&^3, len(rest)):]
		}
	})
	return inodes, err
}

// socketsAtFile returns the inodes of the Unix sockets that are bound to a file.
func socketsAtFile(file unix.Statx_t) ([]uint32, error) {
	// The device is that of the whole file system, which stat does not give on Btrfs or an overlay.
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return nil, err
	}
	major, minor := file.Dev_major, file.Dev_minor
	if _, line, found := strings.Cut("\n"+string(mounts), fmt.Sprintf("\n%d ", file.Mnt_id)); found {
		if _, err := fmt.Sscanf(line, "%d %d:%d", new(int), &major, &minor); err != nil {
			return nil, err
		}
	}
	// This is a struct unix_diag_vfs.
	identity := binary.NativeEndian.AppendUint32(nil, uint32(file.Ino))
	identity = binary.NativeEndian.AppendUint32(identity, major<<20|minor)
	return unixSockets(fileAttribute, string(identity))
}

// tcpListeners returns the inodes of the sockets that listen on a port, at any address.
func tcpListeners(port uint16) (inodes []uint32, err error) {
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		request := make([]byte, 56) // This is a struct inet_diag_req_v2.
		request[0], request[1] = family, unix.IPPROTO_TCP
		binary.NativeEndian.PutUint32(request[4:], 1<<listening)
		err := dump(request, func(entry []byte) { // This is a struct inet_diag_msg.
			if binary.BigEndian.Uint16(entry[4:]) == port {
				inodes = append(inodes, binary.NativeEndian.Uint32(entry[68:]))
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return inodes, nil
}

// dump visits each socket in this network namespace that a request selects.
func dump(request []byte, visit func(entry []byte)) error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	header, err := binary.Append(nil, binary.NativeEndian, unix.NlMsghdr{
		Len:   uint32(unix.SizeofNlMsghdr + len(request)),
		Type:  unix.SOCK_DIAG_BY_FAMILY,
		Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP,
	})
	if err != nil {
		return err
	}
	if _, err := unix.Write(fd, slices.Concat(header, request)); err != nil {
		return err
	}
	buffer := make([]byte, 32<<10) // This is the most that the kernel sends at once.
	for {
		n, err := unix.Read(fd, buffer)
		if err != nil {
			return err
		}
		messages, err := syscall.ParseNetlinkMessage(buffer[:n])
		if err != nil {
			return err
		}
		for _, message := range messages {
			if message.Header.Type == unix.SOCK_DIAG_BY_FAMILY {
				visit(message.Data)
				continue
			}
			if negated := int32(binary.NativeEndian.Uint32(message.Data)); negated != 0 {
				// It is not wrapped, since it must not become the errno of the program.
				return fmt.Errorf("cannot list sockets: %s", unix.Errno(-negated).Error())
			}
			return nil
		}
	}
}
