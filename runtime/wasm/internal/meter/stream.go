package meter

import "encoding/binary"

// stream reads the binary format. What it has read is copied to the output,
// unless it is dropped first. Bad input panics with a refusal.
type stream struct {
	in, out    []byte
	at, copied int
}

func (s *stream) take(n uint32) []byte {
	if int64(n) > int64(len(s.in)-s.at) {
		refuse("it is cut short or damaged")
	}
	s.at += int(n)
	return s.in[s.at-int(n) : s.at]
}

func (s *stream) peek() byte {
	if s.at == len(s.in) {
		refuse("it is cut short or damaged")
	}
	return s.in[s.at]
}

func (s *stream) byte() byte {
	b := s.peek()
	s.at++
	return b
}

func (s *stream) bytes() []byte { return s.take(s.number()) }

func (s *stream) expect(want byte) {
	if got := s.byte(); got != want {
		refuse("it has %#x where WebAssembly 2.0 has %#x", got, want)
	}
}

func (s *stream) number() (n uint32) {
	for shift := 0; ; shift += 7 {
		b := s.byte()
		if shift == 28 && b > 0x0f {
			refuse("it holds a number that is too long")
		}
		if n |= uint32(b&0x7f) << shift; b < 0x80 {
			return n
		}
	}
}

func (s *stream) signed() (n int64) {
	for shift := 0; shift < 64; shift += 7 {
		b := s.byte()
		if n |= int64(b&0x7f) << shift; b < 0x80 {
			return n - int64(b&0x40)<<(shift+1)
		}
	}
	refuse("it holds a number that is too long")
	return 0
}

// count reads a vector's length, which wazero would allocate without checking.
func (s *stream) count() uint32 {
	n := s.number()
	s.take(n)
	s.at -= int(n)
	return n
}

// extend reads a vector's length and writes one that leaves room for more.
func (s *stream) extend(more uint32) uint32 {
	s.flush()
	n := s.count()
	s.drop()
	s.emitNumber(n + more)
	return n
}

// size is how much has been written, or read and not dropped.
func (s *stream) size() int { return len(s.out) + s.at - s.copied }

func (s *stream) flush() { s.out, s.copied = append(s.out, s.in[s.copied:s.at]...), s.at }

// drop forgets what has been read since the last flush.
func (s *stream) drop() { s.copied = s.at }

func (s *stream) emit(code ...byte) {
	s.flush()
	s.out = append(s.out, code...)
}

func (s *stream) emitNumber(numbers ...uint32) {
	s.flush()
	for _, n := range numbers {
		s.out = binary.AppendUvarint(s.out, uint64(n))
	}
}

func (s *stream) emitName(name string) {
	s.emitNumber(uint32(len(name)))
	s.out = append(s.out, name...)
}

// measured has rewrite consume all the input, and puts its output's size before that.
func (s *stream) measured(rewrite func()) {
	s.emit(0x80, 0x80, 0x80, 0x80, 0)
	start := len(s.out)
	if rewrite(); s.at != len(s.in) {
		refuse("it has a part that is longer than its content")
	}
	s.flush()
	for i, size := 0, len(s.out)-start; i < 5; i, size = i+1, size>>7 {
		s.out[start-5+i] |= byte(size & 0x7f)
	}
}

// resized is measured for a part of the input that starts with its size.
func (s *stream) resized(rewrite func()) {
	s.flush()
	size, whole := s.count(), s.in
	s.drop()
	s.in = s.in[:s.at+int(size)]
	s.measured(rewrite)
	s.in = whole
}
