package meter

// shorten rewrites the next instructions if they are some that Go's compiler leaves in plenty, and
// fewer will do. A compiler would see to them, but the interpreter loads and runs each.
func (r *rewriter) shorten() bool {
	const nop, localGet, localSet, localTee = 0x01, 0x20, 0x21, 0x22
	const isZero32, isZero64, narrow, widen = 0x45, 0x50, 0xa7, 0xad
	next := r.in[r.at:]
	switch {
	case len(next) < 4:
		return false
	case next[0] == nop:
		r.replace(1)
	case next[0] == widen && next[1] == narrow:
		r.replace(2)
	case next[0] == widen && next[1] == isZero64:
		r.replace(2, isZero32)
	case next[0] == localSet && next[2] == localGet && next[1] == next[3] && next[1] < 0x80:
		r.replace(4, localTee, next[1])
	default:
		return false
	}
	return true
}

func (r *rewriter) replace(bytes int, with ...byte) {
	r.flush()
	r.at += bytes
	r.drop()
	r.emit(with...)
}
