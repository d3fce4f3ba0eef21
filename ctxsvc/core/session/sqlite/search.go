package sqlite

import (
	"database/sql"
	"fmt"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/search"
)

// Indexing costs far more than storing, so an append only stores its words. A
// search scans the newest of them, and they are indexed a slice at a time once
// there are more than a scan can cover in a few milliseconds.
const (
	maxUnindexedBytes = 2 << 20
	indexSliceBytes   = 128 << 10
)

// The id of a text holds its session's key, so that a search need not read the
// texts that the index finds. The rest of it counts bytes.
const (
	keyBits = 26
	keyMask = 1<<keyBits - 1
)

// text is the searchable words of one event.
type text struct {
	seq   int
	words string
}

// addTexts reports whether it is time to index another slice.
func (tx *transaction) addTexts(key int64, texts []text) (indexDue bool) {
	if len(texts) == 0 {
		return false
	}
	if key > keyMask {
		const message = "%s has had %d sessions, which is all that it can hold: give the store another path"
		tx.fail(fmt.Errorf(message, tx.db.config.Path, keyMask))
	}
	indexed, last := tx.extent()
	for _, t := range texts {
		last += int64(len(t.words))
		tx.exec(`INSERT INTO texts VALUES (?, ?, ?)`, last<<keyBits|key, t.seq, t.words)
	}
	return last-indexed > maxUnindexedBytes
}

// extent returns how many bytes of words have been indexed, and how many stored.
func (tx *transaction) extent() (indexed, last int64) {
	tx.scan(`SELECT through, max(through, coalesce((SELECT max(id) FROM texts), 0)) FROM indexed`, nil, &indexed, &last)
	return indexed >> keyBits, last >> keyBits
}

func (tx *transaction) indexTexts() {
	indexed, last := tx.extent()
	through := max(indexed, last-maxUnindexedBytes+indexSliceBytes)<<keyBits | keyMask
	tx.exec(`INSERT INTO text_index (docid, words)
		SELECT id, words FROM texts WHERE id > (SELECT through FROM indexed) AND id <= ?`, through)
	tx.exec(`UPDATE indexed SET through = ?`, through)
}

// matching selects the id of each text that holds the nth term.
func matching(n int) string {
	return fmt.Sprintf(`SELECT docid FROM text_index WHERE words MATCH :phrase%d
		UNION ALL SELECT id FROM texts WHERE id > (SELECT through FROM indexed) AND words GLOB :pattern%[1]d`, n)
}

// Search implements [session.Store].
func (s *Store) Search(words string, within session.Query) (hits []session.Hit, err error) {
	terms, err := search.Terms(words)
	if err != nil {
		return nil, err
	}
	var query strings.Builder
	query.WriteString(`SELECT ` + entryColumns + `, first
		FROM (SELECT docid & :mask AS session, min(docid) AS first FROM (` + matching(0) + `) GROUP BY session)
		CROSS JOIN sessions ON key = session WHERE `)
	args := append(filterArgs(within), sql.Named("mask", keyMask))
	for n, term := range terms { // Terms hold only letters, digits and spaces, so they need no escaping.
		phrase := sql.Named(fmt.Sprint("phrase", n), `"`+term+`*"`)
		pattern := sql.Named(fmt.Sprint("pattern", n), "*"+term+"*")
		args = append(args, phrase, pattern)
		if n > 0 {
			query.WriteString(`+key IN (SELECT docid & :mask FROM (` + matching(n) + `)) AND `)
		}
	}
	err = s.view(func(tx *sql.Tx) error {
		rows, err := tx.Query(query.String()+filter+latest, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		reader := newRunReader(tx)
		defer reader.zstd.Close()
		for rows.Next() {
			var first int64
			e, err := scanEntry(rows, &first)
			if err != nil {
				return err
			}
			var seq int
			if err := tx.QueryRow(`SELECT seq FROM texts WHERE id = ?`, first).Scan(&seq); err != nil {
				return err
			}
			snippet := search.Snippet(reader.text(e, seq), terms[0])
			hits = append(hits, session.Hit{Summary: e.Summary, Seq: seq, Snippet: snippet})
		}
		return rows.Err()
	})
	if isLost(err) { // The logs may be whole where their index is not.
		return search.Scan(s, words, within, search.Text)
	}
	return hits, err
}

// text returns the text of one event, or "" if that cannot be read.
func (r *runReader) text(e entry, seq int) string {
	var first int
	const query = `SELECT max(id) - ?1 FROM runs WHERE id >= ?1 AND id <= ?1 + ?2`
	if err := r.tx.QueryRow(query, runID(e.key, 0), seq).Scan(&first); err != nil {
		return ""
	}
	if events, _ := r.read(nil, e, first, runID(e.key, first+1)); seq-first < len(events) {
		return search.Text(events[seq-first])
	}
	return ""
}
