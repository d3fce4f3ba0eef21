package sqlite

// Indexing costs far more than storing, so an append only stores its words. A
// search scans the newest of them, and they are indexed a slice at a time once
// there are more than a scan can cover in a few milliseconds.
const (
	maxUnindexedBytes = 2 << 20
	indexSliceBytes   = 128 << 10
)

// text is the searchable words of one event.
type text struct {
	seq   int
	words string
}

func (tx *transaction) addTexts(key int64, texts []text) {
	if len(texts) == 0 {
		return
	}
	var indexed, last int64
	tx.scan(`SELECT through, max(through, coalesce((SELECT max(id) FROM texts), 0)) FROM indexed`, nil, &indexed, &last)
	for _, t := range texts {
		last += int64(len(t.words))
		tx.exec(`INSERT INTO texts VALUES (?, ?, ?, ?)`, last, key, t.seq, t.words)
	}
	if last-indexed > maxUnindexedBytes {
		through := last - maxUnindexedBytes + indexSliceBytes
		tx.exec(`INSERT INTO text_index (docid, words) SELECT id, words FROM texts WHERE id > ? AND id <= ?`, indexed, through)
		tx.exec(`UPDATE indexed SET through = ?`, through)
	}
}

func (tx *transaction) removeTexts(key int64) {
	tx.exec(`DELETE FROM text_index WHERE docid IN (SELECT id FROM texts, indexed WHERE session = ? AND id <= through)`, key)
	tx.exec(`DELETE FROM texts WHERE session = ?`, key)
}
