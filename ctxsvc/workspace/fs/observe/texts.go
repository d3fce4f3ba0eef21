package observe

import (
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
)

// These bound what is kept for one agent.
const (
	maxTextBytes = 4 * fs.MaxObservedBytes
	maxTexts     = 128
)

// texts is the files that an agent saw most lately, oldest first, so that it can be shown what changed.
type texts struct {
	files []seenFile
	bytes int
}

type seenFile struct{ key, text string }

func (t *texts) find(key string) int {
	return slices.IndexFunc(t.files, func(file seenFile) bool { return file.key == key })
}

func (t *texts) drop(at int) {
	t.bytes -= len(t.files[at].text)
	t.files = slices.Delete(t.files, at, at+1)
}

func (p *policy) keepText(o fs.Observation) {
	kept, unlock := p.texts.Lock(o.Agent)
	defer unlock()
	if at := kept.find(o.Key); at >= 0 {
		kept.drop(at)
	}
	if o.Text == nil {
		return
	}
	kept.files = append(kept.files, seenFile{o.Key, *o.Text})
	kept.bytes += len(*o.Text)
	for kept.bytes > maxTextBytes || len(kept.files) > maxTexts {
		kept.drop(0)
	}
}

func (p *policy) lastText(access fs.Access) (*string, error) {
	kept, unlock := p.texts.Lock(access.Agent)
	defer unlock()
	if at := kept.find(access.Key); at >= 0 {
		return new(kept.files[at].text), nil
	}
	return nil, nil
}
