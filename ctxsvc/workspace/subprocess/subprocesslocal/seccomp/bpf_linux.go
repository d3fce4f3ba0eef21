package seccomp

import (
	"slices"

	"golang.org/x/sys/unix"
)

// code is a part of a filter.
type code = []unix.SockFilter

// Where struct seccomp_data holds what the filter looks at.
const (
	callNumber = 0
	convention = 4
)

// argument is where the low half of an argument is. The first is 0.
func argument(place uint32) uint32 { return 16 + 8*place }

func load(offset uint32) code {
	return code{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

// keep clears the other bits of what was last loaded.
func keep(bits uint32) code { return code{{Code: unix.BPF_ALU | unix.BPF_AND, K: bits}} }

func answer(verdict uint32) code { return code{{Code: unix.BPF_RET, K: verdict}} }

func allow() code { return answer(unix.SECCOMP_RET_ALLOW) }

func notify() code { return answer(unix.SECCOMP_RET_USER_NOTIF) }

func refuse(errno unix.Errno) code { return answer(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

// when runs the parts if what was last loaded passes a comparison with value.
func when(comparison uint16, value uint32, parts ...code) code {
	body := slices.Concat(parts...)
	return append(code{{Code: unix.BPF_JMP | comparison, K: value, Jf: uint8(len(body))}}, body...)
}

// whenAny runs the parts, which must end in an answer, if what was last loaded is one of values.
func whenAny(values []uint32, parts ...code) (tests code) {
	body := slices.Concat(parts...)
	for i, value := range values {
		test := unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: value, Jt: uint8(len(values) - 1 - i)}
		if i == len(values)-1 {
			test.Jf = uint8(len(body))
		}
		tests = append(tests, test)
	}
	return append(tests, body...)
}
