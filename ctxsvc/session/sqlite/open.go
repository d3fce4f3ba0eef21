package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/mattn/go-sqlite3"

	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/ctxsvc/session/internal/disk"
)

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

// connector opens connections without the process-wide registry of drivers.
type connector string

func (c connector) Driver() driver.Driver { return &sqlite3.SQLiteDriver{} }

func (c connector) Connect(context.Context) (driver.Conn, error) { return c.Driver().Open(string(c)) }

func open(path string) (*sql.DB, error) {
	db := sql.OpenDB(connector("file:" + (&url.URL{Path: path}).EscapedPath() + "?mode=rw&_busy_timeout=60000&_synchronous=NORMAL&_secure_delete=true"))
	db.SetMaxOpenConns(3)
	if err := setUp(db, path); err != nil {
		db.Close()
		return nil, fmt.Errorf("cannot open the session store %s: %w", path, classify(err))
	}
	return db, nil
}

// setUp runs under a lock because SQLite does not wait for others when it
// changes to WAL, and because closing a file drops the process's locks on it.
func setUp(db *sql.DB, path string) error {
	lock, err := disk.Await(filepath.Join(path+"-locks", "open"))
	if err != nil {
		return err
	}
	defer lock.Close()
	// SQLite gives the files beside it the same mode.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		file.Close()
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := os.Lstat(path)
	if err != nil {
		return err
	} else if !info.Mode().IsRegular() {
		return errors.New("it must be a regular file, not a link or a directory")
	}
	var application, version, tables int
	err = db.QueryRow(`SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version`).Scan(&application, &version, &tables)
	empty := application == 0 && version == 0 && tables == 0
	switch {
	case err != nil:
		return err
	case !empty && application != applicationID:
		return session.Unsupported.Errorf("it is another program's database: give the store another path")
	case !empty && version != schemaVersion:
		return session.CheckVersion("it", version, schemaVersion)
	case info.Mode().Perm()&0o077 != 0:
		return errors.New("other users can open it: run chmod 600 on it")
	}
	if _, err := db.Exec(`PRAGMA journal_mode = WAL`); err != nil || !empty { // a restored backup may be in another mode
		return err
	}
	_, err = db.Exec(fmt.Sprintf(`BEGIN IMMEDIATE; PRAGMA application_id = %d; PRAGMA user_version = %d; %s COMMIT`,
		applicationID, schemaVersion, schema))
	return err
}

// classify gives SQLite's reports of damage their codes.
func classify(err error) error {
	switch cause, _ := errors.AsType[sqlite3.Error](err); cause.Code {
	case sqlite3.ErrNotADB:
		return session.Unsupported.Errorf("%w", err)
	case sqlite3.ErrCorrupt:
		return session.Corrupt.Errorf("%w", err)
	}
	return err
}
