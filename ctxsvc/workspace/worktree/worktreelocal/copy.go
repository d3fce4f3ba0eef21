package worktreelocal

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// copyFile makes a new file with the content, mode and time of another. On Linux, the two share
// their blocks if the file system can do that.
func copyFile(from *os.Root, source string, to *os.Root, target string) error {
	in, err := from.OpenFile(source, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", in.Name())
	}
	out, err := to.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	if err := errors.Join(err, out.Chmod(info.Mode().Perm()), out.Close()); err != nil {
		return err
	}
	return to.Chtimes(target, time.Time{}, info.ModTime())
}

// copyPath is [copyFile] for two absolute paths. It follows no link out of their directories.
func copyPath(source, target string) error {
	from, err := os.OpenRoot(filepath.Dir(source))
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenRoot(filepath.Dir(target))
	if err != nil {
		return err
	}
	defer to.Close()
	return copyFile(from, filepath.Base(source), to, filepath.Base(target))
}
