package meter

import (
	"cmp"
	"math"
	"slices"
)

func (r *rewriter) data() {
	const passive, explicit = 1, 2
	flags := r.number()
	if flags == explicit {
		r.number()
	}
	if flags != passive {
		r.constant()
	}
	r.bytes()
}

// mergeData joins neighbouring segments, if they all lie apart at fixed
// addresses. Go's linker makes tens of thousands, which are slow to load.
func (r *rewriter) mergeData() (merged bool) {
	const maxGap, maxPadding = 1024, 4 << 20 // of zeros between two segments, and in all
	type segment struct {
		address int64
		content []byte
	}
	s := stream{in: r.in}
	count := s.count()
	segments, joined := make([]segment, 0, min(count, maxEntries)), []segment{}
	for range count {
		if len(segments) > maxEntries || s.byte() != 0 || s.byte() != opConst {
			return false
		}
		address := s.signed()
		if s.byte() != opEnd || address > math.MaxInt32 {
			return false
		}
		segments = append(segments, segment{address, s.bytes()})
	}
	slices.SortFunc(segments, func(a, b segment) int { return cmp.Compare(a.address, b.address) })
	end, padding := int64(0), int64(min(len(r.in), maxPadding))
	room := make([]byte, 0, int64(len(r.in))+padding) // The joined segments lie in it one after another.
	for _, next := range segments {
		if next.address < end {
			return false
		}
		if len(joined) == 0 || next.address-end > min(maxGap, padding) {
			joined, end = append(joined, segment{next.address, room}), next.address
		}
		padding -= next.address - end
		last := &joined[len(joined)-1]
		last.content = append(append(last.content, make([]byte, next.address-end)...), next.content...)
		end, room = next.address+int64(len(next.content)), last.content[len(last.content):]
	}
	r.at = s.at
	r.drop()
	r.emitNumber(r.addEntries(uint32(len(joined))))
	for _, segment := range joined {
		r.emit(0)
		r.emitConst(uint32(segment.address))
		r.emitNumber(opEnd, uint32(len(segment.content)))
		r.emit(segment.content...)
	}
	return true
}
