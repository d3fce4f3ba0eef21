package sqlite

import (
	"bytes"
	"crypto/sha256"
	"database/sql"

	"github.com/klauspost/compress/zstd"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
)

// runReader turns the rows of runs back into events, checking each.
type runReader struct {
	tx       *sql.Tx
	zstd     *zstd.Decoder
	payloads map[int64]run
	// lostHeaders are the events whose payload, a shared request header, is gone.
	lostHeaders []int
}

func newRunReader(tx *sql.Tx) *runReader {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)) // It fails only on bad options.
	return &runReader{tx: tx, zstd: decoder, payloads: map[int64]run{}}
}

// read appends the events of a session's runs from seq from on, up to the run with id end.
func (r *runReader) read(events []session.Event, e entry, from int, end int64) ([]session.Event, error) {
	const query = `SELECT id, CAST(coalesce(checksum, 0) AS INTEGER), CAST(coalesce(payload, 0) AS INTEGER), data
		FROM runs WHERE id >= ? AND id < ?`
	rows, err := r.tx.Query(query, runID(e.key, from), end)
	if err != nil {
		return events, err
	}
	defer rows.Close()
	for rows.Next() {
		var id, checksum, payloadID int64
		var data sql.RawBytes
		if err := rows.Scan(&id, &checksum, &payloadID, &data); err != nil {
			return events, err
		}
		seq := from + len(events)
		if id != runID(e.key, seq) {
			return events, session.Corrupt.Errorf("its record is missing")
		}
		row, err := r.complete(run{seq: seq, data: data}, payloadID, e.Header.ID, checksum)
		if err != nil {
			return events, err
		}
		if events, err = r.decode(events, row); err != nil {
			return events, session.Corrupt.Errorf("%w", err)
		}
	}
	return events, rows.Err()
}

// complete gives a run the copy of its payload with which its checksum is right:
// the shared one, the spare, or else none, since the hash alone vouches for the rest.
func (r *runReader) complete(row run, payloadID int64, sessionID string, checksum int64) (run, error) {
	for _, find := range []func() (run, error){
		func() (run, error) { return r.payload(payloadID) },
		func() (run, error) { return r.payload(-payloadID) },
		func() (run, error) { return r.payloadHash(payloadID) },
	} {
		shared, err := find()
		if err != nil && !isLost(err) {
			return row, err
		}
		row.payload, row.hash = shared.payload, shared.hash
		if err == nil && len(row.data) > 0 && row.checksum(sessionID) == checksum {
			return row, nil
		}
	}
	return row, session.Corrupt.Errorf("its record fails its checksum")
}

// payload returns a run that has only its payload and that payload's hash.
func (r *runReader) payload(id int64) (run, error) {
	shared, ok := r.payloads[id]
	if ok || id == 0 {
		return shared, nil
	}
	if err := r.tx.QueryRow(`SELECT data FROM payloads WHERE id = ?`, id).Scan(&shared.payload); err != nil {
		return shared, err
	}
	shared.hash = sha256.Sum256(shared.payload)
	r.payloads[id] = shared
	return shared, nil
}

// payloadHash reads the index of payloads, which is on other pages than the table.
func (r *runReader) payloadHash(id int64) (run, error) {
	shared := run{payload: []byte{}}
	var hash []byte
	const query = `SELECT hash FROM payloads INDEXED BY sqlite_autoindex_payloads_1 WHERE +id = ?`
	err := r.tx.QueryRow(query, id).Scan(&hash)
	copy(shared.hash[:], hash)
	return shared, err
}

func (r *runReader) decode(events []session.Event, row run) (_ []session.Event, err error) {
	var plain []byte
	if row.data[0] == encodingPlain {
		plain = bytes.Clone(row.data[1:])
	} else if plain, err = r.zstd.DecodeAll(row.data[1:], nil); err != nil {
		return events, err
	}
	before := len(events)
	events, err = decodeEvents(events, row.seq, plain, row.payload)
	for _, e := range events[before:] {
		if len(e.Data) == 0 && session.RequestHeader.Is(e) {
			r.lostHeaders = append(r.lostHeaders, e.Seq)
		}
	}
	return events, err
}
