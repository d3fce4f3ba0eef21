package linematch

import (
	"bytes"
	"encoding/binary"
)

const (
	sampleBytes = 4
	maxStride   = 12
	slotBits    = 13
)

// sieve finds any of several literals in one pass. It looks up a sample of a few bytes,
// then strides as far as it can without stepping over the shortest literal.
type sieve struct {
	fold    bool
	stride  int
	mask    uint32                // the bytes of a sample, less the bit of ASCII case
	slots   [1 << slotBits]uint16 // from a sample's hash to its bucket; 0 is the empty one
	buckets [][]needle
}

// sampling returns how many bytes to look at, and how often.
func sampling(texts []string) (width, stride int) {
	shortest := maxStride + sampleBytes - 1
	for _, text := range texts {
		shortest = min(shortest, len(text))
	}
	width = min(shortest, sampleBytes)
	if shortest == sampleBytes {
		width-- // which doubles the stride
	}
	return width, shortest - width + 1
}

func newSieve(texts []string, fold bool) *sieve {
	width, stride := sampling(texts)
	s := &sieve{
		fold:    fold,
		stride:  stride,
		mask:    0xdfdfdfdf >> (8 * (sampleBytes - width)),
		buckets: make([][]needle, 1),
	}
	for _, text := range texts {
		for offset := range stride {
			slot := s.slot([]byte(text[offset:]))
			if *slot == 0 {
				*slot, s.buckets = uint16(len(s.buckets)), append(s.buckets, nil)
			}
			s.buckets[*slot] = append(s.buckets[*slot], needle{[]byte(text), offset})
		}
	}
	return s
}

func hash(sample uint32) uint32 { return sample * 0x9e3779b1 >> (32 - slotBits) }

// slot is that of the sample at the start of a text, however short.
func (s *sieve) slot(text []byte) *uint16 {
	var sample [sampleBytes]byte
	copy(sample[:], text)
	return &s.slots[hash(binary.LittleEndian.Uint32(sample[:])&s.mask)]
}

func (s *sieve) find(text []byte, from int) int {
	for at := s.skip(text, from); at < len(text); at = s.skip(text, at+s.stride) {
		for _, n := range s.buckets[*s.slot(text[at:])] {
			start := at - n.offset
			if start < from || start+len(n.text) > len(text) {
				continue
			}
			found := text[start : start+len(n.text)]
			if bytes.Equal(found, n.text) || s.fold && bytes.EqualFold(found, n.text) {
				return at
			}
		}
	}
	return len(text)
}

// skip strides over samples that no literal has.
//
//go:noinline
func (s *sieve) skip(text []byte, at int) int {
	mask, stride := s.mask, s.stride
	for at <= len(text)-sampleBytes && s.slots[hash(binary.LittleEndian.Uint32(text[at:at+sampleBytes])&mask)] == 0 {
		at += stride
	}
	return at
}
