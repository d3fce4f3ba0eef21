package source

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
)

const (
	maxArchiveBytes = 256 << 20 // of one archive, unpacked
	// These hold for a plugin and all of its dependencies.
	maxUnpackedBytes = 1 << 30
	maxUnpackedFiles = 100_000
	maxPathBytes     = 1024
)

func isGzip(data []byte) bool { return bytes.HasPrefix(data, []byte("\x1f\x8b")) }

func isArchive(data []byte) bool {
	const magicAt = 257
	return isGzip(data) || len(data) > magicAt && bytes.HasPrefix(data[magicAt:], []byte("ustar"))
}

// unpackBytes returns the directory of an archive's content, without the one folder that may wrap it.
func (f *Fetcher) unpackBytes(data []byte) (dir string, err error) {
	// A first reading writes nothing, so that a bad archive is refused before it fills a disk.
	for _, use := range []func(*tar.Reader) error{f.survey, func(r *tar.Reader) error {
		dir, err = f.unpack(r, func(*tar.Header) error { return nil })
		return err
	}} {
		var stream io.Reader = bytes.NewReader(data)
		if isGzip(data) {
			if stream, err = gzip.NewReader(stream); err != nil {
				return "", fmt.Errorf("the archive is damaged: %w", err)
			}
		}
		if err := use(tar.NewReader(io.LimitReader(stream, 2*maxArchiveBytes))); err != nil {
			return "", err
		}
	}
	entries, err := os.ReadDir(dir)
	if len(entries) == 1 && entries[0].IsDir() {
		dir = filepath.Join(dir, entries[0].Name())
	}
	return dir, err
}

func (f *Fetcher) survey(archive *tar.Reader) error { return eachEntry(archive, f.admitter()) }

func eachEntry(archive *tar.Reader, use func(*tar.Header) error) error {
	for {
		entry, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("the archive is damaged: %w", err)
		case entry.Typeflag == tar.TypeXGlobalHeader:
			continue
		}
		if err := use(entry); err != nil {
			return err
		}
	}
}

// admitter returns the check for each entry of one archive.
func (f *Fetcher) admitter() func(*tar.Header) error {
	var size int64
	kinds := []byte{tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeLink}
	return func(entry *tar.Header) error {
		target, isLink := linkTarget(entry)
		switch {
		case !filepath.IsLocal(entry.Name) || len(entry.Name) > maxPathBytes:
			return fmt.Errorf("the path %.200q leaves the archive", entry.Name)
		case isLink && !filepath.IsLocal(target):
			return fmt.Errorf("the link %.200q leaves the archive, for %.200q", entry.Name, entry.Linkname)
		case !slices.Contains(kinds, entry.Typeflag):
			return fmt.Errorf("%.200q in the archive is neither a file nor a directory", entry.Name)
		case entry.Size > maxArchiveBytes-size:
			return fmt.Errorf("the archive unpacks to more than the limit of %d MiB", maxArchiveBytes>>20)
		case f.unpackedBytes.Add(entry.Size) > maxUnpackedBytes || f.unpackedFiles.Add(1) > maxUnpackedFiles:
			return fmt.Errorf("with its dependencies, it unpacks to more than the limit of %d MiB or %d files",
				maxUnpackedBytes>>20, maxUnpackedFiles)
		}
		size += entry.Size
		return nil
	}
}

// linkTarget returns where a link leads, from the top of its archive.
func linkTarget(entry *tar.Header) (target string, isLink bool) {
	if entry.Typeflag == tar.TypeSymlink && !path.IsAbs(entry.Linkname) {
		return path.Join(path.Dir(entry.Name), entry.Linkname), true
	}
	return entry.Linkname, entry.Typeflag == tar.TypeSymlink || entry.Typeflag == tar.TypeLink
}

// unpack makes no symbolic link, so nothing that reads the result can be led out of it.
// A link to a file becomes a second name for that file, and any other is left out.
func (f *Fetcher) unpack(archive *tar.Reader, admit func(*tar.Header) error) (string, error) {
	dir, err := os.MkdirTemp(f.Scratch, "")
	if err != nil {
		return "", err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	links := map[string]string{}
	err = eachEntry(archive, func(entry *tar.Header) error {
		if err := admit(entry); err != nil || entry.Typeflag == tar.TypeDir {
			return err
		}
		name := path.Clean(entry.Name)
		if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
			return err
		}
		if target, isLink := linkTarget(entry); isLink {
			links[name] = target
			return nil
		}
		file, err := root.Create(name)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, archive)
		return errors.Join(err, file.Close())
	})
	for name, target := range links {
		if _, chained := links[target]; !chained {
			_ = root.Link(target, name) // It fails for a directory, or for nothing.
		}
	}
	return dir, err
}
