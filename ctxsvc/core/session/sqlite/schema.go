package sqlite

const (
	applicationID = 0x64736867 // "dshg"
	schemaVersion = 1
)

const schema = `
CREATE TABLE sessions (
	key      INTEGER PRIMARY KEY,
	id       TEXT NOT NULL UNIQUE,
	header   BLOB NOT NULL,
	checksum INTEGER NOT NULL,
	cwd      TEXT NOT NULL,
	parent   TEXT NOT NULL,
	origin   TEXT NOT NULL,
	title    TEXT NOT NULL,
	updated  INTEGER NOT NULL, -- the time of the last event
	length   INTEGER NOT NULL
);
CREATE TABLE runs (
	id       INTEGER PRIMARY KEY, -- the session's key << 32 | the first seq
	checksum INTEGER NOT NULL,
	payload  INTEGER,             -- the one row of payloads that it uses
	data     BLOB NOT NULL
);
CREATE INDEX runs_by_payload ON runs (payload) WHERE payload IS NOT NULL;
CREATE TABLE payloads (id INTEGER PRIMARY KEY, hash BLOB NOT NULL UNIQUE, data BLOB NOT NULL);
CREATE TABLE texts (
	id    INTEGER PRIMARY KEY, -- the bytes of words ever stored << 26 | the session's key
	seq   INTEGER NOT NULL,
	words TEXT NOT NULL
);
CREATE VIRTUAL TABLE text_index USING fts4(content="texts", words, matchinfo=fts3);
CREATE TABLE indexed (through INTEGER NOT NULL); -- the last id of texts that text_index holds
INSERT INTO indexed VALUES (0);
`

// cutShort is the length of a session that has lost events, or its header, to damage.
const cutShort = -1
