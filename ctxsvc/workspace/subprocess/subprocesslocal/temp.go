package subprocesslocal

import (
	"os"

	"github.com/dsh-go/dsh/ctxsvc/workspace/spill"
)

// CreateTemp implements [subprocess.TempFiles].
func (*service) CreateTemp(name string) (spill.File, error) {
	file, err := os.CreateTemp("", "dsh-*-"+name)
	if err != nil {
		return nil, err
	}
	return tempFile{file}, nil
}

type tempFile struct{ *os.File }

func (f tempFile) Remove() error { return os.Remove(f.Name()) }
