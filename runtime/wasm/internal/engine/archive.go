package engine

import (
	"archive/zip"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// A module's native code is one uncompressed zip file, which does not open until its last
// byte is written. It holds the module's outline, and wazero's entries under their keys.
const (
	archiveFile  = "native-6.zip" // the number changes when metering does
	outlineEntry = "outline.wasm"
)

func entryName(key codeKey) string { return hex.EncodeToString(key[:]) }

// Compiled reports whether a module's directory holds its native code.
func Compiled(moduleDir string) bool {
	reader, err := zip.OpenReader(filepath.Join(moduleDir, archiveFile))
	if err == nil {
		_ = reader.Close()
	}
	return err == nil
}

// createArchive makes a new file, since another process may be reading the old one.
func createArchive(moduleDir string) (*os.File, error) {
	path := filepath.Join(moduleDir, archiveFile)
	_ = os.Remove(path)
	return os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_RDWR, 0o600)
}

// addEntry leaves a failure to the writer's Close, which repeats it.
func addEntry(w *zip.Writer, name string, content io.Reader) {
	if entry, err := w.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store}); err == nil {
		_, _ = io.Copy(entry, content)
	}
}

// archive is a [codeStore] that refuses what it lacks, or wazero would compile the outline itself.
type archive struct {
	*zip.Reader
	used bool
}

var errOtherCode = errors.New("the native code is for another wazero or processor")

// readArchive checks every entry. wazero's own checksum leaves out the table of
// function addresses, and damage there would crash the process.
func readArchive(file *os.File) (_ *archive, outline []byte, _ error) {
	info, err := file.Stat()
	if err != nil {
		return nil, nil, err
	}
	reader, err := zip.NewReader(file, info.Size())
	if err != nil {
		return nil, nil, err
	}
	buffer := make([]byte, 64<<10)
	for _, entry := range reader.File {
		content, err := entry.Open()
		for err == nil {
			_, err = content.Read(buffer)
		}
		if !errors.Is(err, io.EOF) {
			return nil, nil, err
		}
	}
	outline, err = fs.ReadFile(reader, outlineEntry)
	return &archive{Reader: reader}, outline, err
}

func (a *archive) Get(key codeKey) (io.ReadCloser, bool, error) {
	at := slices.IndexFunc(a.File, func(entry *zip.File) bool { return entry.Name == entryName(key) })
	if at < 0 {
		return nil, false, errOtherCode
	}
	a.used = true
	code, err := a.File[at].OpenRaw()
	return io.NopCloser(code), err == nil, err
}

func (*archive) Add(codeKey, io.Reader) error { return errOtherCode }
func (*archive) Delete(codeKey) error         { return errOtherCode }
