package engine

import (
	"archive/zip"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// A module's native code is one file: a [seal], and then an uncompressed zip with the
// module's outline, and wazero's entries under their keys.
const (
	archiveFile  = "native-6" // the number changes when metering does
	outlineEntry = "outline.wasm"
	sealSize     = 12
)

// seal is written last. That a zip opens would prove nothing: an unfinished one
// ends in the module's data, which may be a zip of any code.
type seal struct {
	Size     int64  // of the whole file
	Checksum uint32 // wazero's own leaves out the table of function addresses
}

var errUnsealed = errors.New("the native code is unfinished or damaged")

func (s seal) body(file *os.File) *io.SectionReader {
	return io.NewSectionReader(file, sealSize, s.Size-sealSize)
}

func readSeal(file *os.File) (s seal, found bool) {
	info, err := file.Stat()
	if err == nil {
		err = binary.Read(io.NewSectionReader(file, 0, sealSize), binary.LittleEndian, &s)
	}
	return s, err == nil && s.Size == info.Size()
}

func checksum(body io.Reader) uint32 {
	sum := crc32.NewIEEE()
	_, _ = io.Copy(sum, body) // An error spoils the sum.
	return sum.Sum32()
}

func entryName(key codeKey) string { return hex.EncodeToString(key[:]) }

// Compiled reports whether a module's directory holds its native code.
func Compiled(moduleDir string) bool {
	file, err := os.Open(filepath.Join(moduleDir, archiveFile))
	if err != nil {
		return false
	}
	defer file.Close()
	_, found := readSeal(file)
	return found
}

// createArchive replaces the native code of any release by a new file, since another process may be reading the old.
func createArchive(moduleDir string) (*os.File, error) {
	if !canRecord() {
		return nil, errors.ErrUnsupported
	}
	older, _ := fs.Glob(os.DirFS(moduleDir), "native-*")
	for _, name := range older {
		_ = os.RemoveAll(filepath.Join(moduleDir, name))
	}
	return os.OpenFile(filepath.Join(moduleDir, archiveFile), os.O_CREATE|os.O_EXCL|os.O_RDWR, 0o600)
}

type archiveWriter struct {
	file    *os.File
	body    *io.OffsetWriter
	entries *zip.Writer
}

func newArchiveWriter(file *os.File) archiveWriter {
	body := io.NewOffsetWriter(file, sealSize)
	return archiveWriter{file, body, zip.NewWriter(body)}
}

// add leaves a failure for finish to report.
func (w archiveWriter) add(name string, content io.Reader) {
	if entry, err := w.entries.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store}); err == nil {
		_, _ = io.Copy(entry, content)
	}
}

func (w archiveWriter) finish() error {
	if err := w.entries.Close(); err != nil {
		return err
	}
	written, _ := w.body.Seek(0, io.SeekCurrent)
	s := seal{Size: sealSize + written}
	s.Checksum = checksum(s.body(w.file))
	return binary.Write(io.NewOffsetWriter(w.file, 0), binary.LittleEndian, s)
}

// archive is a [codeStore] that refuses what it lacks, or wazero would compile the outline itself.
type archive struct {
	*zip.Reader
	used bool
}

var errOtherCode = errors.New("the native code is for another wazero or processor")

func readArchive(file *os.File) (_ *archive, outline []byte, _ error) {
	s, found := readSeal(file)
	if !found || checksum(s.body(file)) != s.Checksum {
		return nil, nil, errUnsealed
	}
	reader, err := zip.NewReader(s.body(file), s.Size-sealSize)
	if err != nil {
		return nil, nil, err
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
