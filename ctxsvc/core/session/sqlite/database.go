package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"

	"github.com/mattn/go-sqlite3"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
)

// database is the open file.
type database struct {
	*sql.DB
	config Config
	damage error // why it could be opened only for reading what is left, if so

	writer     *sql.Conn // the one connection that writes; nil until it does
	statements map[string]*sql.Stmt
}

// connector opens connections without the process-wide registry of drivers.
type connector struct {
	dsn    string
	driver sqlite3.SQLiteDriver
}

func (c *connector) Driver() driver.Driver { return &c.driver }

func (c *connector) Connect(context.Context) (driver.Conn, error) { return c.driver.Open(c.dsn) }

// openDatabase opens or creates a file that can be written.
func openDatabase(config Config) (*database, error) {
	info, err := createFile(config.Path)
	if err != nil {
		return nil, err
	}
	synchronous := "NORMAL" // The WAL is synced on request.
	if config.JournalMode != wal {
		synchronous = "EXTRA"
	}
	dsn := fmt.Sprintf("file:%s?mode=rw&_busy_timeout=%d&_synchronous=%s&_secure_delete=true",
		(&url.URL{Path: config.Path}).EscapedPath(), attemptMs, synchronous)
	db := &database{DB: sql.OpenDB(&connector{dsn: dsn}), config: config}
	db.SetMaxOpenConns(3)
	if err := db.setUp(info); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// createFile makes the file private, if it is new. SQLite gives the files beside
// it the same mode.
func createFile(path string) (fs.FileInfo, error) {
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		file.Close()
	} else if !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	info, err := os.Lstat(path)
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New("it must be a regular file, not a link or a directory")
	}
	return info, err
}

func (db *database) setUp(info fs.FileInfo) error {
	var application, version, tables int
	const query = `SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version`
	if err := db.QueryRow(query).Scan(&application, &version, &tables); err != nil {
		return err
	}
	empty := application == 0 && version == 0 && tables == 0
	if err := checkFormat(application, version); err != nil && !empty {
		return err
	}
	if info.Mode().Perm()&0o077 != 0 {
		return errors.New("other users can open it: run chmod 600 on it")
	}
	// The mode is set every time, since a restored backup may be in another.
	if _, err := db.Exec(`PRAGMA journal_mode = ` + db.config.JournalMode); err != nil {
		return err
	}
	if !empty {
		return nil
	}
	_, err := db.Exec(fmt.Sprintf(`BEGIN IMMEDIATE; PRAGMA application_id = %d; PRAGMA user_version = %d; %s COMMIT`,
		applicationID, schemaVersion, schema))
	return err
}

func checkFormat(application, version int) error {
	if application != applicationID {
		return session.Unsupported.Errorf("it is another program's database: give the store another path")
	}
	return session.CheckVersion("it", version, schemaVersion)
}

func (db *database) close() error {
	for _, statement := range db.statements {
		statement.Close()
	}
	if db.writer != nil {
		db.writer.Close()
	}
	return db.Close()
}

// view runs fn on one snapshot of the database.
func (db *database) view(fn func(*sql.Tx) error) error {
	tx, err := db.Begin()
	if err != nil {
		return classify(err)
	}
	defer tx.Rollback() //nolint:errcheck // Nothing was written.
	return classify(fn(tx))
}

// transact runs fn and commits what it wrote, unless any of that failed.
func (db *database) transact(fn func(*transaction)) error {
	if err := db.connectWriter(); err != nil {
		return classify(err)
	}
	tx := &transaction{db: db}
	tx.exec(`BEGIN IMMEDIATE`)
	fn(tx)
	tx.exec(`COMMIT`)
	if tx.err != nil {
		_, _ = db.writer.ExecContext(context.Background(), `ROLLBACK`) // It fails if SQLite has done so already.
	}
	return classify(tx.err)
}

func (db *database) connectWriter() error {
	if db.damage != nil || db.writer != nil {
		return db.damage
	}
	conn, err := db.Conn(context.Background())
	if err != nil {
		return err
	}
	if db.config.JournalMode != wal { // WAL is the only mode that the file remembers.
		_, err := conn.ExecContext(context.Background(), `PRAGMA journal_mode = `+db.config.JournalMode)
		if err != nil {
			return errors.Join(err, conn.Close())
		}
	}
	db.writer, db.statements = conn, map[string]*sql.Stmt{}
	return nil
}

// transaction runs prepared statements until one fails. It is not an sql.Tx,
// which would start a goroutine and parse BEGIN and COMMIT each time.
type transaction struct {
	db  *database
	err error
}

func (tx *transaction) fail(err error) { tx.err = cmp.Or(tx.err, err) }

// prepare returns nil once the transaction has failed.
func (tx *transaction) prepare(query string) *sql.Stmt {
	if tx.err != nil {
		return nil
	}
	statement, ok := tx.db.statements[query]
	if !ok {
		if statement, tx.err = tx.db.writer.PrepareContext(context.Background(), query); tx.err == nil {
			tx.db.statements[query] = statement
		}
	}
	return statement
}

// exec returns the id of the row that the statement inserted.
func (tx *transaction) exec(query string, args ...any) (id int64) {
	statement := tx.prepare(query)
	if statement == nil {
		return 0
	}
	result, err := statement.Exec(args...)
	if err == nil {
		id, err = result.LastInsertId()
	}
	tx.fail(err)
	return id
}

// scan reads the first row of a query and reports whether there was one.
func (tx *transaction) scan(query string, args []any, into ...any) bool {
	statement := tx.prepare(query)
	if statement == nil {
		return false
	}
	err := statement.QueryRow(args...).Scan(into...)
	if !errors.Is(err, sql.ErrNoRows) {
		tx.fail(err)
	}
	return err == nil
}

// isDamage reports whether SQLite has found the structure of its file broken.
func isDamage(err error) bool {
	cause, _ := errors.AsType[sqlite3.Error](err)
	return cause.Code == sqlite3.ErrCorrupt
}

// classify gives SQLite's reports of damage their codes.
func classify(err error) error {
	switch cause, _ := errors.AsType[sqlite3.Error](err); cause.Code {
	case sqlite3.ErrNotADB:
		return session.Unsupported.Errorf("%w: it is another program's, or its start is destroyed. "+
			"Move it away, and dsh makes a new one", err)
	case sqlite3.ErrCorrupt:
		return session.Corrupt.Errorf("%w", err)
	}
	return err
}
